"""Real Prometheus and Alertmanager servers on loopback, for the live demo and the tests."""

import json
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

PATIENCE_SECONDS = 120
INSTALL = "install Debian's prometheus and prometheus-alertmanager packages, or put the three programs on the PATH"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def alertmanager_program():
    return shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


def are_installed():
    return all((shutil.which("prometheus"), shutil.which("promtool"), alertmanager_program()))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url):
    """The text at an address. Raises OSError unless the status is 200."""
    with _DIRECT.open(url, timeout=30) as response:
        return response.read().decode()


def wait_until(condition, what, seconds=PATIENCE_SECONDS):
    """The first true result of a function. A server that is not answering counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"Waited {seconds} seconds for {what}.")


@contextmanager
def running(command, **settings):
    """A process that ends with the block."""
    with subprocess.Popen([str(word) for word in command], **settings) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def _serving(folder, name, command, config, port):
    (folder / f"{name}.yml").write_text(json.dumps(config))  # JSON is YAML.
    address, log = f"127.0.0.1:{port or free_port()}", folder / f"{name}.log"
    command = [*command, f"--config.file={folder / name}.yml", f"--web.listen-address={address}"]
    with log.open("w") as output, running(command, stdout=output, stderr=output) as process:
        wait_until(lambda: process.poll() is not None or get(f"http://{address}/-/ready"), name)
        if process.poll() is not None:
            raise RuntimeError(f"{name} did not start:\n{log.read_text()}")
        yield f"http://{address}"


def prometheus(folder: Path, history, config=None, port=None):
    """A context that yields its URL. `history` maps series such as 'a{b="c"}' to pairs of Unix time and value."""
    lines = [f"{series} {value} {when:.3f}\n" for series, points in history.items() for when, value in points]
    (folder / "history.txt").write_text("".join([*lines, "# EOF\n"]))
    load = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    subprocess.run([*load, folder / "history.txt", folder / "tsdb"], check=True, capture_output=True)
    command = ["prometheus", f"--storage.tsdb.path={folder / 'tsdb'}", "--rules.alert.resend-delay=1s"]
    return _serving(folder, "prometheus", command, config or {}, port)


def alertmanager(folder: Path, notify=None, port=None):
    """A context that yields its URL. It posts a notification for each alert to the URL `notify`."""
    folder.mkdir(exist_ok=True)
    receiver = {"name": "on-call", "webhook_configs": [{"url": notify}] if notify else []}
    route = {"receiver": "on-call", "group_by": ["..."], "group_wait": "1s", "group_interval": "1s"}
    command = [alertmanager_program(), f"--storage.path={folder / 'alerts'}", "--cluster.listen-address="]
    return _serving(folder, "alertmanager", command, {"route": route, "receivers": [receiver]}, port)


@contextmanager
def victoriametrics(folder: Path, history):
    """Yields its URL, once it answers for a `history` such as `prometheus` takes."""
    url = f"http://127.0.0.1:{free_port()}"
    command = [
        "victoria-metrics",
        f"-storageDataPath={folder / 'victoria'}",
        f"-httpListenAddr={url.removeprefix('http://')}",
    ]
    lines = [f"{series} {value} {when * 1000:.0f}\n" for series, points in history.items() for when, value in points]
    with (folder / "victoria.log").open("w") as output, running(command, stdout=output, stderr=output):
        wait_until(lambda: get(f"{url}/health"), "VictoriaMetrics")
        _DIRECT.open(f"{url}/api/v1/import/prometheus", "".join(lines).encode()).close()
        match = urllib.parse.quote(next(iter(history)))
        wait_until(
            lambda: get(f"{url}/internal/force_flush") or get(f"{url}/api/v1/export?match={match}"), "the history"
        )
        yield url
