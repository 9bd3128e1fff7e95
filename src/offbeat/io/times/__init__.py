"""Dates, timestamps and time zones, and the clock that turns them into ticks."""
