// The charts. Pointing at one shows the values at that step in the legends of all.

const MARGIN = { top: 16, right: 16, bottom: 24, left: 56 };
// With more points than this, dots would hide the line.
const MOST_DOTS = 30;

function seriesOf(label, kind, points, field) {
  // Number() reads the strings that stand for NaN and infinity.
  const values = points.map((point) => ({ step: point.step, value: Number(point[field]) }));
  return { label, kind, points: values, isNoisy: kind === "training" && field !== "rate" };
}

function nearestPoint(points, step) {
  const distance = (point) => Math.abs(point.step - step);
  return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
}

function finiteValues(series) {
  return series.flatMap(({ points }) => points.map(({ value }) => value)).filter(Number.isFinite);
}

// A run in progress gets some room to grow into, but not so much that its start is squeezed.
function lastEpochShown(report) {
  const done = Math.max(report.training.at(-1)?.step ?? 0, report.validation.at(-1)?.step ?? 0, 1);
  const ahead = report.running ? Math.min(report.plannedSteps, 1.5 * done) : 0;
  return Math.max(done, ahead) / report.epochSteps;
}

// The mean of each point's neighbours on both sides, so that the line does not lag.
function smoothed(points) {
  const most = Math.round(points.length / 50);
  return points.map((point, index) => {
    if (!Number.isFinite(point.value)) return point;
    const reach = Math.min(most, index, points.length - 1 - index);
    const near = finiteValues([{ points: points.slice(index - reach, index + reach + 1) }]);
    return { step: point.step, value: near.reduce((sum, value) => sum + value) / near.length };
  });
}

function lineThrough(points, x, y) {
  const finite = (index) => Number.isFinite(points[index]?.value);
  const move = ({ step, value }, index) => `${finite(index - 1) ? "L" : "M"}${x(step)},${y(value)}`;
  return points.map((point, index) => (finite(index) ? move(point, index) : "")).join("");
}

// The line breaks at a value that is not finite, and a cross on the top edge marks it.
function seriesShapes({ kind, points, isNoisy }, x, y) {
  const finite = (index) => Number.isFinite(points[index]?.value);
  let crosses = "";
  const dots = [];
  points.forEach(({ step, value }, index) => {
    if (!finite(index)) {
      crosses += `M${x(step) - 3},${MARGIN.top - 11}l6,6m0,-6l-6,6`;
      return;
    }
    if (points.length <= MOST_DOTS || !(finite(index - 1) || finite(index + 1))) {
      dots.push(svg("circle", { class: "dot", cx: x(step), cy: y(value), r: 2.5 }));
    }
  });
  const dense = points.length > 2 * MOST_DOTS;
  const smooths = dense && isNoisy;
  return svg("g", { class: kind },
    svg("path", { class: `line${dense ? " dense" : ""}${smooths ? " raw" : ""}`, d: lineThrough(points, x, y) }),
    smooths && svg("path", { class: "line smooth", d: lineThrough(smoothed(points), x, y) }),
    crosses !== "" && svg("path", { class: "crosses", d: crosses }),
    dots);
}

class Chart {
  // `spec` has id, title, series, axis(values), format(value), formatTick(value) and perhaps a
  // control. `pointAt` is told the step under the pointer, or null.
  constructor(report, spec, pointAt) {
    this.report = report;
    this.spec = spec;
    this.pointAt = pointAt;
    this.series = spec.series.filter(({ points }) => points.length > 0);
    this.legend = html("div", { class: "legend" });
    this.plot = html("div", { class: "plot" });
    const points = this.series.flatMap((series) => series.points);
    const gaps = points.filter(({ value }) => !Number.isFinite(value)).length;
    this.element = card(spec.id, [spec.title, spec.control ?? null], this.legend, this.plot,
      gaps > 0 && note(`× marks ${counted(gaps, "point", "points")} with no finite value.`));
    new ResizeObserver(() => this.draw()).observe(this.plot);
  }

