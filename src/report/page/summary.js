// The top of the page: status, main figures and facts.

function pageHeader(report) {
  const done = report.training.at(-1)?.step ?? 0;
  // A killed run leaves a page that says "running"; the file's time gives that away.
  const written = new Date(document.lastModified).toLocaleString();
  const steps = report.plannedSteps > 0 ?
    `Step ${formatCount(done)} of ${formatCount(report.plannedSteps)} · ` : "";
  return html("header", {},
    html("h1", {}, nameElement(report.title)),
    html("p", { id: "status", class: report.running && "running" }, report.status),
    note(`${steps}Written ${written}`),
    report.running && report.plannedSteps > 0 && shareBar(done / report.plannedSteps));
}

function median(values) {
  const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function scoredPart(report) {
  return report.scoredOnTest ? "test" : "validation";
}

function mainFigures(report, scores) {
  const tiles = [];
  const add = (label, value, detail) => tiles.push(html("div", { class: "card" },
    html("span", {}, label), html("strong", {}, value), html("small", {}, detail)));
  const best = report.validation.find(({ step }) => step === report.bestStep);
  if (report.labelScores !== null) {
    const detail = report.isEvaluation ? "over the labels" :
      `${scoredPart(report)} at ${formatStep(report, report.bestStep)}`;
    add("mAP", report.labelScores.map.toFixed(3), detail);
    add("Micro F1", report.labelScores.microF1.toFixed(3), "at the stored thresholds");
  } else if ((best || report.isEvaluation) && !report.multiLabel) {
    const detail = best ? `${scoredPart(report)} at ${formatStep(report, best.step)}` : "accuracy";
    // A resumed run scores the model anew, so the matrix can be later than the curve.
    const correct = scores.classes.reduce((sum, entry) => sum + entry.correct, 0);
    const top1 = scores.images > 0 ? correct / scores.images : Number(best.top1);
    const format = scores.images < 2000 ? formatShare : formatAccuracy;
    add(report.scoredOnTest || !best ? "Top-1" : "Best top-1", format(top1), detail);
  }
  if (scores.images > 0) {
    add("Macro F1", formatShare(scores.macro.f1.value), counted(scores.images, "image", "images"));
  }
  const last = report.training.at(-1);
  if (last) {
    const detail = `latest, at step ${formatCount(last.step)}`;
    add("Training loss", formatNumber(Number(last.loss)), detail);
    const speed = median(report.training.map((point) => Number(point.speed)));
    add("Images a second", formatNumber(speed), "median");
  }
  return tiles.length > 0 && html("div", { id: "figures" }, tiles);
}

function factList(id, facts) {
  return facts.length > 0 && html("dl", { id, class: "card" },
    facts.map(({ name, value }) => {
      return html("div", {}, html("dt", {}, name), html("dd", {}, html("bdi", {}, value)));
    }));
}
