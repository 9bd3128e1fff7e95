"""What a user installs is whole, light to start, and runs without the extras."""

import ast
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from offbeat import OffbeatError
from offbeat._core import lazy

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "offbeat"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [
    *PROJECT["dependencies"],
    *(text for name in EXTRAS if name not in ("dev", "docs") for text in EXTRAS[name]),
]


def python(*arguments, **settings):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", **settings)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    python("-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_under(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


def test_cached_kernels_load_without_scipys_algebra():
    """One call such as `array.min()` in a kernel brings it in, which costs each run a tenth of a second."""
    script = """
import sys, numpy, offbeat
values = numpy.sin(numpy.arange(3000) / 8) + numpy.random.default_rng(0).normal(0, 0.1, 3000)
offbeat.detect(values), offbeat.Monitor().update(values)
print("scipy.linalg" in sys.modules)
"""
    python("-c", script)
    assert python("-c", script).stdout.strip() == "False"


def test_the_wheel_holds_every_source_file_and_template(unpacked_wheel):
    packed = files_under(unpacked_wheel / "offbeat")
    assert {"py.typed", "report/templates/report.html"} <= packed
    assert packed == files_under(SOURCE)


def test_the_demo_runs_from_a_read_only_wheel_without_extras(unpacked_wheel, tmp_path):
    # Permissions do not bind root, so a file stands wherever a cache folder could be made.
    for package in unpacked_wheel.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = os.environ | {"PYTHONPATH": str(unpacked_wheel), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    script = f"""
import runpy, sys
sys.modules.update(dict.fromkeys(["httpx", "pandas", "pyspark", "torch"]))
import offbeat
from offbeat import *
assert offbeat.__file__.startswith({str(unpacked_wheel)!r})
runpy.run_module("offbeat", run_name="__main__")
"""
    done = python("-c", script, "demo", "--report", "demo.html", cwd=tmp_path, env=environment)
    assert "level fell from 1,098 to 850" in done.stdout
    assert "Warning" not in done.stderr
    assert "level fell" in (tmp_path / "demo.html").read_text(encoding="utf-8")
    assert not list(unpacked_wheel.rglob("*.nbc"))


@pytest.mark.parametrize("command", sorted(path.stem for path in (SOURCE / "cli" / "commands").glob("[!_]*.py")))
def test_the_help_of_a_command_imports_nothing_heavy(command):
    done = python("-X", "importtime", "-m", "offbeat", command, "--help")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "numpy", "polars"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_whatever_the_source_imports_is_a_dependency():
    modules = {module for path in SOURCE.rglob("*.py") for module in imported_by(path)}
    providers = packages_distributions()
    needed = {canonicalize_name(providers[module][0]) for module in modules - {"offbeat", *sys.stdlib_module_names}}
    assert "numba" in needed
    assert needed - {Requirement(text).name for text in FOR_USERS} == set()


def test_every_dependency_is_pinned_within_its_range():
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    for wanted in map(Requirement, [*FOR_USERS, *EXTRAS["dev"], *EXTRAS["docs"]]):
        versions = [
            rule.version for pin in pins if canonicalize_name(pin.name) == wanted.name for rule in pin.specifier
        ]
        assert wanted.name == "offbeat" or (versions and all(version in wanted.specifier for version in versions))


@pytest.mark.parametrize("package", ["offbeat", "offbeat.evaluate", "offbeat.recipes", "offbeat.report"])
def test_every_lazy_name_is_there(package):
    module = import_module(package)
    assert [name for name in module.__all__ if not hasattr(module, name)] == []
    assert not hasattr(module, "no_such_name")


def test_an_older_spark_is_refused_by_name():
    script = "import pyspark; pyspark.__version__ = '3.5.1'; import offbeat.spark"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs Spark 4 or later, and this is Spark 3.5.1" in done.stderr


def test_a_missing_extra_is_named():
    lazy.require("watch", "json", purpose="use Prometheus")
    with pytest.raises(OffbeatError, match=r'To use Prometheus, .* pip install "\.\[watch\]"'):
        lazy.require("watch", "json", "no_such_module", purpose="use Prometheus")
