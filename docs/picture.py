"""Redraw the pictures of reports in this folder. Needs Chromium: `python docs/picture.py`."""

import io
import shutil
import sys
import tempfile
from itertools import product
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


def forecast(path):
    """A disk that fills by day."""
    used = 40 + np.cumsum(DAILY**4) / 55 + np.random.default_rng(0).normal(0, 0.1, ROWS.size)
    offbeat.detect({"time": TIMES, "disk": used}, limit=95, horizon="2d", budget="1/10years").report(path)


def given(path):
    """A chiller whose power follows the heat, but for one mild afternoon."""
    random = np.random.default_rng(0)
    heat = 20 * DAILY + np.cumsum(random.normal(0, 0.15, ROWS.size))
    power = 100 + 0.4 * heat**2 + random.normal(0, 4, ROWS.size)
    power[1600:1640] += 80
    table = {"time": TIMES, "power": power, "temperature": heat}
    offbeat.detect(table, value="power", given="temperature", budget="1/10years").report(path)


def peers(path):
    """Six pods share an erratic load, and one falls behind."""
    random = np.random.default_rng(0)
    load = 400 * DAILY * np.exp(np.cumsum(random.normal(0, 0.02, ROWS.size)))
    pods = load * random.normal(1, 0.02, (6, ROWS.size))
    pods[2, 1500:1560] *= 0.7
    table = {"time": TIMES} | {f"pod-{number}": values for number, values in enumerate(pods)}
    offbeat.detect(table, peers=True, budget="1/10years").report(path)


def total(path):
    """One country's app stops taking orders."""
    random, tables = np.random.default_rng(0), []
    for country, device in product(("DE", "FR", "US"), ("android", "ios", "web")):
        orders = random.poisson(200 * DAILY)
        orders[1500:1530] //= 10 if (country, device) == ("DE", "ios") else 1
        tables.append(pl.DataFrame({"time": TIMES, "country": country, "device": device, "orders": orders}))
    offbeat.detect(pl.concat(tables), by=["country", "device"], total=True, budget="1/10years").report(path)


PICTURES = {"report": (demo, "#series-1"), "incident": (incident, "#incidents")}
PICTURES |= {write.__name__: (write, "#series-1") for write in (forecast, given, peers, total)}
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
        if name in ("given", "peers", "total"):
            page.locator(f"{part} .event").first.click()
            page.wait_for_timeout(2000)
        picture = Image.open(io.BytesIO(page.locator(part).screenshot()))
        picture.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(f"{name}.png"), optimize=True)
