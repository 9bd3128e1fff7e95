"""Evaluation, drift, several channels and the learned models."""

from functools import partial

import numpy as np
from harness import Feature
from kinds import as_pandas, as_polars, command

MILLION = 1_000_000
INCIDENT_ROWS, SPACING = 5, 500
SERIES_ROWS = 1000


def with_labels(values):
    """Columns of a label and of someone's score. A short incident comes every few hundred rows."""
    label = (np.arange(len(values)) % SPACING) // INCIDENT_ROWS == 10
    return {"label": label, "score": np.random.default_rng(0).normal(size=len(values)) + 2 * label}


def labelled_pandas(values):
    return as_pandas(values).assign(**with_labels(values))


def labelled_file(values):
    as_polars(values).with_columns(**with_labels(values)).write_parquet("labelled.parquet")
    return "labelled.parquet"


def labelled_fleet(values):
    return as_polars(values).with_columns(**with_labels(values), host=np.arange(len(values)) // SERIES_ROWS)


def measures(columns):
    from offbeat import evaluate

    label, score = columns["label"], columns["score"]
    alarms = score > 2
    return evaluate.vus_pr(label, score, 100), evaluate.range_recall(label, alarms), evaluate.nab_score(label, alarms)


def assess(table, **options):
    from offbeat import evaluate

    return evaluate.assess(table, "label", scores="score", **options).figures


def inject(table):
    from offbeat import evaluate

    return evaluate.inject(table).caught


def long_enough(values):
    """Injection and the learned models refuse a hundred rows, so they get the series ten times over."""
    return np.tile(values, 10) if len(values) <= 100 else values


def features_table(values):
    """The series, its steps, and a column of text."""
    import polars as pl

    plans = pl.Series(["free", "team", "business"]).gather(np.random.default_rng(0).integers(3, size=len(values)))
    return as_polars(values).with_columns(step=pl.col("value").diff(), plan=plans)


def halves(table):
    return table[: len(table) // 2], table[len(table) // 2 :]


def two_files(values):
    names = "reference.csv", "current.csv"
    for name, half in zip(names, halves(features_table(values)), strict=True):
        half.write_csv(name, float_precision=4)
    return names


def compare(tables):
    from offbeat import drift

    return drift.compare(*tables).windows


def channels(values):
    """Three sensors that see the same series through noise of their own."""
    return values[:, None] + np.random.default_rng(0).normal(size=(len(values), 3))


def channels_file(values):
    first, second, third = channels(values).T
    as_polars(first).with_columns(second=second, third=third).write_parquet("channels.parquet")
    return "channels.parquet"


def joint(data, **options):
    import offbeat

    return offbeat.detect(data, joint=True, **options).points


def joint_live(data):
    import offbeat

    return offbeat.Monitor(joint=True).update(data).points


FEATURES = [
    Feature("VUS-PR, range recall and NAB, NumPy", measures, with_labels, kinds=("walk",)),
    Feature("evaluate scores, pandas", assess, labelled_pandas),
    Feature("evaluate series of 1,000 rows, Polars", partial(assess, by="host"), labelled_fleet, up_to=MILLION),
    Feature(
        "evaluate scores, command line",
        lambda path: command("evaluate", path, "--labels", "label", "--scores", "score"),
        labelled_file,
        up_to=MILLION,
    ),
    Feature("inject, Polars", inject, lambda values: as_polars(long_enough(values)), up_to=MILLION),
    Feature("drift, NumPy", compare, halves),
    Feature("drift, pandas", compare, lambda values: halves(features_table(values).to_pandas())),
    Feature("drift over windows, Polars", compare, lambda values: [features_table(values)]),
    Feature("drift, command line", lambda names: command("drift", *names), two_files),
    Feature("joint detect of 3 channels, NumPy", joint, channels, up_to=MILLION),
    Feature(
        "joint detect of 3 channels, command line",
        lambda path: command("detect", path, "--joint"),
        channels_file,
        up_to=MILLION,
    ),
    Feature("joint Monitor of 3 channels, NumPy", joint_live, channels, up_to=MILLION),
    Feature("PCA of 3 channels, NumPy", partial(joint, method="pca"), channels, up_to=MILLION),
    Feature(
        "autoencoder of 3 channels, NumPy",
        partial(joint, method="autoencoder"),
        lambda values: channels(long_enough(values)),
        up_to=MILLION,
    ),
]
