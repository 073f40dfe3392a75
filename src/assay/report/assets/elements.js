// What the other scripts share. The page joins all three into one module.

const data = JSON.parse(document.getElementById("data").textContent);
const labels = new Map(data.labels);

const byId = (id) => document.getElementById(id);

/** Strings become text nodes, so nothing from a study is ever parsed as markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function squareAt(sheet, task, cell) {
  const [mark, mean, runs] = data.squares[sheet.squares[task][cell]];
  return { mark, mean, runs };
}