  draw() {
    const { report, spec } = this;
    const { clientWidth: width, clientHeight: height } = this.plot;
    const right = width - MARGIN.right;
    const bottom = height - MARGIN.bottom;
    const epochs = lastEpochShown(report);
    const across = epochAxis(epochs, Math.max(2, (right - MARGIN.left) / 56));
    const up = spec.axis(finiteValues(this.series));
    const between = (from, to, share) => Math.round(10 * (from + (to - from) * share)) / 10;
    const x = (step) => between(MARGIN.left, right, across.place(step / report.epochSteps));
    const y = (value) => between(bottom, MARGIN.top, up.place(value));
    const stepAt = (event) => {
      const offset = event.clientX - this.plot.getBoundingClientRect().left - MARGIN.left;
      return (offset / (right - MARGIN.left)) * epochs * report.epochSteps;
    };

    this.place = { x, y, bottom };
    this.cursor = svg("g");
    const frame = {
      width, height, role: "img", "aria-label": `${spec.title} by epoch`,
      pointermove: (event) => this.pointAt(stepAt(event)),
      pointerleave: () => this.pointAt(null),
    };
    this.plot.replaceChildren(svg("svg", frame,
      up.ticks.flatMap((tick) => [
        svg("path", { class: "grid", d: `M${MARGIN.left},${y(tick)}H${right}` }),
        svg("text", { class: "up", x: MARGIN.left - 8, y: y(tick) + 4 }, spec.formatTick(tick)),
      ]),
      svg("text", { x: 0, y: height - 4 }, "epoch"),
      across.ticks.map((tick) => {
        const at = { class: "across", x: x(tick * report.epochSteps), y: height - 4 };
        return svg("text", at, formatTick(tick));
      }),
      this.series.map((series) => seriesShapes(series, x, y)),
      this.bestMark(),
      this.cursor));
    this.showValues(null);
  }

  bestMark() {
    const validation = this.series.find(({ kind }) => kind === "validation");
    const best = validation?.points.find(({ step }) => step === this.report.bestStep);
    if (!Number.isFinite(best?.value)) return null;
    const [cx, cy] = [this.place.x(best.step), this.place.y(best.value)];
    return svg("g", { class: "validation best" },
      svg("circle", { cx, cy, r: 6 }),
      svg("text", { x: cx, y: cy < MARGIN.top + 10 ? cy + 20 : cy - 11 }, "best"));
  }

  // Each series shows its point nearest to `step`, or its last if that is null.
  showValues(step) {
    const { x, y, bottom } = this.place;
    const marks = [];
    this.legend.replaceChildren(...this.series.map(({ label, kind, points }) => {
      const point = step === null ? points.at(-1) : nearestPoint(points, step);
      if (step !== null) {
        const shape = { class: "rule", d: `M${x(point.step)},${MARGIN.top}V${bottom}` };
        const dot = { class: "dot", cx: x(point.step), cy: y(point.value), r: 4 };
        marks.push(svg("g", { class: kind },
          svg("path", shape), Number.isFinite(point.value) && svg("circle", dot)));
      }
      return html("div", { class: kind },
        html("span", { class: "key" }, label),
        html("strong", {}, this.spec.format(point.value)),
        html("small", {}, formatStep(this.report, point.step)));
    }));
    this.cursor.replaceChildren(...marks);
  }
}

// A diverging loss would flatten the rest of a linear chart, so that starts on the log scale.
function lossSpec(series, view, redraw) {
  const values = finiteValues(series).sort((a, b) => a - b);
  const isLog = () => view.logLoss ?? values.at(-1) > 50 * values[(values.length - 1) >> 1];
  const change = (event) => {
    view.logLoss = event.target.checked;
    redraw();
  };
  return {
    id: "loss", title: "Loss", series, format: formatNumber, formatTick,
    axis: (shown) => (isLog() ? logAxis(shown) : fromZeroAxis(shown)),
    control: html("label", {},
      html("input", { id: "log-loss", type: "checkbox", checked: isLog(), change }), "Log scale"),
  };
}

function makeCharts(report, view) {
  const training = (label, field) => [seriesOf(label, "training", report.training, field)];
  const both = (field) => [
    ...training("Training", field),
    seriesOf(report.scoredOnTest ? "Test" : "Validation", "validation", report.validation, field),
  ];
  const percentTick = (share) => `${formatTick(100 * share)}%`;
  const specs = [
    lossSpec(both("loss"), view, () => charts[0].draw()),
    { id: "accuracy", title: report.multiLabel ? "Mean average precision" : "Top-1 accuracy",
      series: both("top1").slice(report.multiLabel ? 1 : 0),
      axis: accuracyAxis, format: formatAccuracy, formatTick: percentTick },
    { id: "rate", title: "Learning rate", series: training("Rate", "rate"),
      axis: fromZeroAxis, format: formatNumber, formatTick },
    { id: "speed", title: "Throughput", series: training("Images a second", "speed"),
      axis: fromZeroAxis, format: formatNumber, formatTick },
    { id: "wait", title: "Data wait", series: training("Share of the time", "wait"),
      axis: (values) => fromZeroAxis(values, 0.1), format: formatShare, formatTick: percentTick },
  ];
  const pointAt = (step) => charts.forEach((chart) => chart.showValues(step));
  const charts = specs.map((spec) => new Chart(report, spec, pointAt))
    .filter((chart) => chart.series.length > 0);
  return charts;
}
