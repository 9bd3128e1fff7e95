"""Judge a detector honestly: the measures on plain arrays, and whole evaluations beside their baselines."""

from typing import TYPE_CHECKING

from offbeat._core import lazy
from offbeat.evaluate.measures.changes import change_cover, change_f1
from offbeat.evaluate.measures.incidents import EventFigures, event_figures
from offbeat.evaluate.measures.nab import nab_corpus_score, nab_score
from offbeat.evaluate.measures.pointwise import (
    best_f1,
    f1,
    point_adjusted_f1,
    pr_auc,
    pr_curve,
    precision,
    recall,
    roc_auc,
)
from offbeat.evaluate.measures.ranges import range_precision, range_recall
from offbeat.evaluate.measures.volume import season_buffer, vus_pr

if TYPE_CHECKING:
    from offbeat.evaluate.assessment import assess
    from offbeat.evaluate.baselines import simple_scores
    from offbeat.evaluate.evaluation import Evaluation
    from offbeat.evaluate.injection import inject
    from offbeat.evaluate.measures.flaws import audit
    from offbeat.evaluate.sensitivity import Sensitivity
    from offbeat.evaluate.tuning import Tuning, tune

__all__ = [
    "Evaluation",
    "EventFigures",
    "Sensitivity",
    "Tuning",
    "assess",
    "audit",
    "best_f1",
    "change_cover",
    "change_f1",
    "event_figures",
    "f1",
    "inject",
    "nab_corpus_score",
    "nab_score",
    "point_adjusted_f1",
    "pr_auc",
    "pr_curve",
    "precision",
    "range_precision",
    "range_recall",
    "recall",
    "roc_auc",
    "season_buffer",
    "simple_scores",
    "tune",
    "vus_pr",
]

_HOMES = {
    "Evaluation": "evaluation",
    "Sensitivity": "sensitivity",
    "Tuning": "tuning",
    "assess": "assessment",
    "audit": "measures.flaws",
    "inject": "injection",
    "simple_scores": "baselines",
    "tune": "tuning",
}

# The measures need only NumPy, and should not wait for Polars and Numba to load.
__getattr__ = lazy.exports(__name__, _HOMES)
