"""Users' text, made safe to show."""

import html
import re

# Control characters drive a terminal, and the directional overrides reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    r"""Spell out the characters that would act instead of showing.

    >>> print(visible("\x1b[31mred\n"))
    \x1b[31mred\n
    """
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def plotly_text(text: str) -> str:
    """Plotly reads HTML in names, titles and hover text, and fills in `%{...}` in templates.

    >>> plotly_text("<b>%{y}")
    '&lt;b&gt;&#37;{y}'
    """
    return html.escape(visible(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def shortened(text: str, width: int) -> str:
    """Cut out the middle, as the names in a fleet tend to differ at one end.

    >>> shortened("eu-west/checkout/pod-17", 15)
    'eu-west…/pod-17'
    """
    tail = (width - 1) // 2
    return text if len(text) <= width else f"{text[: width - 1 - tail]}…{text[-tail:]}"
