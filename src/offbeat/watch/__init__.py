"""The service behind `offbeat watch`: rows in; a durable event log, metrics and alerts out.

    stdin, polling  ->  engine (group > shard > Monitor; log; store)  ->  alerts, webhook, metrics, page

Only `config`, `client` and the modules that import them need the extra `watch`.
"""

from offbeat._core import lazy


def require_extra() -> None:
    """Call before importing anything that reads a config file or speaks to a server."""
    lazy.require("watch", "httpx", "pydantic", purpose="use Prometheus or a config file")
