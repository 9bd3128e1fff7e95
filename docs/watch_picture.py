"""Redraw docs/watch.png, the console of a watch on generated data: `python docs/watch_picture.py`."""

import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

ROWS, STEP = 3000, 300
START = (int(time.time()) // STEP - ROWS + 1) * STEP


def lines():
    rows, random = np.arange(ROWS), np.random.default_rng(1)
    day = 1 + 0.3 * np.sin(2 * np.pi * rows / 288)
    sizes = {"checkout": 420, "search": 1900, "login": 130, "images": 5200}
    values = {name: size * (day + random.normal(0, 0.015, ROWS)) for name, size in sizes.items()}
    values["checkout"][-40:] *= 0.6
    values["search"][-39:] *= 0.75
    values["login"][-90:-88] *= 1.7
    yield "time,service,requests\n"
    for row in rows:
        yield from (f"{START + STEP * row},{name},{series[row]:.0f}\n" for name, series in values.items())


def main():
    command = [sys.executable, "-m", "offbeat", "watch", "-", "--listen", "0", "--min-change", "10%", "--tz", "UTC"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        url = next(line for line in watch.stderr if line.startswith("Listening")).split()[-1]
        watch.stdin.writelines(lines())
        watch.stdin.flush()
        while f"}} {4 * ROWS}.0" not in urllib.request.urlopen(f"{url}/metrics").read().decode():
            time.sleep(0.1)
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
        ):
            page = browser.new_page(viewport={"width": 1200, "height": 800})
            page.goto(url)
            page.screenshot(path=Path(__file__).with_name("watch.png"), full_page=True)


if __name__ == "__main__":
    main()
