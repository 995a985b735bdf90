// Lays out the page from the data that html_report.cpp wrote into it.

function curvesPart(report, charts) {
  if (charts.length === 0) {
    const text = report.running ? "The curves start with the first steps." : "No step was taken.";
    return html("p", { class: "card empty" }, text);
  }
  return html("div", { id: "curves" }, charts.map(({ element }) => element));
}

function bestModelHeading(report, detail) {
  return html("div", { class: "part" },
    html("h2", {}, report.scoredOnTest ? "The saved model" : "The best model"), note(detail));
}

function labelsPart(report) {
  if (report.labelScores === null) {
    return html("p", { class: "card empty" }, report.running ?
      "The scores by label appear after a validation." :
      "Nothing was validated, so there are no scores by label.");
  }
  return [
    !report.isEvaluation && bestModelHeading(report, `At ${formatStep(report, report.bestStep)}`),
    html("div", { id: "best" }, mistakesCard(report), labelsCard(report)),
  ];
}

function bestModelPart(report, scores, view) {
  if (report.multiLabel) return labelsPart(report);
  if (scores.images === 0) {
    return html("p", { class: "card empty" }, report.running ?
      "The confusion matrix and the scores by class appear after a validation." :
      "Nothing was validated, so there is no confusion matrix and there are no scores by class.");
  }
  const { element: matrix, focusOn } = matrixCard(report, scores, view);
  const classes = classesCard(report, scores, view, focusOn);
  if (focusOn === null) classes.classList.add("wide");
  const when = report.bestStep === null ? "" : `At ${formatStep(report, report.bestStep)}, `;
  const part = scoredPart(report);
  return [
    !report.isEvaluation && bestModelHeading(report,
      `${when}on ${counted(scores.images, `${part} image`, `${part} images`)}`),
    html("div", { id: "best" },
      mistakesCard(report), matrix, pairsCard(report, scores, focusOn), classes),
  ];
}

function main() {
  const report = JSON.parse(document.getElementById("report").textContent);
  const view = savedView();
  const scores = scoreClasses(report);
  const charts = makeCharts(report, view);
  const hasCurves = report.stages.length === 0 && !report.isEvaluation;
  document.title = `${report.title} · ${report.status}`;
  document.body.append(html("main", {},
    pageHeader(report),
    mainFigures(report, scores),
    factList("scores", report.scores),
    factList("facts", report.facts),
    hasCurves ? curvesPart(report, charts) : factList("stages", report.stages),
    bestModelPart(report, scores, view),
    auditCards(report)));
  // The page must have its full height before it is scrolled back.
  if (hasCurves) charts.forEach((chart) => chart.draw());
  keepPlace(view);
  if (report.running) reloadWhenQuiet(view);
}

main();
