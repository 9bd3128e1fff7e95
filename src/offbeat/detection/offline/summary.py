"""The notes of many series, summed up in a few lines."""

from collections import Counter
from dataclasses import dataclass, field

from offbeat.preprocess.notes import NAMED, Note, examples

_WORDINGS = 4
"""How many different wordings of one topic are shown."""
_TOPICS = 20


@dataclass
class _Topic:
    series: int = 0
    rows: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    names: dict[str, list[str]] = field(default_factory=dict)
    """The first few series of which each wording was said."""


class Summary:
    """Gathers notes in memory that does not grow with the number of series.

    >>> summary = Summary()
    >>> for number in range(1000):
    ...     summary.add(f"web-{number}", [Note("step", "Step of 1 hour.")])
    >>> summary.lines()
    ['All 1,000 series: Step of 1 hour.']
    """

    def __init__(self) -> None:
        self._series = 0
        self._topics: dict[str, _Topic] = {}

    def add(self, name: str, notes: list[Note]) -> None:
        self._series += 1
        for note in notes:
            # Only notes in a method's own words can have topics without end.
            is_extra = note.topic not in self._topics and len(self._topics) >= _TOPICS and " " in note.topic
            topic = self._topics.setdefault("other" if is_extra else note.topic, _Topic())
            topic.series += 1
            topic.rows += note.rows
            if note.text in topic.counts or len(topic.counts) < _WORDINGS:
                topic.counts[note.text] += 1
                if topic.counts[note.text] <= NAMED:
                    topic.names.setdefault(note.text, []).append(name)

    def lines(self, *, named: bool = True) -> list[str]:
        """The notes, with the series that each concerns if `named`."""
        lines = []
        for topic in self._topics.values():
            for text, count in topic.counts.most_common():
                who = f"All {count:,} series" if NAMED < count == self._series else examples(topic.names[text], count)
                lines.append(f"{who}: {text}" if named else text)
            if rest := topic.series - topic.counts.total():
                total = f" That makes {topic.rows:,} rows in {topic.series:,} series." if topic.rows else ""
                lines[-1] += f" Likewise for {rest:,} more series, with other details.{total}"
        return lines
