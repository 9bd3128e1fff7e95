// Draws each figure as it nears the screen, so that a page of many charts opens as fast as a page of one.
const texts = new Map(); // Of each figure that is not folded away, since printing cannot wait for one to be unpacked.
const drawings = new Map();
const night = matchMedia("screen and (prefers-color-scheme: dark)");
const isTouch = matchMedia("(pointer: coarse)").matches;

// The text that packing.py compressed.
function unpacked(element) {
  const bytes = Uint8Array.from(atob(element.dataset.packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function paint(box, isDark) {
  const themed = (text) => Object.entries(DARK).reduce((done, [light, dark]) => done.replaceAll(light, dark), text);
  const recolour = (part, isColour) => {
    if (typeof part === "string") return isColour ? themed(part) : part;
    for (const key of part && typeof part === "object" ? Object.keys(part) : []) {
      if (key !== "x" && key !== "y") part[key] = recolour(part[key], isColour || /color|shadow/.test(key));
    }
    return part;
  };
  const figure = JSON.parse(texts.get(box));
  const { data, layout } = isDark ? recolour(figure, false) : figure;
  // A finger that drags across a chart means to scroll the page.
  if (isTouch) layout.dragmode = false;
  const config = {
    responsive: true,
    displayModeBar: isTouch ? false : "hover",
    showAxisDragHandles: !isTouch,
    doubleClick: isTouch ? false : "autosize", // Plotly would count a tap twice, as a touch and as a click.
    showTips: false,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "toImage"]],
  };
  const plot = box.firstElementChild ?? box.appendChild(document.createElement("div"));
  return Plotly.newPlot(plot, data, layout, config).then(() => {
    document.dispatchEvent(new CustomEvent("drawn", { detail: plot }));
    return plot;
  });
}

async function load(box) {
  if (!texts.has(box)) texts.set(box, await unpacked(box));
}

function draw(box) {
  if (!drawings.has(box)) drawings.set(box, load(box).then(() => paint(box, night.matches)));
  return drawings.get(box);
}

function repaint(boxes, isDark) {
  for (const box of [...boxes].filter((box) => texts.has(box))) drawings.set(box, paint(box, isDark));
}

const nearing = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
  { rootMargin: "400px" },
);
const unfolded = () => document.querySelectorAll(".figure:not(details:not([open]) *, [hidden] *)");
document.querySelectorAll(".figure").forEach((box) => nearing.observe(box));
unfolded().forEach(load);
night.addEventListener("change", () => repaint(drawings.keys(), night.matches));
addEventListener("beforeprint", () => repaint(unfolded(), false));
addEventListener("afterprint", () => repaint(drawings.keys(), night.matches));
