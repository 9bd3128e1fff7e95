// The list of a fleet's series. Those with a chart are in the page; the others are packed, as there may be a million.
const PAGE_LINES = 25;
const [search, found, more, uncharted] = ["search", "found", "more", "uncharted"].map((id) => document.getElementById(id));
const charted = [...document.querySelectorAll("#charted > details")];
const directory = unpacked(uncharted).then(JSON.parse);
const nameOf = (details) => details.querySelector(".name").textContent;

function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

function listed([name, tone, status, detail]) {
  const tag = element("span", "", element("span", `tag ${tone}`, status));
  return element("div", "listed", element("span", "name", name), tag, element("span", "long", detail));
}

// Show the first lines whose names hold every word that was typed. One that equals the text is always among them.
async function list(lines = PAGE_LINES) {
  const others = await directory;
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = (name) => words.every((word) => name.toLowerCase().includes(word));
  const [drawn, undrawn] = [charted.filter((each) => matches(nameOf(each))), others.filter(([name]) => matches(name))];
  const exact = drawn.find((each) => nameOf(each) === search.value);
  const shown = new Set(drawn.slice(0, lines)).add(exact);
  for (const details of charted) details.hidden = !shown.has(details);
  const room = Math.max(lines - drawn.length, 0);
  uncharted.replaceChildren(...undrawn.filter(([name], place) => place < room || name === search.value).map(listed));

  const count = drawn.length + undrawn.length;
  const total = (charted.length + others.length).toLocaleString("en");
  found.textContent = `${search.value ? `${count.toLocaleString("en")} of ` : ""}${total} series`;
  more.hidden = count <= lines;
  more.onclick = () => list(4 * lines);
  const chosen = exact ?? (count === 1 && drawn[0]);
  if (chosen) chosen.open = true;
  return exact;
}

search.addEventListener("input", () => list());
document.addEventListener("click", async ({ target }) => {
  if (target.matches('a[href="#series"]')) {
    search.value = target.textContent;
    (await list())?.scrollIntoView();
  }
});
list();
