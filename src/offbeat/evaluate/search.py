"""The search for the options that do best on some stretches of time, one option after another."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import polars as pl

from offbeat._core import durations
from offbeat.evaluate.choices import merit
from offbeat.evaluate.runs import Changes, Counts, RunCache

LASTING_ROWS = (2, 3, 6, 12)
SIZES = 4
SIZE_RANGE = (0.5, 0.95)
"""The values of `min_change` to try lie between these quantiles of the departures that the loosest budget reports."""

Filters = dict[str, list[Any]]
"""The values to try for each option besides the budget, the mildest first."""


def filters_of(runs: RunCache) -> Filters:
    """What the user has set is left alone. No label has a say in these."""
    options, steps = runs.protocol.options, [case.step for case in runs.cases]
    filters: Filters = {}
    if options.direction == "both":
        filters["direction"] = ["up", "down"]
    if options.min_change is None:
        filters["min_change"] = _sizes(runs)
    if options.min_duration is None:
        step = float(np.median([step or 0 for step in steps])) if all(steps) else None
        filters["min_duration"] = [durations.describe(rows * step) if step else rows for rows in LASTING_ROWS]
    return filters


def best_options(runs: RunCache, budgets: list[str], filters: Filters, blocks: Collection[int]) -> Changes:
    """Only the labels in these `blocks` have a say. An option is set only if it does better than leaving it out."""

    def found(options: Changes) -> Counts:
        return Counts.total(counts for block, counts in enumerate(runs.blocks(options)) if block in blocks)

    def leaders(tried: Iterable[Changes]) -> list[Changes]:
        merits = [(merit(found(options)), options) for options in tried]
        highest = max(each for each, _ in merits)
        return [options for each, options in merits if each == highest]

    def at_best_budget(options: Changes) -> Changes:
        """The middle of those that tie has the most room on either side."""
        tied = leaders({**options, "budget": budget} for budget in budgets)
        return tied[(len(tied) - 1) // 2]

    best = at_best_budget({})
    for name, values in filters.items():
        # A filter may pay only at a looser budget, whose false alarms it removes.
        fullest = max(reversed(budgets), key=lambda budget: found({**best, "budget": budget}).found)
        tried = [{**best, "budget": budget, name: value} for value in values for budget in (best["budget"], fullest)]
        if tried and merit(found(best)) < merit(found(candidate := at_best_budget(leaders(tried)[0]))):
            best = candidate
    for name in filters:  # A later option may have made an earlier one needless.
        if merit(found(simpler := {each: value for each, value in best.items() if each != name})) >= merit(found(best)):
            best = simpler
    return best


def _sizes(runs: RunCache) -> list[float | str]:
    """In the data's unit if there is one series of one channel, and otherwise as shares of the expected value."""
    protocol = runs.under({"budget": runs.budgets[0]})
    events = pl.concat(
        protocol.detector.result(case, protocol.options_for(case)).polars_events.select("value", "expected")
        for case in runs.cases
    )
    has_one_unit = len(runs.cases) == 1 and runs.cases[0].values.shape[1] == 1
    sizes = (events["value"] - events["expected"]).abs() / (1 if has_one_unit else events["expected"].abs() / 100)
    sizes = sizes.filter(sizes.is_finite() & (sizes > 0))
    if sizes.is_empty():
        return []
    low, high = np.quantile(sizes.to_numpy(), SIZE_RANGE)
    rounded = dict.fromkeys(float(f"{size:.2g}") for size in np.geomspace(low, high, SIZES))
    return [size if has_one_unit else f"{size:g}%" for size in rounded]
