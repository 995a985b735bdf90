// The whole confusion matrix of many classes, as a picture.

const MOST_MAP_CELLS = 125;

// A cell stands for `group` classes each way. Mistakes are shaded against the worst cell.
function matrixMap(report, scores, focusOn) {
  const group = Math.ceil(report.classes.length / MOST_MAP_CELLS);
  const side = Math.ceil(report.classes.length / group);
  const groupOf = (index) => Math.floor(index / group);
  const support = new Float64Array(side);
  const correct = new Float64Array(side);
  const wrong = new Float64Array(side * side);
  const worst = new Map();
  for (const entry of scores.classes) {
    support[groupOf(entry.index)] += entry.support;
    correct[groupOf(entry.index)] += entry.correct;
  }
  for (const error of scores.errors) {
    if (error.predicted === NO_ANSWER) continue;
    const cell = groupOf(error.actual) * side + groupOf(error.predicted);
    wrong[cell] += error.count;
    if (!worst.has(cell)) worst.set(cell, error);
  }

  // Two pixels a cell, so that the diagonal's cells can show both what is right and what is wrong.
  const canvas = html("canvas", { width: 2 * side, height: 2 * side, role: "img",
    "aria-label": "The confusion matrix of all classes" });
  const paint = () => {
    const pen = canvas.getContext("2d");
    const colour = (name) => getComputedStyle(document.body).getPropertyValue(name);
    const most = wrong.reduce((a, b) => Math.max(a, b));
    pen.clearRect(0, 0, 2 * side, 2 * side);
    pen.fillStyle = colour("--wrong");
    for (const cell of worst.keys()) {
      pen.globalAlpha = strength(wrong[cell] / most);
      pen.fillRect(2 * (cell % side), 2 * Math.floor(cell / side), 2, 2);
    }
    pen.fillStyle = colour("--right");
    correct.forEach((count, row) => {
      if (count === 0) return;
      pen.globalAlpha = strength(count / support[row]);
      const squares = wrong[row * side + row] > 0 ? [[0, 1], [1, 1]] : [[0, 2]];
      for (const [offset, size] of squares) {
        pen.clearRect(2 * row + offset, 2 * row + offset, size, size);
        pen.fillRect(2 * row + offset, 2 * row + offset, size, size);
      }
    });
  };
  paint();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);

  const cellAt = (event) => {
    const box = canvas.getBoundingClientRect();
    const index = (share) => Math.max(0, Math.min(side - 1, Math.floor(share * side)));
    const row = index((event.clientY - box.top) / box.height);
    const cell = row * side + index((event.clientX - box.left) / box.width);
    return { row, count: wrong[cell], error: worst.get(cell) };
  };
  const help = "All classes in order: true down, predicted across" +
    (group > 1 ? `, ${formatCount(group)} to a cell.` : ".") + " Click to look closer.";
  const readout = html("p", { class: "note readout" }, help);
  const describe = ({ count, error }) => {
    if (!error) return [help];
    const part = error.count < count ? `, ${formatCount(error.count)} of them` : "";
    return [`${counted(count, "mistake", "mistakes")}${part}: `, pairElement(report, error)];
  };
  fill(canvas, {
    pointermove: (event) => readout.replaceChildren(...describe(cellAt(event))),
    pointerleave: () => readout.replaceChildren(help),
    click: (event) => {
      const { row, error } = cellAt(event);
      focusOn(error?.actual ?? row * group);
    },
  }, []);
  return html("div", { class: "map" }, canvas, readout);
}

function pairElement(report, { actual, predicted }) {
  return html("span", { class: "pair" },
    nameElement(className(report, actual)), "→", nameElement(className(report, predicted)));
}
