"""The events of a system: each is made of the events of its channels that bear one number."""

from collections.abc import Sequence

from offbeat._core import reasons
from offbeat._core.records import Record
from offbeat.detector.events.wording import Explanation, explain
from offbeat.detector.scores.signals import RELATION


def ranked(members: Sequence[Record]) -> list[Record]:
    """The strongest first. A channel at fault makes its partners look odd too, so those count only on their own."""
    own = [member for member in members if member.source < RELATION]
    if own:
        return sorted(own, key=lambda member: (-member.score, member.channel))
    return sorted(members, key=lambda member: (-member.strength * member.rows, member.channel))


def explain_system(members: Sequence[Record], names: Sequence[str], dated: bool) -> tuple[Explanation, tuple[str, ...]]:
    """As told by the first of the `ranked` members; and the channels of all."""
    told = explain(members[0], dated)
    if not names:
        return told, ()
    first, *others = channels = tuple(dict.fromkeys(names[member.channel] for member in members))
    reason = f"{first} {'at ' * (told.reason[0] in '-0123456789')}{told.reason}"
    return told._replace(reason=reason + (f"; {reasons.listed(others)} also departed" if others else "")), channels
