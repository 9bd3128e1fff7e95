"""Whatever happens to the cache of compiled kernels, a run gives the right result.

These tests also fail when Numba changes one of the private names that compiling relies on.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import TypingError

from offbeat._core import compiled

KERNELS = """
from callee import twice
from offbeat._core.compiled import kernel

@kernel
def plus_twice(x):
    return x + twice(x)
"""
CALLEE = """
from offbeat._core.compiled import helper

@helper
def twice(x):
    return 2 * x
"""
SCRIPT = "from kernels import plus_twice as f; print(f(5), f(0.5), sum(f.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "callee.py").write_text(CALLEE)
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(before=""):
        """The two results, and how many of the two signatures came from the cache."""
        command = [sys.executable, "-c", before + SCRIPT]
        done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


def test_a_damaged_or_stale_cache_is_compiled_again_and_mended(run, tmp_path):
    assert run() == ["15", "1.5", "0"]
    cut, garbled = (tmp_path / "cache").rglob("*.nbc")
    cut.write_bytes(b"")
    content = garbled.read_bytes()
    code = content.index(b"ELF" if sys.platform == "linux" else b"plus_twice") + 64
    garbled.write_bytes(content[:code] + bytes(200) + content[code + 200 :])
    assert run() == ["15", "1.5", "0"]
    assert run() == ["15", "1.5", "2"]
    (tmp_path / "callee.py").write_text(CALLEE.replace("2 * x", "3 * x"))
    assert run() == ["20", "2.0", "0"]
    assert len(list((tmp_path / "cache").rglob("*.nb*"))) == 2


def test_a_full_disk_does_not_stop_the_run(run, tmp_path):
    assert run("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); ") == ["15", "1.5", "0"]
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == []


def test_python_can_call_a_helper_before_and_after_a_kernel_does(run):
    call = "from callee import twice; from kernels import plus_twice; print(twice(4), plus_twice(4), twice(4)); "
    assert run(call)[:3] == ["8", "12", "8"]


def test_an_uncounted_kernel_is_compiled_without_numbas_runtime():
    with pytest.raises((RuntimeError, TypingError), match="NRT"):
        compiled.kernel(counted=False)(lambda: np.zeros(3))()


def test_one_file_uses_numbas_private_names():
    private = re.compile(r"numba\.core(?! import event$)|\b_nrt\b|\brtsys\b|\._cache\b", re.MULTILINE)
    sources = Path(compiled.__file__).parents[1].rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text(encoding="utf-8"))] == ["compiled.py"]
