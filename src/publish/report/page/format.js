// Numbers in words, the same in every locale.

const plain = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 10 });

/** As `burette table` rounds: by the exact binary value, and a true half to the even digit. @param {number} value @param {number} digits */
export function fixed(value, digits) {
  const [whole, decimals = ""] = value.toFixed(100).split(".");
  const kept = digits > 0 ? `${whole}.${decimals.slice(0, digits)}` : whole;
  return /^50*$/.test(decimals.slice(digits)) && Number(kept.at(-1)) % 2 === 0 ? kept : value.toFixed(digits);
}

/** @param {number} value */
export function exact(value) {
  return Math.abs(value) >= 1e12 ? value.toExponential(1) : plain.format(value);
}

/** With the decimals that suit a figure the size of `like`. @param {number} value @param {number} [like] */
export function amount(value, like = value) {
  if (like >= 1e12 || (like > 0 && like < 0.01)) return value.toExponential(2);
  return fixed(value, like >= 1000 ? 0 : like >= 10 ? 1 : 2);
}

/** @param {number} share */
export function percent(share) {
  return `${fixed(100 * share, 1)}%`;
}

/** @param {number} low @param {number} high */
export function percentRange(low, high) {
  return `${fixed(100 * low, 1)} to ${percent(high)}`;
}

/** A perplexity is no share, and lower is better. @param {{ metric: string }} row */
export function isPerplexity(row) {
  return row.metric === "perplexity";
}

/** @param {{ metric: string }} row @param {number} value */
export function scoreFigure(row, value) {
  return isPerplexity(row) ? perplexity(value) : `${points(value)}%`;
}

/** A perplexity has no interval if its items are too few or too unlike. @param {{ metric: string, items: number, ci_low?: number, ci_high?: number }} row */
export function hasInterval({ metric, items, ci_low: low = 1, ci_high: high = 1 }) {
  return !isPerplexity({ metric }) || (items >= 5 && high < 1000 * low);
}

/** The ends of a score's interval, or the score twice if it has none. @param {{ metric: string, items: number, score: number, ci_low: number, ci_high: number }} row */
export function intervalOf(row) {
  return /** @type {[number, number]} */ (hasInterval(row) ? [row.ci_low, row.ci_high] : [row.score, row.score]);
}

/** @param {{ metric: string, items: number }} row @param {number} low @param {number} high */
export function scoreRange(row, low, high) {
  if (!hasInterval(row)) return "too few items";
  return isPerplexity(row) ? `${perplexity(low)} to ${perplexity(high)}` : `${points(low)} to ${points(high)}%`;
}

/** @param {number} value */
function perplexity(value) {
  return value < 1e6 ? fixed(value, 3) : value.toExponential(2);
}

/** A score in points, with the digits that `burette table` gives it from 0 to 1. @param {number} score */
function points(score) {
  return (100 * Number(fixed(score, 3))).toFixed(1);
}

/** An interval may have no end. @param {{ metric: string }} row @param {number | null} difference */
export function signedDifference(row, difference) {
  if (difference === null) return "∞";
  return isPerplexity(row) ? `${difference < 0 ? "−" : "+"}${perplexity(Math.abs(difference))}` : signedPoints(difference);
}

/** A difference of scores, in percentage points. @param {number} difference */
export function signedPoints(difference) {
  const size = points(Math.abs(difference));
  return size === "0.0" ? size : `${difference < 0 ? "−" : "+"}${size}`;
}

/** @param {number} count */
export function bytes(count) {
  return `${fixed(count / 1e6, 0)} MB`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Keeps both ends, where file names differ. @param {string} text @param {number} most */
export function clipped(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const half = Math.floor((most - 1) / 2);
  return `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}

/** @param {string} sha256 */
export function shortHash(sha256) {
  return sha256.slice(0, 12);
}

/** @param {(string | false | null | undefined)[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}
