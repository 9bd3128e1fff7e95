"""Reading people's data as it is: files, tables and arrays in; `Readings` out."""

from offbeat.io.formats.lines import LineReader
from offbeat.io.layout import Layout
from offbeat.io.reading import read, read_batches, read_table
from offbeat.io.readings import Readings
from offbeat.io.times.clock import Clock

__all__ = ["Clock", "Layout", "LineReader", "Readings", "read", "read_batches", "read_table"]
