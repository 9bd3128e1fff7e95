"""What people tell a watch: `requests` brings it, `actions` carries it out, and the `ledger` keeps it."""

from offbeat.watch.feedback.requests import give

__all__ = ["give"]
