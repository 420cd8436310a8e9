// The sections that are charts.

/** @import { Axis, Point, Row, Scored, Timed, View } from "./types.d.ts" */
/** @import { Metric } from "./data.js" */
import { chartFigure } from "./chart.js";
import { METRICS, deviceRows, distinct, figureText, firstOfEach, isScored, labeller, nameOf, protocolNames } from "./data.js";
import { SHAPE_COUNT, scoreRows, scoreText, seriesOf, setupLetters, stored } from "./data.js";
import { openDetails } from "./details.js";
import { chooser, html, notice, section } from "./dom.js";
import { bytes, clipped, counted, dotted, exact, fixed, intervalOf, isPerplexity, shortHash } from "./format.js";
import { KEYS, legend, modelKeys, seriesKey, setupKey } from "./marks.js";
import { extent } from "./scale.js";
import { pick, remember } from "./state.js";

/** @param {Scored} row @returns {Axis} */
function scoreAxis({ score }) {
  if (isPerplexity(score)) return { title: `Perplexity on ${clipped(score.dataset, 28)}`, format: exact, isReversed: true };
  const title = `Score on ${clipped(score.dataset, 28)}${score.partial ? ", partial" : ""}`;
  return { title, format: (value) => `${exact(value)}%`, most: 100 };
}

/** What all points of a row share. @param {Row} row @param {string} figure What the chart adds to the tip. */
function pointOf(row, figure) {
  const { score, timing } = row;
  const letter = timing && setupLetters.get(timing.setup);
  const status = dotted(timing && `Match: ${row.match}`, letter && `setup ${letter}`, row.front && "on the front", ...row.flags);
  return {
    series: seriesOf(score),
    unverified: row.flags.includes("unverified"),
    describe: () => [clipped(nameOf(row), 120), score ? `${scoreText(score)} on ${clipped(score.dataset, 40)}` : "", figure, status].filter(Boolean),
    open: () => openDetails(row),
  };
}

/** @param {{ score: Scored["score"] }} row */
function heightOf({ score }) {
  const unit = isPerplexity(score) ? 1 : 100;
  return { y: unit * score.score, yRange: /** @type {[number, number]} */ (intervalOf(score).map((end) => unit * end)) };
}

/** A figure in `unit`s, and the range of one deviation about it. @param {Timed} row @param {Metric} metric @param {number} unit */
function spreadOf(row, metric, unit) {
  const [mean, deviation] = row.timing[metric.key] ?? [0, null];
  /** @type {[number, number] | undefined} */
  const range = deviation ? [Math.max(0, mean - deviation) / unit, (mean + deviation) / unit] : undefined;
  return { value: mean / unit, range };
}

/** @param {number[]} sizes */
function sizeUnit(sizes) {
  return extent(sizes)[1] >= 2e9 ? { name: "GB", size: 1e9 } : { name: "MB", size: 1e6 };
}

/** @param {Scored} a @param {Scored} b */
const byBits = (a, b) => a.score.bits_per_weight - b.score.bits_per_weight;

/** @param {(Timed & Scored)[]} rows @param {Metric} metric @param {(row: Row) => string} label */
function tradeOffChart(rows, metric, label) {
  const sizes = rows.map((row) => row.timing[metric.key]?.[0] ?? 0);
  const unit = metric.unit === "bytes" ? sizeUnit(sizes) : { name: metric.unit, size: 1 };
  const points = rows.map((row) => {
    const { value, range } = spreadOf(row, metric, unit.size);
    return {
      ...pointOf(row, `${metric.title} ${figureText(row, metric)}`),
      ...heightOf(row),
      x: value,
      xRange: range,
      line: JSON.stringify([row.score.model, setupLetters.get(row.timing.setup), row.timing.run]),
      label: label(row),
      filled: row.front,
      competes: row.competes,
    };
  });
  return chartFigure({
    title: metric.title,
    hint: metric.better > 0 ? "better ↗" : "↖ better",
    x: { title: `${metric.title} (${unit.name})`, format: exact },
    y: scoreAxis(rows[0]),
    points,
    better: metric.better,
  });
}

