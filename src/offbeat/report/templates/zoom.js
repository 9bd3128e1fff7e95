// Zooming in time. Plotly leaves the value axes alone, so an event beside a huge spike would stay flat.
const FLATTEST = 6; // The rest of a window may make an axis this many times as tall as the chosen event needs.
const BAND_ROOM = 0.25;
const REACH_PIXELS = isTouch ? 24 : 12;

// The heights of an axis' traces of one sort between two times, in order.
function heights(plot, axis, meta, from, to) {
  const traces = plot.data.filter((trace) => (trace.yaxis ?? "y") === axis && trace.meta === meta);
  const within = (trace) => trace.y.filter((y, row) => y !== null && trace.x[row] >= from && trace.x[row] <= to);
  return Float64Array.from(traces.flatMap(within)).sort();
}

const bulk = (sorted, tail) => [tail, 1 - tail].map((share) => sorted[Math.round(share * (sorted.length - 1))]);

function valueRange(plot, axis, event) {
  const of = (meta, from, to) => heights(plot, axis, meta, from, to);
  const times = plot.layout.xaxis.range;
  let [low, high] = bulk(of("value", ...times), 0);
  if (event) {
    // Where the event has no height of its own, as a gap or another channel has not, only far values are left out.
    const isOwn = (trace) => trace.meta === "events" && trace.yaxis === axis && trace.text.includes(event.label);
    const marked = plot.data.find(isOwn);
    const before = bulk(of("value", event.lead, event.start), 0.15);
    const during = bulk(of("value", event.start, event.end), 0.05);
    const own = [...before, ...during, ...of("value", event.peak, event.peak)].filter(Number.isFinite);
    const core = marked && marked.name !== "gap" ? own : bulk(of("value", ...times), 0.05);
    const [least, most] = [Math.min(...core), Math.max(...core)];
    if (most > least && high - low > FLATTEST * (most - least)) {
      [low, high] = [Math.max(low, least - (most - least)), Math.min(high, most + (most - least))];
    }
    [low, high] = [Math.min(low, event.limit ?? low), Math.max(high, event.limit ?? high)];
  }
  const [lowest = low, highest = high] = bulk(of("band", ...times), 0);
  const room = BAND_ROOM * (high - low);
  [low, high] = [Math.min(low, Math.max(lowest, low - room)), Math.max(high, Math.min(highest, high + room))];
  const margin = (high - low) / 12 || Math.abs(high) / 100 || 1;
  return Number.isFinite(low + high) ? [low - margin, high + margin] : null;
}

function fitValueAxes(plot) {
  const changes = {};
  for (const axis of new Set(plot.data.filter((trace) => trace.meta === "value").map((trace) => trace.yaxis ?? "y"))) {
    const name = axis.replace("y", "yaxis");
    const range = plot.layout.xaxis.autorange ? null : valueRange(plot, axis, plot.chosenEvent);
    changes[`${name}.${range ? "range" : "autorange"}`] = range ?? true;
  }
  plot.chosenEvent = null;
  return Plotly.relayout(plot, changes);
}

// Zoom to the event of a row of the list, or out to the whole series if there is no row.
async function show(series, row) {
  series.querySelector(".chosen")?.classList.remove("chosen");
  row?.classList.add("chosen");
  series.querySelector(".steps output").textContent = row?.dataset.caption ?? "";
  for (const closeUp of series.querySelectorAll(".close-up")) closeUp.hidden = closeUp.dataset.mark !== row?.dataset.mark;
  const box = series.querySelector(".figure");
  const plot = await draw(box);
  const event = (plot.chosenEvent = row && JSON.parse(row.dataset.zoom));
  await Plotly.relayout(plot, event ? { "xaxis.range": event.window } : { "xaxis.autorange": true });
  box.scrollIntoView({ block: "nearest", behavior: "smooth" });
}

// The row of the event whose marker is nearest to a click, if any is within reach.
function rowUnder(series, plot, click) {
  let [reach, label] = [REACH_PIXELS, null];
  for (const trace of plot.data.filter((trace) => trace.meta === "events")) {
    plot.querySelectorAll(`.trace${trace.uid} .point`).forEach((marker, place) => {
      const { x, y, width, height } = marker.getBoundingClientRect();
      const distance = Math.hypot(x + width / 2 - click.clientX, y + height / 2 - click.clientY);
      if (width && distance < reach) [reach, label] = [distance, trace.text[place]];
    });
  }
  return series.querySelector(`tr[data-mark="${label}"]`);
}

document.addEventListener("drawn", ({ detail: plot }) =>
  plot.on("plotly_relayout", (changes) => {
    if (Object.keys(changes).some((key) => key.startsWith("xaxis"))) fitValueAxes(plot);
  }),
);

document.addEventListener("click", (click) => {
  const near = (selector) => click.target.closest(selector);
  const series = near(".series");
  if (!series || near("a, form")) return;
  if (near(".whole")) return show(series, null);
  const rows = [...series.querySelectorAll("[data-zoom]")];
  const step = Number(near("[data-step]")?.dataset.step);
  const place = rows.findIndex((row) => row.matches(".chosen"));
  const row = step
    ? rows.at((Math.max(place, step < 0 ? 0 : -1) + step) % rows.length)
    : (near("[data-zoom]") ?? (near(".js-plotly-plot") && rowUnder(series, near(".js-plotly-plot"), click)));
  if (row) show(series, row);
});
