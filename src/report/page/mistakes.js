// Galleries: the worst mistakes, and what the features say about the data.

function galleryFigure({ path, image, heat = "", lines }) {
  const line = ([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return html("figure", {},
    image === "" ? html("div", { class: "picture note" }, "Cannot be read") :
      html("img", { class: "picture", src: image, alt: path }),
    heat !== "" && html("img", { class: "heat", src: heat, alt: "Heat map" }),
    html("figcaption", {},
      html("dl", {}, lines.map(line)),
      html("div", { class: "path", title: path }, html("bdi", { dir: "ltr" }, path))));
}

function galleryCard(id, title, text, figures) {
  const element = card(id, title, note(text),
    html("div", { class: "gallery" }, figures.map(galleryFigure)));
  element.classList.add("wide");
  return element;
}

function mistakeLines(report, { actual, predicted, probability }) {
  const named = (label, index) => [label, nameElement(className(report, index))];
  const classes = !report.multiLabel ? [named("True", actual), named("Predicted", predicted)] :
    [actual >= 0 ? named("Missed", actual) : named("Added", predicted)];
  return [...classes, ["Probability", formatShare(Number(probability))]];
}

function mistakesCard(report) {
  if (report.mistakes.length === 0) return null;
  const hasHeat = report.mistakes.some(({ heat }) => heat !== "");
  const answer = report.multiLabel ? "that label" : "the predicted class";
  return galleryCard("mistakes", "Worst mistakes",
    "The highest loss first, where wrong labels tend to gather." +
      (hasHeat ? ` Each heat map glows where the model saw ${answer}.` : ""),
    report.mistakes.map((one) => ({ ...one, lines: mistakeLines(report, one) })));
}

function auditCards(report) {
  return report.audit.map(({ id, title, note: text, figures }) => galleryCard(id, title, text,
    figures.map((figure) => ({
      ...figure, lines: figure.lines.map(([name, value]) => [name, nameElement(value)]),
    }))));
}
