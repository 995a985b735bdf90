// Numbers as the page shows them.

const UNDEFINED = "–";
const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

function formatCount(count) {
  return wholeNumbers.format(count);
}

function counted(count, one, many) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

// Only all is 100% and only none is 0%.
function formatShare(share, decimals = 1) {
  if (!Number.isFinite(share)) return UNDEFINED;
  const least = 10 ** -decimals;
  const text = (100 * share).toFixed(decimals);
  if (Number(text) === 0 && share > 0) return `<${least.toFixed(decimals)}%`;
  if (Number(text) === 100 && share < 1) return `>${(100 - least).toFixed(decimals)}%`;
  return `${text}%`;
}

function formatAccuracy(share) {
  return formatShare(share, 2);
}

function formatNumber(value) {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-3 || size >= 1e7) return value.toExponential(2).replace("+", "");
  return size >= 1000 ? formatCount(value) : value.toPrecision(4);
}

// Ticks are round numbers, so all their digits are shown.
function formatTick(value) {
  const round = Number(value.toPrecision(10));
  const size = Math.abs(round);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) return round.toExponential().replace("+", "");
  return size >= 1000 && Number.isInteger(round) ? formatCount(round) : String(round);
}

function formatStep(report, step) {
  if (report.stages.length > 0) return `stage ${step}`;
  return `epoch ${Number((step / report.epochSteps).toFixed(2))}, step ${formatCount(step)}`;
}
