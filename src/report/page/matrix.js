// The confusion matrix. With many classes it is a map of them all, beside a table of a few.

const MOST_TABLE_CLASSES = 20;
const CHOSEN_CLASSES = 12;
const MOST_MAP_CELLS = 125;
const MOST_PAIRS = 12;

// The root keeps rare mistakes visible beside a strong diagonal.
function strength(share) {
  return 0.08 + 0.92 * Math.sqrt(share);
}

// `focus` and the classes it is most confused with, or without it those of the most confused pairs.
function chooseClasses(scores, focus) {
  const chosen = new Set(focus === null ? [] : [focus]);
  for (const { actual, predicted } of scores.errors) {
    if (focus !== null && actual !== focus && predicted !== focus) continue;
    const added = [actual, predicted].filter((index) => index !== NO_ANSWER && !chosen.has(index));
    if (chosen.size + added.length > CHOSEN_CLASSES) break;
    added.forEach((index) => chosen.add(index));
  }
  if (chosen.size > 0) return [...chosen];
  return scores.classes.filter(({ support }) => support > 0)
    .slice(0, CHOSEN_CLASSES).map(({ index }) => index);
}

function matrixCell(count, row, columnName, correct) {
  if (count === 0) return html("td");
  const share = count / row.support;
  const title = `${row.name} → ${columnName}: ${formatCount(count)} of ` +
    `${formatCount(row.support)} (${formatShare(share)})`;
  const kind = `${correct ? "right" : "wrong"}${strength(share) > 0.8 ? " strong" : ""}`;
  const cell = html("td", { class: kind, title }, formatCount(count));
  cell.style.setProperty("--strength", strength(share));
  return cell;
}

// Each row adds up to its class's support: the last columns hold what the others leave out.
function matrixTable(report, scores, shown) {
  const columns = shown.map((index) => report.classes[index]);
  const position = new Map(shown.map((index, at) => [index, at]));
  const others = shown.length < report.classes.length ? columns.push("(all others)") - 1 : null;
  const unanswered = scores.unanswered > 0 ? columns.push(className(report, NO_ANSWER)) - 1 : null;
  const counts = shown.map(() => columns.map(() => 0));
  for (const [actual, predicted, count] of report.confusion) {
    if (!position.has(actual)) continue;
    const column = predicted === NO_ANSWER ? unanswered : (position.get(predicted) ?? others);
    counts[position.get(actual)][column] += count;
  }
  const size = columns.length <= 5 ? "few" : columns.length <= 14 ? "some" : "many";
  const upright = columns.every((name) => name.length <= (size === "few" ? 8 : 3));
  return html("table", { class: `matrix ${size}${upright ? "" : " turned"}` },
    html("thead", {},
      html("tr", {}, html("td"),
        html("th", { class: "axis", colspan: columns.length }, "Predicted class")),
      html("tr", {}, html("th", { class: "axis corner" }, "True class"),
        columns.map((name) => html("th", { scope: "col" }, nameElement(name))))),
    html("tbody", {}, shown.map((index, row) => html("tr", {},
      html("th", { scope: "row" }, nameElement(report.classes[index])),
      counts[row].map((count, column) => {
        return matrixCell(count, scores.classes[index], columns[column], row === column);
      })))));
}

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
    (group > 1 ? `, ${formatCount(group)} to a cell.` : ".") + " Point at a cell, or click it.";
  const readout = html("p", { class: "note readout" }, help);
  const describe = ({ count, error }) => {
    if (!error) return [help];
    return [`${counted(count, "mistake", "mistakes")}, ${formatCount(error.count)} of them `,
      pairElement(report, error)];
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

// Returns the card, and `focusOn(index)` unless the table already shows every class.
function matrixCard(report, scores, view) {
  const title = "Confusion matrix";
  const table = html("div", { id: "matrix-table", class: "scrolls" });
  if (report.classes.length <= MOST_TABLE_CLASSES) {
    table.append(matrixTable(report, scores, [...report.classes.keys()]));
    const help = note("Numbers of images, shaded by their share of the row.");
    return { element: card("matrix", title, help, table), focusOn: null };
  }

  const caption = html("p", { class: "note caption" });
  const show = (focus) => {
    view.focus = focus;
    const shown = chooseClasses(scores, focus);
    table.replaceChildren(matrixTable(report, scores, shown));
    if (focus === null) {
      caption.replaceChildren(`${shown.length} of ${formatCount(report.classes.length)} classes` +
        `${scores.errors.length > 0 ? ", the most confused first" : ""}. ` +
        "Click a class in the tables below to see its own.");
    } else {
      caption.replaceChildren(nameElement(report.classes[focus]),
        shown.length > 1 ? "and what it is most confused with." : "is confused with no class.",
        html("button", { click: () => show(null) }, "Show the most confused"));
    }
  };
  const focusOn = (index) => {
    show(index);
    caption.scrollIntoView({ block: "nearest" });
  };
  show(view.focus in report.classes ? view.focus : null);
  const element = card("matrix", title, html("div", { class: "map-and-table" },
    matrixMap(report, scores, focusOn), html("div", {}, caption, table)));
  element.classList.add("wide");
  return { element, focusOn };
}

function classLink(report, index, focusOn) {
  const name = nameElement(className(report, index));
  if (focusOn === null || index === NO_ANSWER) return name;
  return html("button", { class: "link", click: () => focusOn(index) }, name);
}

function pairsCard(report, scores, focusOn) {
  const title = "Most confused pairs";
  if (scores.errors.length === 0) return card("pairs", title, note("Every image is right."));
  const headings = ["True class", "Predicted class", "Images", "Of class"];
  return card("pairs", title, html("table", { class: "list" },
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading)))),
    html("tbody", {}, scores.errors.slice(0, MOST_PAIRS).map(({ actual, predicted, count }) => {
      return html("tr", {},
        html("td", {}, classLink(report, actual, focusOn)),
        html("td", {}, classLink(report, predicted, focusOn)),
        html("td", {}, formatCount(count)),
        html("td", {}, formatShare(count / scores.classes[actual].support)));
    }))));
}
