// The task by cell grid: filtered, and a page at a time so that it stays quick.

const MOST_SQUARES = 3000;
const MOST_TASKS = 25;
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Home: [0, -Infinity], End: [0, Infinity] };
const grid = byId("grid");
let page = 0;

/** The places of the names that hold any of the words typed in a filter. */
function matching(names, filter) {
  const words = byId(filter).value.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
  const holds = (name) => !words.length || words.some((word) => name.toLowerCase().includes(word));
  return [...names.keys()].filter((place) => holds(names[place]));
}

/** How far the cells' scores lie from their mean. Exactly zero where all agree. */
function dispute(sheet, task, cells) {
  const scores = cells.map((cell) => squareAt(sheet, task, cell).mean).filter((mean) => mean !== null);
  if (new Set(scores).size < 2) return 0;
  const mean = scores.reduce((sum, score) => sum + score) / scores.length;
  return scores.reduce((sum, score) => sum + (score - mean) ** 2, 0) / scores.length;
}

function chooseTasks(sheet, cells) {
  const described = sheet.tasks.map((task) => `${task} ${labels.get(task) ?? ""}`);
  const disputes = sheet.tasks.map((_, task) => dispute(sheet, task, cells));
  const tasks = matching(described, "task-filter").filter((task) => disputes[task] || !byId("disagree").checked);
  return byId("order").selectedIndex ? tasks.sort((a, b) => disputes[b] - disputes[a]) : tasks;
}

function drawGrid() {
  const sheet = data.sheets[byId("sheet").value];
  const cells = matching(sheet.cells, "cell-filter");
  const tasks = cells.length ? chooseTasks(sheet, cells) : [];
  const size = Math.min(MOST_TASKS, Math.ceil(MOST_SQUARES / cells.length));
  const start = page * size;
  const shown = tasks.slice(start, start + size);
  const header = (name, scope) => element("th", { scope, title: name }, element("span", {}, name));
  const row = (task) =>
    element("tr", {}, header(sheet.tasks[task], "row"), ...cells.map((cell) => drawSquare(sheet, task, cell)));
  const top = element("tr", {}, element("td", {}), ...cells.map((cell) => header(sheet.cells[cell], "col")));
  grid.className = cells.length > 6 ? "many" : "";
  grid.replaceChildren(element("thead", {}, top), element("tbody", {}, ...shown.map(row)));
  grid.querySelector("button")?.setAttribute("tabindex", 0);
  byId("shown").textContent = tasks.length
    ? `Tasks ${start + 1} to ${start + shown.length} of ${tasks.length}; ${cells.length} of ${sheet.cells.length} cells, highest rate first.`
    : "Nothing matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + size >= tasks.length;
  byId("previous").hidden = byId("next").hidden = tasks.length <= size;
}

function drawSquare(sheet, task, cell) {
  const { mark, mean, runs } = squareAt(sheet, task, cell);
  const result = mean !== null ? `score ${mean}` : runs.length ? "no score" : "not run";
  const title = `${sheet.cells[cell]} on ${sheet.tasks[task]}: ${result}`;
  const className = mean === null ? "none" : `s${Math.round(mean * 4)}`;
  const onclick = () => openViewer(sheet, task, cell);
  const properties = { type: "button", tabIndex: -1, title, ariaLabel: title, className, onclick };
  return element("td", {}, element("button", properties, mark));
}

// The grid is one stop for Tab, and remembers its square.
grid.addEventListener("focusin", ({ target }) => {
  grid.querySelector("[tabindex='0']").tabIndex = -1;
  target.tabIndex = 0;
});
grid.onkeydown = (event) => {
  if (!MOVES[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, across] = MOVES[event.key];
  const here = event.target.closest("td");
  const within = (place, items) => items[Math.max(1, Math.min(items.length - 1, place))];
  const row = within(here.parentElement.rowIndex + down, grid.rows);
  within(here.cellIndex + across, row.cells).firstChild.focus();
};

function turnTo(number) {
  page = number;
  drawGrid();
}

byId("controls").oninput = () => turnTo(0);
byId("previous").onclick = () => turnTo(page - 1);
byId("next").onclick = () => turnTo(page + 1);
byId("sheet").append(...data.sheets.map((sheet, place) => new Option(sheet.name, place)));
// A first page of the easiest tasks would be all passes.
byId("order").selectedIndex = data.sheets[0].tasks.length > MOST_TASKS ? 1 : 0;
drawGrid();
