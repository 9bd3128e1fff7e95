"""From the saved state back to groups of monitors, if the settings still fit it."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from offbeat._core import durations
from offbeat._core.errors import OffbeatError
from offbeat.detection.live.core import ALWAYS_ADJUSTABLE
from offbeat.io import Layout
from offbeat.watch.group import Group
from offbeat.watch.shard import Shard
from offbeat.watch.sources import STDIN, TUNABLE, Source
from offbeat.watch.storage import database
from offbeat.watch.storage.store import Store


def restore(store: Store, source: Source, record: dict[str, Any]) -> Group:
    with readable(store):
        shards = [
            Shard.restored(*store.shard(source.name, number), checkpoint_name(store))
            for number in range(record["shards"])
        ]
    layout = Layout.from_json(record["layout"])
    ranges = record["ignored"], record["excused"]
    return Group(source, layout, shards, *ranges, record["position"], record.get("exemptions", []))


def checkpoint_name(store: Store) -> str:
    return f"A checkpoint in {store.path}"


@contextmanager
def readable(store: Store) -> Iterator[None]:
    """Report a snapshot or a journal that cannot be read as damage."""
    try:
        yield
    except (zlib.error, KeyError):
        raise database.damaged(store.path) from None


def changed_keys(saved: Source, wanted: Source) -> list[str]:
    before = saved.settings()
    return [key for key, value in wanted.settings().items() if before[key] != value]


def keeps_learning(saved: Source, wanted: Source) -> bool:
    return set(changed_keys(saved, wanted)) <= set(ALWAYS_ADJUSTABLE if saved.options.joint else TUNABLE)


def check_fit(store: Store, saved: Sequence[Source], wanted: Sequence[Source], *, apply_changes: bool) -> None:
    """Refuse settings that differ from the state's, unless told to apply them. A new query always fits."""
    by_name = {source.name: source for source in wanted}
    for old in saved:
        new = by_name.get(old.name)
        if (old.name == STDIN) != (STDIN in by_name):
            raise OffbeatError(f"{store.folder} holds the state of {old.title}: choose another --state.")
        # Other columns or times would make another stream of it, and its events would not belong in one log.
        is_other_stream = new is not None and new.name == STDIN and not keeps_learning(old, new)
        if apply_changes and not is_other_stream:
            continue
        if new is None:
            raise OffbeatError(
                f"{store.folder} holds the state of {old.title}, which the config no longer has: "
                "put it back, or add --apply-changes to drop what it has learned."
            )
        if keys := changed_keys(old, new):
            changes = "; ".join(f"{key} was {_shown(old, key)} and is now {_shown(new, key)}" for key in keys)
            effect = "keep what it has learned" if keeps_learning(old, new) else "have it learn again from nothing"
            remedy = (
                "choose another --state" if is_other_stream else f"add --apply-changes to use the new ones and {effect}"
            )
            raise OffbeatError(
                f"The settings of {old.title} do not fit the state in {store.folder}: {changes}. "
                f"Put them back, or {remedy}."
            )


def _shown(source: Source, key: str) -> str:
    value = source.settings()[key]
    return "not set" if value is None else durations.describe(value) if key == "step" and source.expr else repr(value)
