// The scores of each class. Only one page of rows is in the document, however many there are.

const PAGE_ROWS = 20;
const SCORES = { precision: "Precision", recall: "Recall", f1: "F1" };
const COLUMNS = { index: "Class", ...SCORES, support: "Support" };

// Undefined scores come last in both directions.
function sortedClasses(classes, { column, descending }) {
  const sign = descending ? -1 : 1;
  return [...classes].sort((a, b) => {
    return (a[column] === null) - (b[column] === null) || sign * (a[column] - b[column]);
  });
}

function scoreCell(value, reason) {
  const title = value === null && `Undefined: ${reason}`;
  return html("td", { title }, html("span", { class: "score" },
    formatShare(value), value !== null && shareBar(value)));
}

function classRow(report, entry, focusOn) {
  return html("tr", {},
    html("td", {}, classLink(report, entry.index, focusOn)),
    scoreCell(entry.precision, "the class was never predicted"),
    scoreCell(entry.recall, "the class has no validation image"),
    scoreCell(entry.f1, "the class has no validation image and was never predicted"),
    html("td", {}, formatCount(entry.support)));
}

function macroRow(scores) {
  return html("tr", {},
    html("td", {}, "Macro average"),
    Object.keys(SCORES).map((score) => scoreCell(scores.macro[score].value, "no class has one")),
    html("td", {}, formatCount(scores.images)));
}

function undefinedScoresNote({ classes, macro }) {
  const { precision, recall, f1 } = macro;
  if (Math.min(precision.classes, recall.classes) === classes.length) return null;
  return note(`${UNDEFINED} is undefined: the class was never predicted, or has no image. ` +
    `The averages leave these out: of ${formatCount(classes.length)} classes, precision covers ` +
    `${formatCount(precision.classes)}, recall ${formatCount(recall.classes)} and F1 ` +
    `${formatCount(f1.classes)}.`);
}

function classesCard(report, scores, view, focusOn) {
  const paged = scores.classes.length > PAGE_ROWS;
  view.table ??= { column: paged ? "f1" : "index", descending: false, filter: "", page: 0 };
  const state = view.table;
  const change = (changes) => {
    Object.assign(state, { page: 0 }, changes);
    show();
  };

  const headings = Object.entries(COLUMNS).map(([column, label]) => {
    const click = () => {
      change({ column, descending: state.column === column && !state.descending });
    };
    return html("th", {}, html("button", { id: `sort-${column}`, class: "link", click }, label));
  });
  const rows = html("tbody");
  const range = html("span", { class: "note" });
  const turn = (id, label, by) => {
    return html("button", { id, click: () => change({ page: state.page + by }) }, label);
  };
  const previous = turn("previous", "Previous", -1);
  const next = turn("next", "Next", 1);
  const filter = html("input", {
    id: "filter", type: "search", placeholder: "Find a class", "aria-label": "Find a class",
    value: state.filter, input: () => change({ filter: filter.value }),
  });

  function show() {
    const wanted = paged ? state.filter.trim().toLowerCase() : "";
    const found = scores.classes.filter(({ name }) => name.toLowerCase().includes(wanted));
    const first = state.page * PAGE_ROWS;
    const page = sortedClasses(found, state).slice(first, first + PAGE_ROWS);
    rows.replaceChildren(...page.map((entry) => classRow(report, entry, focusOn)));
    const [from, to, total] = [first + 1, first + page.length, found.length].map(formatCount);
    range.textContent = found.length === 0 ? "No class matches" : `${from}–${to} of ${total}`;
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= found.length;
    Object.keys(COLUMNS).forEach((column, at) => {
      const order = state.descending ? "descending" : "ascending";
      headings[at].setAttribute("aria-sort", column === state.column ? order : "none");
    });
  }
  show();

  return card("classes", "Scores by class",
    paged && html("div", { class: "tools" }, filter, html("div", {}, range, previous, next)),
    html("table", { class: "list" },
      html("thead", {}, html("tr", {}, headings)), rows, html("tfoot", {}, macroRow(scores))),
    undefinedScoresNote(scores));
}
