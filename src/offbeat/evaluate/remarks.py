"""What a reader must know to trust an evaluation's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from offbeat._core.reasons import counted
from offbeat.evaluate.trials import SIMPLE, Trial, TrialSetup

MOSTLY_ON = 0.25
"""A detector that flags this share of the normal rows touches most incidents by accident."""


def remarks(protocol: TrialSetup, trials: Sequence[Trial]) -> Iterator[str]:
    """Where the thresholds came from, what was left out, and which figures to doubt."""
    detector = protocol.detector
    verdicts = [next(iter(trial.detections.values())) for trial in trials]
    if not protocol.changes:
        yield _threshold(protocol, trials)
    if skipped := sum(trial.skipped for trial in trials):
        yield f"The {counted(skipped, 'reference row')} count in no figure."
    if without := sum(SIMPLE not in trial.detections for trial in trials):
        yield f"The robust z-score needs enough values to score, so it is left out for {counted(without, 'series')}."
    if protocol.changes:
        return
    if not detector.is_outside and not detector.online:
        yield "detect sees later rows too, so its delay is not that of a live alarm: for that, use online (--online)."
    if detector.online and protocol.options.reference is None and detector.threshold != "best":
        yield "The robust z-score takes its season and threshold from the whole series, which favours it."
    if detector.alarms is not None and detector.scores is None:
        yield "No scores were given, so the measures of scores rank the alarms alone."
    if unscored := sum(int(np.isneginf(verdict.scores).sum()) for verdict in verdicts):
        yield f"{counted(unscored, 'row')} had no score; they rank last, and an incident among them counts as missed."
    if unlabelled := sum(not trial.truth.labels.any() for trial in trials):
        yield f"No incident is labelled in {counted(unlabelled, 'series')}; every alarm there counts as false."
    if not any(len(verdict.alarms[0]) for verdict in verdicts):
        yield "The detector raised no alarm: loosen the budget, or give a threshold."
    normal = np.concatenate(
        [verdict.flagged[~trial.truth.labels] for trial, verdict in zip(trials, verdicts, strict=True)]
    )
    if normal.mean() > MOSTLY_ON:
        yield f"The detector flags {normal.mean():.0%} of the normal rows, so it touches incidents by accident."
    if protocol.rules.point_adjusted or protocol.rules.roc_auc:
        yield "Point-adjusted F1 and ROC-AUC flatter: read them against what the random detector gets."


def _threshold(protocol: TrialSetup, trials: Sequence[Trial]) -> str:
    detector, options = protocol.detector, protocol.options
    if detector.threshold == "best":
        return "The thresholds were picked with the test labels, series by series, so the figures are upper bounds."
    budget = " or ".join(dict.fromkeys(str(trial.case.budget(options, live=detector.online)) for trial in trials))
    basis = "the whole series" if options.reference is None else "the reference rows"
    fitted = f"from the budget of {budget}, with no label"
    if detector.alarms is None and detector.threshold is None:
        return f"Thresholds come {fitted}" + (f", fitted to {basis}." if detector.is_outside else ".")
    own = "alarms are" if detector.threshold is None else f"threshold of {detector.threshold:g} is"
    return f"The {own} as given; ask whether the test labels had a say. The baseline's threshold comes {fitted}."
