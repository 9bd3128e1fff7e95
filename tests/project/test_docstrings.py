"""Every public callable shows its real signature, and documents its parameters, result and an example in NumPy's style.

The public modules are those with a page in the site's API reference. The examples run as doctests.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

import offbeat
from offbeat._core.options import Options
from offbeat.detection.live.core import ADJUSTABLE

SITE = (Path(__file__).parents[2] / "mkdocs.yml").read_text()
MODULES = re.findall(r"api/([\w.]+)\.md", SITE)
HIDDEN = re.compile("|".join(re.findall(r'"!(.+?)"', SITE)))
RESULTS = {"Drift", "EventFigures", "Evaluation", "Result", "Sensitivity", "Tuning"}
"""Users get these from a function, and never build one. The same goes for named tuples."""


def public():
    """Each callable by name, with the class that it is a method of, if any."""
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                found[f"{module.__name__}.{name}"] = member, None
            for part, method in inspect.getmembers(member, callable) if inspect.isclass(member) else ():
                if not HIDDEN.match(part) and (getattr(method, "__module__", None) or "").startswith("offbeat."):
                    found[f"{module.__name__}.{name}.{part}"] = method, member
    return found


PUBLIC = public()


def is_result(member):
    return inspect.isclass(member) and (issubclass(member, tuple) or member.__name__ in RESULTS)


def sections(member):
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(member) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def written_parameters(member):
    """As in the source. `**unknown` only catches misspelt options, to suggest the right one."""
    function = inspect.unwrap(member.__init__ if inspect.isclass(member) else member)
    if not hasattr(function, "__code__"):
        return []
    names, more, keywords = inspect.getargs(function.__code__)
    return [name for name in (*names, more, keywords) if name not in (None, "self", "cls", "unknown")]


def test_the_reference_has_every_public_module():
    modules = {member.__name__ for name in offbeat.__all__ if inspect.ismodule(member := getattr(offbeat, name))}
    assert modules <= set(MODULES)
    assert {"offbeat.detect", "offbeat.Monitor.update", "offbeat.change.Cusum.fit"} <= set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_documented(name):
    member, owner = PUBLIC[name]
    assert member.__doc__
    if is_result(member):
        return
    parts = sections(member)
    described = re.findall(r"^(\S.*)\n +\S", parts.get("Parameters", ""), flags=re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(described))) == sorted(written_parameters(member))
    if not inspect.isclass(member):
        assert ("Returns" in parts) == (inspect.signature(member).return_annotation is not None)
    # A class's example, or a base's, may stand for the methods that it shows.
    shown = "".join(sections(base).get("Examples", "") for base in owner.__mro__) if owner else ""
    assert ">>>" in parts.get("Examples", "") or re.search(rf"(\.|def ){member.__name__}\(", shown)


@pytest.mark.parametrize("name", [name for name, (member, _) in PUBLIC.items() if member is not offbeat.OffbeatError])
def test_its_signature_names_every_keyword(name):
    member, _ = PUBLIC[name]
    shown = inspect.signature(member).parameters.values()
    assert {each.name for each in shown if each.kind == each.VAR_KEYWORD} <= {"unknown"}


def keywords_behind(function, name="options"):
    return set(get_args(function.__annotations__[name])[0].__annotations__)


def test_mstl_lists_the_keywords_of_stl():
    own = {"x", "period", "robust", "seasonal"}
    assert keywords_behind(offbeat.expected.mstl) == set(inspect.signature(offbeat.expected.stl).parameters) - own


def test_the_listed_keywords_are_the_options():
    options = set(Options().to_json())
    assert keywords_behind(offbeat.evaluate.assess) == options
    assert keywords_behind(offbeat.spark.detect) == options - {"by"}
    assert keywords_behind(offbeat.Monitor.configure, "changes") == set(ADJUSTABLE)
