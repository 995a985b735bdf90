// The gallery of the worst mistakes.

function mistakeFigure(report, { path, actual, predicted, probability, image }) {
  const line = (label, value) => html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return html("figure", {},
    image === "" ? html("div", { class: "picture note" }, "Cannot be read") :
      html("img", { class: "picture", src: image, alt: path }),
    html("figcaption", {},
      html("dl", {},
        (!report.multiLabel || actual >= 0) &&
          line(report.multiLabel ? "Missed" : "True", nameElement(className(report, actual))),
        (!report.multiLabel || predicted >= 0) &&
          line(report.multiLabel ? "Added" : "Predicted", nameElement(className(report, predicted))),
        line("Probability", formatShare(Number(probability)))),
      html("div", { class: "path", title: path }, html("bdi", { dir: "ltr" }, path))));
}

function mistakesCard(report) {
  if (report.mistakes.length === 0) return null;
  const element = card("mistakes", "Worst mistakes",
    note("The highest loss first, where wrong labels tend to gather."),
    html("div", { class: "gallery" }, report.mistakes.map((one) => mistakeFigure(report, one))));
  element.classList.add("wide");
  return element;
}
