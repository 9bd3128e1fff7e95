"""Whatever happens to the cache of compiled kernels, a run gives the right result."""

import os
import subprocess
import sys

import pytest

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
