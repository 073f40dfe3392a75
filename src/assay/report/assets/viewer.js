// One run, or two side by side.

const hasMarks = data.attachments.some((file) => file.kind === "marks");
const TABS = {
  ...(hasMarks ? { Evidence: ["marks", "answer"] } : { Diff: ["patch"], Tests: ["test_log"] }),
  Transcript: ["transcript", "dialogue"],
  Logs: ["note", "stdout", "stderr", "corpus_requests"],
};
const PLAIN = ["patch", "note", "marks", "answer", "corpus_requests"];
let [tab] = Object.keys(TABS);
let viewed = null;

function readRun(fields) {
  const [repeat, attempt, counted, outcome, cause, verdict, score, scoreB, cost, seconds, tools, files, part] = fields;
  const attachments = files.map((number) => data.attachments[number]);
  return { repeat, attempt, counted, outcome, cause, verdict, score, scoreB, cost, seconds, tools, attachments, part };
}

function openViewer(sheet, task, cell) {
  viewed = { sheet, task, panes: [] };
  viewed.panes.push(makePane(cell));
  const name = sheet.tasks[task];
  byId("viewer-task").textContent = name;
  byId("viewer-labels").textContent = [sheet.name, labels.get(name)].filter(Boolean).join(" · ");
  const others = sheet.cells.map(
    (each, place) => new Option(`${each}  ${squareAt(sheet, task, place).mark}`, place),
  );
  byId("compare").replaceChildren(new Option("no other run", ""), ...others);
  showPanes();
  byId("viewer").showModal();
  byId("viewer").scrollTop = 0;
}

/** Starts on the first attempt that counts; beside another run, on the same repeat. */
function makePane(cell, repeat) {
  const runs = squareAt(viewed.sheet, viewed.task, cell).runs.map(readRun);
  const counted = runs.filter((run) => run.counted);
  const run = counted.find((each) => each.repeat === repeat) ?? counted[0] ?? runs.at(-1);
  return { cell, runs, run };
}

function showPanes() {
  for (const button of byId("tabs").children) button.ariaPressed = button.textContent === tab;
  byId("panes").replaceChildren(...viewed.panes.map(drawPane));
}

function drawPane(pane) {
  const heading = element("h3", {}, viewed.sheet.cells[pane.cell]);
  if (!pane.run) return element("article", {}, heading, nothing("This cell did not run this task."));
  const options = pane.runs.map((run, place) => new Option(nameRun(run), place, false, run === pane.run));
  const chooser = element("select", { ariaLabel: "Run", disabled: options.length < 2 }, ...options);
  const article = element("article", {}, element("div", { className: "bar" }, heading, chooser));
  const fill = () => {
    while (article.children.length > 1) article.lastChild.remove();
    article.append(drawFacts(pane.run), element("div", {}, ...drawFiles(pane.run)));
  };
  chooser.onchange = () => {
    pane.run = pane.runs[chooser.value];
    fill();
  };
  fill();
  return article;
}

function nameRun(run) {
  const attempt = run.attempt > 1 || !run.counted ? `, attempt ${run.attempt}` : "";
  const result = run.verdict ?? run.score ?? run.outcome ?? "ungraded";
  return `Repeat ${run.repeat}${run.part && `, ${run.part}`}${attempt}: ${result}${run.counted ? "" : " (not counted)"}`;
}

function drawFacts(run) {
  const facts = [
    ["Verdict", run.verdict ?? (run.score === null && !run.part ? "ungraded" : null)],
    ["Score", run.score],
    ["After synthesis", run.scoreB],
    ["Outcome", run.outcome ?? "unreported"],
    ["Cause", run.cause],
    ["Cost", run.cost ?? "unknown"],
    ["Time", run.seconds === null ? "unknown" : `${run.seconds} s`],
    ["Tool calls", run.tools ?? "unknown"],
  ];
  const draw = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl", {}, ...facts.filter(([, value]) => value !== null).map(draw));
}