/** @param {View} view */
export function tradeOffSection(view) {
  const timed = deviceRows(view).filter((row) => row.timing.workload === view.workload);
  const rows = timed.filter(isScored).filter((row) => row.score.protocol_sha256 === view.protocol).sort(byBits);
  const label = labeller(rows);
  const having = (/** @type {Metric} */ metric) => rows.filter((row) => row.timing[metric.key]);
  const drawn = METRICS.filter((metric) => having(metric).length > 0);
  const absent = METRICS.filter((metric) => metric.key !== "gpu_memory" && !drawn.includes(metric)).map((metric) => metric.title.toLowerCase());
  const unscored = distinct(timed.map((row) => row.timing)).length - rows.length;
  const place = `${clipped(stored.devices[view.device], 120)}; ${view.workload?.label}.`;
  const intro = `${place} A line joins one model's quants. Choose a point for its hashes, protocol and match.`;
  const body = [
    legend(rows, modelKeys(rows), KEYS.interval(), KEYS.front(), KEYS.filled(), KEYS.hollow()),
    html("div", { class: "pair" }, drawn.map((metric) => tradeOffChart(having(metric), metric, label))),
    setupKey(rows),
  ];
  const remarks = [
    drawn.length > 0 && absent.length > 0 && `This workload has no figure for ${absent.join(" or ")}.`,
    unscored > 0 && `Not drawn, for want of a score under this protocol: ${counted(unscored, "row")}.`,
  ].filter(Boolean);
  return section(
    "trade-offs",
    "Quality against speed and memory",
    intro,
    drawn.length > 0 ? body : notice("No figure of this device and workload is paired with a score on this dataset."),
    remarks.length > 0 && html("p", { class: "muted" }, remarks.join(" ")),
  );
}

/** @param {Timed} row */
const deploymentOf = ({ timing }) => JSON.stringify([timing.claim, setupLetters.get(timing.setup), timing.run]);

/** @param {Timed[]} all @param {Metric} metric @param {string[]} own The deployments, if each has a shape of its own. */
function lengthChart(all, metric, own) {
  const isDecode = metric.key === "decode";
  const lengthOf = (/** @type {Timed} */ { timing: { workload } }) => workload.prompt + (isDecode ? workload.depth : 0);
  // What else changes the speed keeps lines apart.
  const variantOf = (/** @type {Timed} */ { timing: { workload } }) =>
    isDecode ? `${workload.decode} out` : `depth ${workload.depth}`;
  const lineOf = (/** @type {Timed} */ row) => deploymentOf(row) + variantOf(row);
  const having = all.filter((row) => row.timing[metric.key]).sort((a, b) => lengthOf(a) - lengthOf(b));
  const rows = firstOfEach(having, (row) => lineOf(row) + lengthOf(row));
  if (distinct(rows.map(lengthOf)).length < 2) return false;
  const label = labeller(rows);
  const hasVariants = distinct(rows.map(variantOf)).length > 1;
  const ends = new Map(rows.map((row) => [lineOf(row), row]));
  /** @type {Point[]} */
  const points = rows.map((row) => {
    const { value, range } = spreadOf(row, metric, 1);
    const line = lineOf(row);
    return {
      ...pointOf(row, `${figureText(row, metric)} at ${row.timing.workload.label}`),
      x: lengthOf(row),
      y: value,
      yRange: range,
      line,
      series: own.length > 0 ? own.indexOf(deploymentOf(row)) : seriesOf(row.score),
      label: ends.get(line) === row ? dotted(own.length === 0 && label(row), hasVariants && variantOf(row)) : "",
      filled: true,
    };
  });
  const x = { title: isDecode ? "Tokens before decoding starts" : "Prompt tokens", format: exact, doubling: true };
  return chartFigure({ title: metric.title, hint: "higher is better", x, y: { title: "Tokens/s", format: exact, fromZero: true }, points });
}

/** @param {View} view */
export function lengthSection(view) {
  const isChosen = (/** @type {Row} */ row) => Number(row.score?.protocol_sha256 === view.protocol);
  const rows = firstOfEach(deviceRows(view).sort((a, b) => isChosen(b) - isChosen(a)), (row) => row.timing);
  // One model's lines often cross here, so a few lines are told apart by shape, not by label.
  const deployments = firstOfEach(rows.filter(({ timing }) => timing.decode || timing.prefill), deploymentOf);
  const own = deployments.length <= SHAPE_COUNT ? deployments : [];
  const label = labeller(own, true);
  const keys = own.length > 0 ? own.map((row, index) => seriesKey(label(row), index)) : modelKeys(rows);
  const charts = METRICS.slice(0, 2).map((metric) => lengthChart(rows, metric, own.map(deploymentOf)));
  return section(
    "lengths",
    "Speed against prompt length",
    "Every workload of this device. A line is one artifact in one setup, and a bar is one standard deviation either way.",
    charts.some(Boolean) ? [legend(rows, keys), html("div", { class: "pair" }, charts)] : notice("This device was timed at one prompt length only."),
  );
}

