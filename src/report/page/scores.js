// What follows from the confusion matrix. A ratio of 0 to 0 is null.

// The predicted class of an image whose output was not finite.
const NO_ANSWER = -1;

function ratio(part, whole) {
  return whole > 0 ? part / whole : null;
}

function className(report, index) {
  return index === NO_ANSWER ? "(not finite)" : report.classes[index];
}

function macroAverage(classes, score) {
  const defined = classes.map((entry) => entry[score]).filter((value) => value !== null);
  const sum = defined.reduce((total, value) => total + value, 0);
  return { value: ratio(sum, defined.length), classes: defined.length };
}

function scoreClasses(report) {
  const classes = report.classes.map((name, index) => {
    return { index, name, correct: 0, support: 0, predicted: 0 };
  });
  const errors = [];
  let images = 0;
  let unanswered = 0;
  for (const [actual, predicted, count] of report.confusion) {
    images += count;
    classes[actual].support += count;
    if (predicted === NO_ANSWER) unanswered += count;
    else classes[predicted].predicted += count;
    if (predicted === actual) classes[actual].correct += count;
    else errors.push({ actual, predicted, count });
  }
  for (const entry of classes) {
    entry.precision = ratio(entry.correct, entry.predicted);
    entry.recall = ratio(entry.correct, entry.support);
    entry.f1 = ratio(2 * entry.correct, entry.support + entry.predicted);
  }
  errors.sort((a, b) => b.count - a.count || classes[a.actual].support - classes[b.actual].support);
  const macro = {
    precision: macroAverage(classes, "precision"),
    recall: macroAverage(classes, "recall"),
    f1: macroAverage(classes, "f1"),
  };
  return { classes, errors, images, unanswered, macro };
}