function drawFiles(run) {
  const files = run.attachments.filter((file) => TABS[tab].includes(file.kind));
  if (files.length) return files.flatMap(drawFile);
  if (hasMarks && !run.part) return [nothing("Choose a packet or a synthesis above.")];
  return [nothing(`The record has no ${tab.toLowerCase()} for this run.`)];
}

function drawFile({ kind, sha256, content, cut, withheld }) {
  if (withheld) return [nothing(`The author has withheld this ${kind}. Its SHA-256 is ${sha256}.`)];
  const blob = element("code", {}, `${data.blobs}/${sha256.slice(0, 2)}/${sha256}`);
  const packing = PLAIN.includes(kind) ? "" : " (gzip)";
  const where = (words) => element("p", { className: "note" }, words, blob, packing);
  if (content === undefined) return [nothing("This page had no room for it."), where("It is in ")];
  const title = tab === "Logs" ? [element("h4", {}, kind)] : [];
  const body = drawContent(kind, content);
  if (cut) return [...title, where("Cut to fit this page. The whole of it is in "), ...body];
  return [...title, ...body, where("From ")];
}

function drawContent(kind, content) {
  if (kind === "marks") {
    return [...drawOutput("Output A: the worker's evidence", content.a), ...drawOutput("Output B: its synthesis", content.b)];
  }
  if (!content.length) return [nothing(kind === "patch" ? "The agent changed nothing." : "It is empty.")];
  if (kind === "patch") return [element("pre", { className: "diff" }, ...content.split(/(?<=\n)/).map(drawLine))];
  if (typeof content === "string") return [element("pre", {}, content)];
  return content.map(({ role, text }) =>
    element(
      "details",
      { open: !["system", "developer"].includes(role), className: role === "assistant" ? "turn model" : "turn" },
      element("summary", {}, role),
      element("pre", {}, text),
    ),
  );
}

function drawOutput(title, output) {
  if (!output) return [];
  const counts = `${output.true_positives} found, ${output.false_positives} wrong, ${output.false_negatives} missed`;
  const score = output.f1 === null ? "Missing." : `F1 ${output.f1.toFixed(3)}: ${counts}.`;
  const zero = output.zero_cause ? ` Zero by ${output.zero_cause}.` : "";
  const excluded = output.excluded.map(({ part, outcome }) => ` Excluded: ${part} (${outcome ?? "not run"}).`);
  const summary = element("p", { className: "note" }, score, zero, ...excluded);
  return [element("h4", {}, title), summary, ...output.records.map(drawMark)];
}

/** The excerpt in its document; or, if it is not there, as the agent wrote it. */
function drawMark({ entity, document: source, excerpt, reason, criterion, context }) {
  const className = { credited: "added", duplicate: "" }[reason] ?? "removed";
  const claim = [entity, criterion, source].filter(Boolean).join(" · ");
  const [before, quoted, after] = context ?? [];
  const text = context ? [before, element("mark", {}, quoted), after] : [element("i", {}, excerpt)];
  return element(
    "div",
    { className: "citation" },
    element("p", {}, element("b", { className }, reason), " ", claim),
    element("blockquote", {}, ...text),
  );
}

function drawLine(line) {
  const header = /^(diff |index |--- |\+\+\+ |@@)/.test(line);
  const className = header ? "hunk" : ({ "+": "added", "-": "removed" }[line[0]] ?? "");
  return element("span", { className }, line);
}

function nothing(words) {
  return element("p", { className: "nothing" }, words);
}

for (const name of Object.keys(TABS)) {
  const onclick = () => {
    tab = name;
    showPanes();
  };
  byId("tabs").append(element("button", { type: "button", onclick }, name));
}
byId("compare").onchange = ({ target }) => {
  const [first] = viewed.panes;
  viewed.panes = target.value ? [first, makePane(Number(target.value), first.run?.repeat)] : [first];
  showPanes();
};
byId("close").onclick = () => byId("viewer").close();