/** @param {View} view */
export function bitsSection(view) {
  const rows = scoreRows(view).sort(byBits);
  const title = "Score against bits a weight";
  const intro = `On ${protocolNames.get(view.protocol)}. The bits are counted from each file's tensors, since a quant's label does not tell them.`;
  if (rows.length === 0) return section("bits", title, intro, notice("This model has no score on this dataset."));
  const label = labeller(rows);
  const baselines = new Set(stored.comparison?.rows.map((row) => row.baseline_sha256));
  // A family has a baseline for each model, so its line is drawn only where one model is shown.
  const candidates = (baselines.size > 1 ? rows.map((row) => row.score) : stored.scores).filter(
    (score) => baselines.has(score.artifact_sha256) && score.protocol_sha256 === view.protocol,
  );
  const baseline = candidates.length === 1 ? candidates[0] : undefined;
  const unit = sizeUnit(rows.map((row) => row.score.size_bytes));
  /** @param {string} name @param {string} axis @param {(row: Scored) => number} value */
  const chart = (name, axis, value) =>
    chartFigure({
      title: name,
      hint: "↖ better",
      x: { title: axis, format: exact },
      y: scoreAxis(rows[0]),
      reference: baseline && heightOf({ score: baseline }).y,
      points: rows.map((row) => ({
        ...pointOf(row, dotted(`${fixed(row.score.bits_per_weight, 2)} bits a weight`, bytes(row.score.size_bytes))),
        ...heightOf(row),
        x: value(row),
        line: row.score.model,
        label: label(row),
        filled: true,
      })),
    });
  const charts = [
    chart("Bits a weight", "Bits a weight", (row) => row.score.bits_per_weight),
    chart("File size", `File size (${unit.name})`, (row) => row.score.size_bytes / unit.size),
  ];
  return section("bits", title, intro, legend(rows, modelKeys(rows), KEYS.interval(), baseline && KEYS.baseline()), html("div", { class: "pair" }, charts));
}

const LIKELIHOODS = [
  { key: "kl", title: "KL divergence", unit: "nats", isShare: false },
  { key: "top_agreement", title: "Top-token agreement", unit: "%", isShare: true },
  { key: "expected_accuracy", title: "Expected accuracy", unit: "%", isShare: true },
  { key: "bits_per_byte", title: "Bits a byte", unit: "", isShare: false },
];

/** @param {Scored[]} rows @param {(typeof LIKELIHOODS)[number]} metric */
function likelihoodChart(rows, { key, title, unit, isShare }) {
  const label = labeller(rows);
  const points = rows.flatMap((row) => {
    const value = row.score.metrics?.[key];
    if (value === undefined) return [];
    const y = isShare ? 100 * value : value;
    return [{ ...pointOf(row, `${title} ${y.toPrecision(4)} ${unit}`), x: row.score.bits_per_weight, y, line: row.score.model, label: label(row), filled: true }];
  });
  const backends = distinct(rows.flatMap((row) => row.score.backend.split("; ").map((backend) => backend.split(/[ ,]/)[0])));
  const name = key === "kl" ? `${title} on ${backends.join(" and ")}` : title;
  const y = { title: unit ? `${name} (${unit})` : name, format: exact, most: isShare ? 100 : undefined };
  return points.length > 0 && chartFigure({ title, hint: isShare ? "↖ better" : "↙ better", x: { title: "Bits a weight", format: exact }, y, points });
}

/** @param {View} view */
export function likelihoodSection(view) {
  const scores = stored.scores.filter((score) => score.metrics?.bits_per_byte !== undefined && (!view.model || score.model === view.model));
  const protocols = distinct(scores.map((score) => score.protocol_sha256));
  if (protocols.length === 0) return false;
  const sharpest = scores.find((score) => score.protocol_sha256 === view.protocol) ?? scores.find((score) => score.metrics?.kl !== undefined) ?? scores[0];
  const holder = html("div", { class: "stack" });
  /** @param {string} protocol */
  function show(protocol) {
    const rows = scoreRows({ ...view, protocol }).sort(byBits);
    holder.replaceChildren(legend(rows, modelKeys(rows)), html("div", { class: "pair" }, LIKELIHOODS.map((metric) => likelihoodChart(rows, metric))));
  }
  const first = pick("likelihood eval", protocols, shortHash) ?? sharpest.protocol_sha256;
  show(first);
  const choice = chooser("Likelihood eval", protocols.map((it) => protocolNames.get(it) ?? ""), protocols.indexOf(first), (index) => {
    remember({ "likelihood eval": shortHash(protocols[index]) });
    show(protocols[index]);
  });
  const intro = "These tell quants apart on far fewer items than a score does. Their paired intervals are in burette compare --metric.";
  return section("likelihoods", "Likelihoods against bits a weight", intro, protocols.length > 1 && html("div", { class: "toolbar" }, choice), holder);
}
