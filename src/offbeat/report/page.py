"""HTML pages that work offline: one file each, with a shared style and Plotly inlined if they have charts."""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from offbeat._core.files import atomic
from offbeat._core.reasons import counted
from offbeat.report import palette
from offbeat.report.packing import packed, packed_figure
from offbeat.report.text import visible

FONT = "system-ui, -apple-system, 'Segoe UI', sans-serif"


def render(template: str, *, package: str = "offbeat.report", **context: Any) -> str:
    """Fill a template from the folder `templates` of a package. Every value is escaped.

    A template extends "page.html", or "charts.html" if it uses the filter `figure`, and fills the blocks `title`,
    `lead` and `body`. `{{ fig | figure }}` draws a Plotly figure, given as a dict.
    """
    return _environment(package).get_template(template).render(context)


def write_page(path: str | PathLike[str], template: str, *, package: str = "offbeat.report", **context: Any) -> None:
    """Render to a file, atomically."""
    page = render(template, package=package, **context)
    with atomic(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def layout(**changes: Any) -> dict[str, Any]:
    """A Plotly layout in the style of the pages.

    Pass users' text through `text.plotly_text`, and take colours from `palette`, so that the dark theme knows them.
    """
    axis = {"gridcolor": palette.GRID, "linecolor": palette.GRID, "zeroline": False}
    axis |= {"automargin": True, "ticklabelstandoff": 4}
    tooltip = {"bgcolor": palette.CARD, "bordercolor": palette.GRID, "font": {"color": palette.INK}, "namelength": -1}
    style = {
        "font": {"family": FONT, "size": 12, "color": palette.MUTED},
        "colorway": palette.SERIES,
        "paper_bgcolor": palette.CARD,
        "plot_bgcolor": palette.CARD,
        "margin": {"l": 36, "r": 12, "t": 36, "b": 32},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": tooltip,
        "xaxis": axis,
        "yaxis": axis,
    }
    return {"template": {"layout": style}, "height": 340, **changes}


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("offbeat.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters |= {"figure": _figure, "packed": packed, "counted": counted}
    environment.globals |= {"plotly_script": _plotly_script, "kinds": palette.KINDS, "palette": palette}
    return environment


def _figure(figure: dict[str, Any]) -> Markup:
    # The height is reserved, so that links into the page stay true as charts appear.
    height = int(figure["layout"]["height"])
    return Markup(f'<div class="figure" style="min-height: {height}px" data-packed="{packed_figure(figure)}"></div>')


def _plotly_script() -> Markup:
    from plotly.offline import get_plotlyjs

    return Markup(get_plotlyjs())
