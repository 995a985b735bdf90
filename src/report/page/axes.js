// An axis has `ticks`, and `place`, which maps a value to 0 at its start and 1 at its end.

// 1, 2 or 5 times a power of ten.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least * 0.999) ?? 10);
}

function multiples(first, last, step) {
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

// Widens low...high to round numbers.
function linearAxis(low, high) {
  const step = roundStep((high - low) / 5);
  const ticks = multiples(Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9), step);
  return { ticks, place: (value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]) };
}

function fromZeroAxis(values, leastTop = 0) {
  return linearAxis(Math.min(0, ...values), Math.max(leastTop, ...values) || 1);
}

// Follows the values, since fine-tuning may stay above 90% throughout.
function accuracyAxis(values) {
  if (values.length === 0) return linearAxis(0, 1);
  const margin = 0.005;
  const low = Math.max(0, Math.min(...values) - margin);
  return linearAxis(low, Math.min(1, Math.max(...values) + margin));
}

// A value of 0 gets a tick of its own, below the powers of ten.
function logAxis(values) {
  const logs = values.filter((value) => value > 0).map(Math.log10);
  if (logs.length === 0) return fromZeroAxis(values);
  const least = Math.floor(Math.min(...logs));
  const decades = Math.max(Math.ceil(Math.max(...logs)) - least, 1);
  const step = Math.ceil(decades / 6);
  const ticks = multiples(0, Math.ceil(decades / step), step).map((rise) => 10 ** (least + rise));
  const zeroTicks = logs.length < values.length ? 1 : 0;
  const height = (value) => (value > 0 ? zeroTicks + (Math.log10(value) - least) / step : 0);
  if (zeroTicks > 0) ticks.unshift(0);
  return { ticks, place: (value) => height(value) / (ticks.length - 1) };
}

// Ends at `epochs` exactly.
function epochAxis(epochs, mostTicks) {
  const fine = roundStep(epochs / mostTicks);
  const step = epochs >= 2 ? Math.max(fine, 1) : fine;
  return {
    ticks: multiples(0, Math.floor(epochs / step + 1e-9), step),
    place: (value) => value / epochs,
  };
}
