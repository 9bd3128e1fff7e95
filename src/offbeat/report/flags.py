"""Options as the reader would type them on the command line."""

import shlex
from collections.abc import Mapping
from typing import Any


def flags(options: Mapping[str, Any]) -> str:
    """Options that are None or False are left out.

    >>> flags({"budget": "1/5000 points", "by": ["host", "pod"], "joint": True, "online": False, "min_change": 2.5})
    "--budget '1/5000 points' --by host --by pod --joint --min-change 2.5"
    """
    words = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words += [
                    f"--{name.replace('_', '-')}",
                    *([] if value is True else [f"{value:.15g}" if isinstance(value, float) else str(value)]),
                ]
    return shlex.join(words)
