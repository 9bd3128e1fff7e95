"""What the webhooks are told: of each incident when it begins, worsens and ends, and of the watch's own problems."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from offbeat.report.portable import json_safe
from offbeat.watch.alerting.alerts import Alert, Alerts, fingerprint
from offbeat.watch.engine import Engine
from offbeat.watch.storage.log import Entry

if TYPE_CHECKING:
    from offbeat.watch.alerting.webhook import WebhookSender

RESOLVED = "resolved"
Message = dict[str, Any]


def tell_events(engine: Engine, webhooks: Sequence["WebhookSender"], format: str, entries: Sequence[Entry]) -> None:
    """A message for each event as it stands, to the webhooks of one format."""
    for webhook in webhooks:
        if webhook.settings.format == format:
            webhook.add(_of_events(engine, entries))


def tell_alerts(alerts: Alerts, engine: Engine, webhooks: Sequence["WebhookSender"], *, is_last: bool) -> None:
    """One that is over before it is told still fires. People get its end after the hold, and programs at once."""
    for webhook in (each for each in webhooks if each.settings.format != "events"):
        name, is_held = webhook.settings.key, webhook.settings.format != "json" and not is_last
        news: list[tuple[Alert, str, int]] = []
        with alerts.lock:
            for alert in alerts.alerts.values():
                told, before = alert.told.get(name), len(news)
                is_due = alert.going or (told is None and not alert.is_withdrawn)
                if is_due and told != alert.severity and webhook.settings.takes(alert.severity):
                    alert.rounds += told is not None
                    news.append((alert, told := alert.severity, alert.rounds))
                if told not in (None, RESOLVED) and not (alert.is_active if is_held else alert.going):
                    news.append((alert, told := RESOLVED, alert.rounds))
                if told and len(news) > before:
                    alert.told[name] = told
                    alerts.save(alert)
            events = _of_events(engine, [alert.members[0] for alert, _, _ in news])
            webhook.add(event | _of_alert(alerts, *each) for event, each in zip(events, news, strict=True))


def tell_troubles(engine: Engine, webhooks: Sequence["WebhookSender"], url: str | None) -> None:
    """Whoever is notified by a chat or a pager alone must also hear when offbeat cannot see or save."""
    for webhook in (each for each in webhooks if each.settings.format not in ("json", "events")):
        told: dict[str, Message] = engine.store.record("troubles", webhook.settings.key) or {}
        now = {}
        for part, problem in engine.health.lasting().items():
            if part != webhook.part and webhook.settings.takes(part.severity):
                key = fingerprint(part.labels)
                texts = {"labels": part.labels, "annotations": {"summary": problem.text}, "link": url}
                now[key] = {"id": key, "fingerprint": key, "status": "firing", "severity": part.severity, **texts}
        # After a restart, a problem that was told needs a while to show again.
        now |= told if engine.health.is_young else {}
        if now.keys() != told.keys():
            webhook.add(message for key, message in now.items() if key not in told)
            webhook.add(message | {"status": RESOLVED} for key, message in told.items() if key not in now)
            engine.store.put("troubles", webhook.settings.key, now or None)


def _of_events(engine: Engine, entries: Sequence[Entry]) -> list[Message]:
    rows = [row for table in engine.tables(entries) for row in json_safe(table).iter_rows(named=True)]
    messages = []
    for entry, row in zip(entries, rows, strict=True):
        source = engine.groups[entry.source].source if entry.source in engine.groups else None
        labels = {**source.labels_of(row["series"]), **source.labels} if source else {"query": entry.source}
        messages.append({"status": "firing" if row["open"] else RESOLVED, **row, "labels": labels})
    return messages


def _of_alert(alerts: Alerts, alert: Alert, state: str, rounds: int) -> Message:
    outline = alerts.outline(alert)
    return {
        "status": RESOLVED if state == RESOLVED else "firing",
        "severity": alert.severity,
        "labels": dict(alert.labels),
        "annotations": alerts.annotations(alert),
        "link": alerts.link(alert),
        "first": outline.first.event.series,
        "count": outline.series,
        "shared": outline.shared,
        "fingerprint": alert.fingerprint,
        "round": rounds,
    }
