"""A webhook's message in the form that Slack, Teams or PagerDuty takes. In each, users' text stays text."""

import html
import re
from collections.abc import Mapping
from typing import Any

from offbeat.report.text import shortened, visible

Message = Mapping[str, Any]
"""Has `status`, `severity`, `fingerprint`, `link`, `labels` and `annotations`."""

SLACK_TEXT, PAGERDUTY_SUMMARY, PAGERDUTY_SOURCE = 3000, 1024, 255
TEAMS_TEXT = 1000
"""Characters in each of two texts. A message may take 28 KB, and JSON up to 12 bytes for a character."""
MOST_LINKS, LONGEST_LINK = 4, 1000
_BUILT_IN = ("summary", "description", "kind", "id", "score", "value", "expected")
_WEB_ADDRESS = re.compile(r"https?://[!#-;=?-\[\]_a-z~]+")


def slack(message: Message) -> dict[str, Any]:
    """For an incoming webhook. `text` is what a notification shows, and the only part that reads markup."""
    texts = filter(None, (_headline(message), _details(message)))
    blocks: list[dict[str, Any]] = [{"type": "section", "text": _plain(shortened(text, SLACK_TEXT))} for text in texts]
    if links := [f"<{html.escape(url, quote=False)}|{name}>" for name, url in _links(message).items()]:
        blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": link} for link in links]})
    return {"text": html.escape(shortened(_headline(message), SLACK_TEXT), quote=False), "blocks": blocks}


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def teams(message: Message) -> dict[str, Any]:
    """An Adaptive Card, for a Workflows webhook. A text run, unlike a text block, reads no Markdown."""
    colour = "Good" if message["status"] == "resolved" else "Default" if message["severity"] == "info" else "Attention"
    runs = [{"text": shortened(_headline(message), TEAMS_TEXT), "weight": "Bolder", "color": colour}]
    runs += [{"text": line} for line in shortened(_details(message), TEAMS_TEXT).splitlines()]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs],
        "actions": [{"type": "Action.OpenUrl", "title": name, "url": url} for name, url in _links(message).items()],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def pagerduty(message: Message, routing_key: str) -> dict[str, Any]:
    """For the Events API v2. Replicas send the same `dedup_key`."""
    event = {"routing_key": routing_key, "dedup_key": f"offbeat-{message['fingerprint']}"}
    if message["status"] == "resolved":
        return event | {"event_action": "resolve"}
    payload = {
        "summary": shortened(message["annotations"]["summary"], PAGERDUTY_SUMMARY),
        "source": shortened(visible(message.get("first", "offbeat")), PAGERDUTY_SOURCE),
        "severity": message["severity"],
        "custom_details": {**message["labels"], **message["annotations"]},
    }
    links = [{"href": url, "text": name} for name, url in _links(message).items()]
    return event | {"event_action": "trigger", "payload": payload, "links": links, "client": "offbeat"}


def _headline(message: Message) -> str:
    state = "resolved" if message["status"] == "resolved" else message["severity"]
    return f"{state.upper()}: {message['annotations']['summary']}"


def _details(message: Message) -> str:
    """The worst of the other series, and the user's own annotations."""
    annotations, links = message["annotations"], _links(message)
    lines = [line for line in annotations.get("description", "").splitlines() if line not in annotations["summary"]]
    own = [f"{name}: {text}" for name, text in annotations.items() if name not in _BUILT_IN and name not in links]
    return "\n".join(lines + own)


def _links(message: Message) -> dict[str, str]:
    texts = {"Open in offbeat": message["link"] or ""} | {
        name: text for name, text in message["annotations"].items() if name not in _BUILT_IN
    }
    links = [(name, url) for name, url in texts.items() if len(url) <= LONGEST_LINK and _WEB_ADDRESS.fullmatch(url)]
    return dict(links[:MOST_LINKS])
