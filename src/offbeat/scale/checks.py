"""The former home of `offbeat.checks`."""

from offbeat.checks import fraction, whole, within

__all__ = ["fraction", "whole", "within"]
