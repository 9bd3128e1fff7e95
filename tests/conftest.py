"""Settings shared by every test."""

import os
import tomllib
from pathlib import Path

import loky
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Kernels compile on first use, so a deadline per example would only measure that.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are imported, and has no setting against that. The
# examples would then depend on the order of the tests, and change with any edit to the source.
providers.is_local_module_file = lambda path: False


def pytest_collection_modifyitems(items):
    """The tests of known faults must fail, so that whoever mends one also takes it off the list."""
    faults = tomllib.loads((Path(__file__).parent / "known_faults.toml").read_text())
    reasons = {test: fault for fault, tests in faults.items() for test in tests}
    for item in items:
        if reason := reasons.get(item.nodeid.removeprefix("tests/")):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every server and the browser, so a skip there means that something went untested."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped under CI: {report.longrepr}"
    return report


@pytest.fixture
def worker_tasks(monkeypatch):
    """The futures of a real worker process. The caller waits for its start, or a small job would be over before it."""
    futures = []

    class Watched(loky.ProcessPoolExecutor):
        def submit(self, *call):
            futures.append(super().submit(*call))
            futures[0].result()
            return futures[-1]

    with Watched(1) as executor:
        monkeypatch.setattr(loky, "get_reusable_executor", lambda *size, **settings: executor)
        yield futures
