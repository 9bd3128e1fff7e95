"""Redraw the pictures of reports in this folder. Needs Chromium: `python docs/picture.py`."""

import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import offbeat
from offbeat.cli import main

WIDTH = 1200
ROWS = np.arange(2016)
TIMES = np.datetime64("2025-03-03", "us") + ROWS * np.timedelta64(5, "m")
DAILY = 1 + 0.3 * np.sin(ROWS * 2 * np.pi / 288)


def demo(path):
    if status := main(["demo", "--report", str(path)]):
        sys.exit(status)


def incident(path):
    """A database slows down in one zone, and its callers follow."""
    random, tables = np.random.default_rng(0), []
    for zone in ("eu", "us"):
        for delay, service in enumerate(("database", "orders", "checkout", "gateway")):
            slow = (zone == "eu") * (1500 + delay <= ROWS) * (1520 + delay > ROWS)
            latency = 20 * (1 + delay) * DAILY * (1 + slow) * random.normal(1, 0.04, ROWS.size)
            tables.append(pl.DataFrame({"time": TIMES, "zone": zone, "service": service, "latency": latency}))
    offbeat.detect(pl.concat(tables), by=["zone", "service"], budget="1/10years").report(path)


PICTURES = {"report": (demo, "#series-1"), "incident": (incident, "#incidents")}
"""What writes each picture's page, and which part of that it shows."""

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.set_viewport_size({"width": WIDTH, "height": 2000})
    for name in sys.argv[1:] or PICTURES:
        write, part = PICTURES[name]
        write(report := Path(folder, f"{name}.html"))
        page.goto(report.as_uri())
        page.evaluate("document.querySelector('.incident')?.setAttribute('open', '')")
        page.wait_for_selector(f"{part} .legend")
        picture = Image.open(io.BytesIO(page.locator(part).screenshot()))
        picture.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(f"{name}.png"), optimize=True)
