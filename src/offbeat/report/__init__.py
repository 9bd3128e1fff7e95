"""Charts and HTML reports."""

from typing import TYPE_CHECKING

from offbeat._core import lazy

if TYPE_CHECKING:
    from offbeat.report.document import write
    from offbeat.report.figure import chart

__all__ = ["chart", "write"]

_HOMES = {"chart": "figure", "write": "document"}

# `offbeat --help` imports this package for its text helpers, and must not pay for Polars and Jinja.
__getattr__ = lazy.exports(__name__, _HOMES)
