// Keeps the page up to date without disturbing what is being typed, read or zoomed into.
const REFRESH_MS = 15000;
const FOCUSABLE = "a, button";
let shownAt = new Date();

function isZoomed(part) {
  return [...part.querySelectorAll(".js-plotly-plot")].some((plot) => !plot.layout.xaxis.autorange);
}

// What tells a control from the others, wherever it has moved. A button must never pass its focus to another event's.
const identity = (control) => control.form?.outerHTML ?? control.outerHTML;

function replace(part, fresh) {
  const focused = part.contains(document.activeElement) && identity(document.activeElement);
  for (const box of part.querySelectorAll(".figure")) {
    if (box.firstElementChild) Plotly.purge(box.firstElementChild);
    nearing.unobserve(box);
    drawings.delete(box);
    texts.delete(box);
  }
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".figure").forEach((box) => (window.Plotly ? draw(box) : location.reload()));
  [...part.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const banner = document.getElementById("unreachable");
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS) });
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    document.title = fresh.title;
    replace(document.querySelector("header"), fresh.querySelector("header"));
    for (const part of document.querySelectorAll("[data-live]")) {
      const isSelected = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
      if (!isSelected && !isZoomed(part) && fresh.getElementById(part.id)) replace(part, fresh.getElementById(part.id));
    }
    [banner.hidden, shownAt] = [true, new Date()];
  } catch {
    [banner.hidden, banner.querySelector("time").textContent] = [false, shownAt.toLocaleTimeString()];
  }
}

if (!document.getElementById("refusal")) {
  const address = new URL(location);
  address.searchParams.delete("said");
  history.replaceState(null, "", address);
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

// The token is asked for once in each tab.
document.addEventListener("formdata", ({ target: form, formData }) => {
  if (form.method !== "post") return;
  if (formData.has("token")) sessionStorage.token = formData.get("token");
  else if (sessionStorage.token) formData.set("token", sessionStorage.token);
});
