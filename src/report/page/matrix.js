// The confusion matrix. With many classes it is a map of them all, beside a table of a few.

const MOST_TABLE_CLASSES = 20;
const CHOSEN_CLASSES = 12;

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
  const kind = `${correct ? "right" : "wrong"}${strength(share) > 0.75 ? " strong" : ""}`;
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
