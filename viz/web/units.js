// Numbers as people read them. They come in the units of points.csv, and are converted only here.

export const NO_VALUE = "—";

/** @type {Record<string, string>} */
const USUAL_US = { degC: "degF", K: "delta_degF", "L/s": "gpm", kPa: "psi", m3: "gal" };

/** The scale and the offset from the SI unit. @type {Record<string, [number, number]>} */
const FROM_SI = {
  degF: [1.8, 32],
  delta_degF: [1.8, 0],
  gpm: [60 / 3.785411784, 0],
  cfm: [60 / 28.316846592, 0],
  psi: [1 / 6.894757293168, 0],
  gal: [1000 / 3.785411784, 0],
  ton: [1 / 3.516852842067, 0],
};

/** @type {Record<string, string>} */
const SYMBOLS = { degC: "°C", degF: "°F", delta_degF: "°F", m3: "m³", ton: "tons" };

const IN_TEXT = /(?<![\w.])(-?\d[\d,]*(?:\.\d+)?) (°C|degC|K|L\/s|L\/min|L|kPa|m³)(?![\w/])/g;

/** Units that only sentences use, as so much of a point's unit. @type {Record<string, [number, string]>} */
const ONLY_IN_TEXT = { "L/min": [1 / 60, "L/s"], L: [0.001, "m3"] };

/** One system of units. The shell changes `system`, and then has every view drawn again. */
export class Units {
  /** @param {"si" | "us"} system */
  constructor(system = "si") {
    this.system = system;
  }

  /** The unit that is shown for an SI unit. Cooling and airflow name their own `usUnit`.
   * @param {string} unit @param {string} [usUnit] */
  unit(unit, usUnit) {
    return this.system === "us" ? (usUnit ?? USUAL_US[unit] ?? unit) : unit;
  }

  /** @param {string} unit @param {string} [usUnit] */
  symbol(unit, usUnit) {
    const shown = this.unit(unit, usUnit);
    return SYMBOLS[shown] ?? shown;
  }

  /** @param {number} value @param {string} unit @param {string} [usUnit] */
  convert(value, unit, usUnit) {
    const [scale, offset] = FROM_SI[this.unit(unit, usUnit)] ?? [1, 0];
    return value * scale + offset;
  }

  /** Back to SI. @param {number} value @param {string} unit @param {string} [usUnit] */
  restore(value, unit, usUnit) {
    const [scale, offset] = FROM_SI[this.unit(unit, usUnit)] ?? [1, 0];
    return (value - offset) / scale;
  }

  /** The number and the symbol. @param {number} value @param {string} unit @param {string} [usUnit]
   * @returns {[string, string]} */
  parts(value, unit, usUnit) {
    if (!Number.isFinite(value)) return [NO_VALUE, ""];
    const number = this.convert(value, unit, usUnit);
    const symbol = this.symbol(unit, usUnit);
    if (unit === "degC" || unit === "K") return [fixed(number, 1), symbol];
    if (unit === "%") return [percent(number), symbol];
    if (symbol === "kW" && Math.abs(number) >= 1e4) return [figure(number / 1e3), "MW"];
    return [unit === "" && Number.isInteger(number) ? fixed(number, 0) : figure(number), symbol];
  }

  /** @param {number} value @param {string} unit @param {string} [usUnit] */
  show(value, unit, usUnit) {
    const [number, symbol] = this.parts(value, unit, usUnit);
    return symbol === "" || symbol === "%" ? number + symbol : `${number} ${symbol}`;
  }

  /** A difference between two values, with its sign. @param {number} value
   * @param {string} unit that of the values @param {string} [usUnit] */
  signed(value, unit, usUnit) {
    const words = unit === "degC" ? this.show(value, "K") : this.show(value, unit, usUnit);
    return /^[\d.,]*[1-9]/.test(words) ? `+${words}` : words;
  }

  /** A sentence of the log, with its SI quantities in this system. A person's note, which
   * comes last and in quotation marks, is left as it was written. @param {string} sentence */
  restate(sentence) {
    const note = `${sentence}“`.indexOf("“");
    return sentence.replace(IN_TEXT, (whole, number, symbol, ...rest) => {
      if (rest.find(Number.isInteger) > note) return whole;
      if (this.system === "si") return whole.replace("degC", "°C");
      const [size, unit] = ONLY_IN_TEXT[symbol] ?? [
        1,
        symbol.replace("°", "deg").replace("³", "3"),
      ];
      return this.show(size * Number(number.replaceAll(",", "")), unit);
    });
  }
}

/** @type {Intl.NumberFormat[]} */
const FORMATS = [0, 1, 2, 3].map(
  (n) => new Intl.NumberFormat("en-US", { minimumFractionDigits: n, maximumFractionDigits: n }),
);

/** @param {number} number @param {number} decimals */
export function fixed(number, decimals) {
  return FORMATS[decimals].format(number).replace(/^-(?=[0.]*$)/, "");
}

/** Three significant figures, and never fewer than the whole part. @param {number} number */
function figure(number) {
  const size = Math.abs(number);
  if (size < 0.0005) return "0";
  return fixed(number, size < 0.1 ? 3 : size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

/** Whole, but for what would pass for all or nothing when it is not. @param {number} number */
function percent(number) {
  const near = (number > 0.05 && number < 1) || (number > 99 && number < 99.95);
  return fixed(number, near ? 1 : 0);
}

/** @type {number | null} */
let timeZero = null;

/** Have times shown as times of day. @param {number | null} unix the time of time 0, or null */
export function countTimeFrom(unix) {
  timeZero = unix;
}

/** A time as a clock shows it: "0:13:20", "2 d 4:00:00", "24 Dec, 14:02:10". @param {number} seconds */
export function clockTime(seconds) {
  if (!Number.isFinite(seconds)) return NO_VALUE;
  if (timeZero !== null) {
    const when = new Date(1000 * (timeZero + seconds));
    const today = when.toDateString() === new Date().toDateString();
    const day = when.toLocaleDateString("en-GB", { day: "numeric", month: "short" });
    return `${today ? "" : `${day}, `}${when.toLocaleTimeString("en-GB")}`;
  }
  const whole = Math.floor(Math.max(seconds, 0) + 1e-6);
  const two = (/** @type {number} */ n) => String(Math.floor(n) % 60).padStart(2, "0");
  const days = whole >= 86400 ? `${Math.floor(whole / 86400)} d ` : "";
  return `${days}${Math.floor(whole / 3600) % 24}:${two(whole / 60)}:${two(whole)}`;
}

/** A length of time: "45 s", "13 min 20 s", "2 h 5 min". @param {number} seconds */
export function span(seconds) {
  const whole = Math.round(seconds);
  /** @type {[number, string][]} */
  const parts = [
    [Math.floor(whole / 3600), "h"],
    [Math.floor(whole / 60) % 60, "min"],
    [whole < 3600 ? whole % 60 : 0, "s"],
  ];
  return parts.flatMap(([n, unit]) => (n ? [`${n} ${unit}`] : [])).join(" ") || "0 s";
}
