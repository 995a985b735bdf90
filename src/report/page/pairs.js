// The list of the most confused pairs of classes.

function pairsCard(report, scores, focusOn) {
  const title = "Most confused pairs";
  if (scores.errors.length === 0) return card("pairs", title, note("Every image is right."));
  // About as tall as the card beside it: the matrix, or a page of classes.
  const pairs = scores.errors.slice(0, focusOn === null ? 12 : 25);
  const headings = ["True class", "Predicted class", "Images", "Of class"];
  return card("pairs", title, html("table", { class: "list" },
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading)))),
    html("tbody", {}, pairs.map(({ actual, predicted, count }) => {
      return html("tr", {},
        html("td", {}, classLink(report, actual, focusOn)),
        html("td", {}, classLink(report, predicted, focusOn)),
        html("td", {}, formatCount(count)),
        html("td", {}, formatShare(count / scores.classes[actual].support)));
    }))));
}
