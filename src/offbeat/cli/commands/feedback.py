"""`offbeat feedback`."""

from contextlib import closing
from datetime import UTC, datetime

from offbeat.cli.options import FormatOption, StateOption
from offbeat.cli.terminal import print_grid, say


def command(state: StateOption, format: FormatOption = "table") -> None:
    """List what a watch has been told to dismiss, accept and ignore."""
    import polars as pl

    from offbeat.cli.tables import print_table
    from offbeat.watch.feedback.ledger import read_feedback
    from offbeat.watch.storage.store import Store

    with closing(Store(state.expanduser(), writing=False)) as store:
        rows = [
            (each.number, each.action, f"{datetime.fromtimestamp(each.given, UTC):%FT%TZ}", each.subject)
            for each in read_feedback(store)
        ]
    schema = {"number": pl.Int64, "action": pl.String, "given": pl.String, "on": pl.String}
    if format != "table":
        print_table(pl.DataFrame(rows, schema=schema, orient="row"), format)
    elif rows:
        print_grid(list(schema), [list(map(str, row)) for row in rows], right=["number"])
    else:
        say("No feedback is in force.")
