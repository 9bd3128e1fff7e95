"""Opening a page in the system's Chromium, to check that it works offline and without errors, and can be read."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
"""On a busy machine Plotly takes longer to draw than Playwright waits by default. No test here is about speed."""
expect.set_options(timeout=PATIENCE_MS)

PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
DARK = {"color_scheme": "dark"}

_TEXTS = """
const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
const texts = [];
while (walker.nextNode()) {
  const node = walker.currentNode, range = document.createRange();
  range.selectNode(node);
  if (node.data.trim() && node.parentElement.checkVisibility()) {
    texts.push({ text: node.data.trim(), element: node.parentElement, box: range.getBoundingClientRect() });
  }
}
"""
_FAINT = """
const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const luminance = (layers) => {
  for (const colour of ["white", ...layers]) (pen.fillStyle = colour), pen.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => c / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = (each) => (each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : []);
return texts.filter(({ element }) => {
  const style = getComputedStyle(element), layers = behind(element);
  const ratio = luminance([...layers, element instanceof SVGElement ? style.fill : style.color]) / luminance(layers);
  return Math.max(ratio, 1 / ratio) < 4.5;
}).map(({ text }) => text);
"""
_OFF_SCREEN = """
const isCut = (each) => each && ((getComputedStyle(each).overflow !== "visible" && each instanceof HTMLElement
  && (each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1))
  || isCut(each.parentElement));
const edge = (element) => element.closest(".figure")?.getBoundingClientRect() ?? { left: 0, right: width };
return texts.filter(({ element, box }) => box.left < edge(element).left - 1
  || box.right > Math.min(edge(element).right, width) + 1 || isCut(element)).map(({ text }) => text);
"""


@contextmanager
def chromium():
    """A browser. Skips the test if there is none."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on the PATH: install it to test the reports.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser


@contextmanager
def opened_in(browser, path, **settings):
    """The page at a path, or at the address of a test's own server.

    On leaving, fails if it asked for anything from elsewhere, logged an error or opened a dialog.
    """
    is_served = str(path).startswith("http://")
    address = path if is_served else Path(path).resolve().as_uri()
    own = (urljoin(address, "/") if is_served else address, "data:", "blob:")
    faults = []
    usual = {"viewport": {"width": 1280, "height": 900}, "offline": not is_served}
    with browser.new_context(**usual | settings) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(address)
        yield page
    assert not faults, faults


@contextmanager
def opened(path, **settings):
    """As `opened_in`, in a browser of its own."""
    with chromium() as browser, opened_in(browser, path, **settings) as page:
        yield page


def draw_all(page):
    """Draw every chart that is not folded away, without scrolling to it."""
    page.evaluate("async () => { if (window.Plotly) await Promise.all([...unfolded()].map(draw)); }")


def faint_texts(page):
    """The texts, in charts too, whose contrast with what lies behind them is under 4.5."""
    return page.evaluate(f"() => {{ {_TEXTS} {_FAINT} }}")


def off_screen(page):
    """The texts that reach past the side of the screen or of their chart, or that lie in a box which scrolls."""
    return page.evaluate(f"width => {{ {_TEXTS} {_OFF_SCREEN} }}", page.viewport_size["width"])
