// Round numbers for a chart's axes, and a line that keeps its peaks however many samples it has.

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880].map((n) => 60 * n);

/** From a round number at or below `low` to one at or above `high`.
 * @param {number} low @param {number} high @param {number} about how many steps */
export function ticks(low, high, about) {
  const rough = (high - low) / about;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((each) => each * power >= rough * 0.999) ?? 10);
  const [first, last] = [Math.floor(low / step + 1e-3), Math.ceil(high / step - 1e-3)];
  return Array.from({ length: last - first + 1 }, (_, i) =>
    Number(((first + i) * step).toPrecision(10)),
  );
}

/** Whole minutes or hours between two times. @param {number} from @param {number} to @param {number} most */
export function timeTicks(from, to, most) {
  const step = TIME_STEPS.find((each) => (to - from) / each <= most) ?? to - from;
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * An SVG path with the lowest and the highest value in each column of pixels. NaN breaks it.
 * @param {number[]} times @param {number[]} values @param {(time: number) => number} x
 * @param {(value: number) => number} y
 */
export function linePath(times, values, x, y) {
  let [path, pen] = ["", "M"];
  for (let i = 0; i < times.length; ) {
    if (Number.isNaN(values[i])) {
      [pen, i] = ["M", i + 1];
      continue;
    }
    const column = Math.round(x(times[i]));
    let [low, high] = [i, i];
    for (
      ;
      i < times.length && Math.round(x(times[i])) === column && !Number.isNaN(values[i]);
      i++
    ) {
      if (values[i] < values[low]) low = i;
      if (values[i] > values[high]) high = i;
    }
    for (const at of new Set([Math.min(low, high), Math.max(low, high)])) {
      path += `${pen}${x(times[at]).toFixed(1)} ${y(values[at]).toFixed(1)}${pen === "M" ? "h0" : ""}`;
      pen = "L";
    }
  }
  return path;
}
