// The scores of a model that gives an image several labels.

const LABEL_SCORES = { averagePrecision: "Average precision", ...SCORES };

function labelsCard(report) {
  const mostRows = 200;
  let labels = report.labelScores.labels.map((scores, index) => ({ index, ...scores }));
  const hidden = labels.length - mostRows;
  if (labels.length > PAGE_ROWS) {
    labels = sortedClasses(labels, { column: "averagePrecision" }).slice(0, mostRows);
  }
  const headings = ["Label", ...Object.values(LABEL_SCORES), "Support"];
  const element = card("classes", "Scores by label",
    html("table", { class: "list" },
      html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading)))),
      html("tbody", {}, labels.map((entry) => html("tr", {},
        html("td", {}, nameElement(report.classes[entry.index])),
        Object.keys(LABEL_SCORES).map((score) => scoreCell(entry[score], "no image has the label")),
        html("td", {}, formatCount(entry.support)))))),
    hidden > 0 && note(`These are the weakest. "flatout eval --json" has ${hidden} more.`));
  element.classList.add("wide", "labels");
  return element;
}
