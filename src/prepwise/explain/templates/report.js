"use strict";
// The page is complete without this script, which adds the filters and the buttons.
const PAGE_SIZE = 50;
const getElement = (id) => document.getElementById(id);
const columns = Array.from(document.querySelectorAll(".column"), (element) => {
  const labels = Array.from(element.querySelectorAll(".column-name b, .tag, .steps code"), (label) => label.textContent);
  const { steps, rules } = element.dataset;
  const text = [...labels, steps, rules].join(" ").toLowerCase();
  return { element, name: labels[0].toLowerCase(), text, steps: steps.split(" ") };
});
let maxVisible = PAGE_SIZE;
let displayOrder = columns;
let matches = columns;

// An exact name ranks first, then names that contain the query, then matches of a step or a rule.
function getMatchRank({ name }, query) {
  if (name === query) return 0;
  return name.includes(query) ? 1 : 2;
}

function applyFilters() {
  const query = getElement("search").value.trim().toLowerCase();
  const [role, step, flagged] = [getElement("role").value, getElement("step").value, getElement("flagged").checked];
  const ordered = columns.slice().sort((left, right) => getMatchRank(left, query) - getMatchRank(right, query));
  const orderChanged = ordered.some((column, index) => column !== displayOrder[index]);
  if (orderChanged) getElement("no-match").before(...ordered.map(({ element }) => element));
  displayOrder = ordered;
  matches = ordered.filter(
    ({ element, text, steps }) =>
      query.split(/\s+/).every((word) => text.includes(word)) &&
      (!role || element.dataset.role === role) &&
      (!step || steps.includes(step)) &&
      (!flagged || "flagged" in element.dataset),
  );
  const visibleColumns = new Set(matches.slice(0, maxVisible));
  for (const column of columns) column.element.hidden = !visibleColumns.has(column);
  const matchCount = matches.length;
  getElement("count").textContent = `${matchCount.toLocaleString("en")} of ${columns.length.toLocaleString("en")}`;
  getElement("no-match").hidden = matchCount > 0;
  getElement("more").hidden = matchCount <= maxVisible;
  getElement("more").textContent = `Show ${(matchCount - maxVisible).toLocaleString("en")} more`;
  updateOpenButton();
}

const areAllOpen = () => matches.length > 0 && matches.every(({ element }) => element.open);
function updateOpenButton() {
  getElement("open").textContent = areAllOpen() ? "Close all" : "Open all";
}

function onFiltersChanged() {
  maxVisible = PAGE_SIZE;
  applyFilters();
  getElement("filters").scrollIntoView();
}

getElement("filters").addEventListener("input", onFiltersChanged);
getElement("filters").addEventListener("submit", (event) => event.preventDefault());
getElement("clear").addEventListener("click", () => {
  getElement("filters").reset();
  onFiltersChanged();
});
getElement("open").addEventListener("click", () => {
  const open = !areAllOpen();
  for (const { element } of matches) element.open = open;
  updateOpenButton();
});
getElement("columns").addEventListener("toggle", updateOpenButton, true);
// On back navigation, the browser restores the controls' values without an input event.
addEventListener("pageshow", () => setTimeout(applyFilters));
getElement("more").addEventListener("click", () => {
  maxVisible = Infinity;
  applyFilters();
  matches[PAGE_SIZE].element.querySelector("summary").focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== getElement("search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    getElement("search").focus();
  }
});
getElement("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
getElement("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(getElement("source").textContent);
    getElement("copy").textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(getElement("source"));
    getElement("copy").textContent = "Selected: press Ctrl+C";
  }
});
for (const id of ["filters", "theme", "copy"]) getElement(id).hidden = false;
applyFilters();
