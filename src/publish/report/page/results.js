// The sections that list rows: the paired table, and what found no pair.

/** @import { Column, Row, View } from "./types.d.ts" */
/** @import { Metric } from "./data.js" */
import { METRICS, allRows, deviceRows, firstOfEach, isScored, isTimed, nameOf, protocolNames, scoreRows } from "./data.js";
import { setupLetters, setupText, stored } from "./data.js";
import { flagTags, matchTag, openDetails } from "./details.js";
import { button, field, html, section, small } from "./dom.js";
import { amount, bytes, clipped, dotted, fixed, intervalOf, isPerplexity, percent, scoreFigure, scoreRange, shortHash } from "./format.js";
import { setupKey } from "./marks.js";
import { extent } from "./scale.js";
import { recall, remember } from "./state.js";
import { intervalBar, sortableTable } from "./table.js";

/** @type {Column<Row>} */
const artifactColumn = {
  title: "Artifact",
  kind: "text",
  value: nameOf,
  cell: (row) => {
    const sha256 = row.score?.artifact_sha256 ?? row.timing?.claim.sha256;
    const name = button(clipped(nameOf(row), 80) || "unnamed", () => openDetails(row), "plain link");
    return [name, small(dotted(row.score && clipped(row.score.quant, 20), sha256 && shortHash(sha256)))];
  },
};

/** @param {string} title @param {(row: Row) => string | undefined} value @returns {Column<Row>} */
const textColumn = (title, value) => ({ title, kind: "text", value, cell: (row) => clipped(value(row) ?? "", 200) });
const deviceColumn = textColumn("Device", (row) => row.timing && stored.devices[row.timing.setup.device]);
const workloadColumn = textColumn("Workload", (row) => row.timing?.workload.label);
const datasetColumn = textColumn("Dataset", (row) => row.score && protocolNames.get(row.score.protocol_sha256));
/** @type {Column<Row>} */
const matchColumn = { title: "Match", value: (row) => row.timing && row.match, cell: matchTag };

/** @param {Metric} metric @returns {Column<Row>} */
function metricColumn({ key, unit, better }) {
  return {
    title: { decode: "Decode", prefill: "Prefill", latency: "Latency", memory: "Memory", gpu_memory: "GPU" }[key],
    unit: unit === "bytes" ? "peak" : unit,
    kind: "number",
    descending: better > 0,
    value: (row) => row.timing?.[key]?.[0],
    cell: (row) => {
      const figure = row.timing?.[key];
      if (!figure) return "–";
      const [mean, deviation] = figure;
      return unit === "bytes" ? bytes(mean) : [amount(mean), small(deviation !== null && `± ${amount(deviation, mean)}`)];
    },
  };
}

/** @param {Row[]} rows @param {boolean} isMixed Whether they are of several devices, workloads or protocols. @returns {(Column<Row> | false)[]} */
function resultColumns(rows, isMixed) {
  const hasDevices = rows.some(isTimed);
  const scores = rows.filter(isScored).map((row) => row.score);
  const arePerplexities = scores.length > 0 && scores.every(isPerplexity);
  const domain = extent(scores.flatMap(intervalOf));
  /** @param {Row} row */
  const setup = ({ timing }) => timing && dotted(setupLetters.get(timing.setup), timing.run > 1 && `run\u00a0${timing.run}`);
  /** @param {string} title @param {"no_answer" | "truncated"} key @returns {Column<Row>} */
  const share = (title, key) => ({ title, kind: "number", value: (row) => row.score?.[key], cell: (row) => row.score && percent(row.score[key]) });
  return [
    artifactColumn,
    isMixed && hasDevices && deviceColumn,
    isMixed && hasDevices && workloadColumn,
    isMixed && datasetColumn,
    isMixed && hasDevices
      ? textColumn("Setup", (row) => row.timing && dotted(setup(row), setupText(row.timing.setup)))
      : rows.some(setup) && { title: "Setup", value: setup, cell: setup },
    {
      title: "Score",
      unit: arePerplexities ? "perplexity, 95% interval" : "95% interval",
      kind: "number",
      descending: !arePerplexities,
      value: (row) => row.score?.score,
      cell: ({ score }) => (score ? [html("b", {}, scoreFigure(score, score.score)), small(scoreRange(score, score.ci_low, score.ci_high))] : "no score"),
    },
    !isMixed && scores.length > 0 && { title: "Interval", kind: "drawing", cell: ({ score }) => score && intervalBar(score.score, ...intervalOf(score), domain) },
    ...METRICS.map((metric) => rows.some((row) => row.timing?.[metric.key]) && metricColumn(metric)),
    {
      title: "Size",
      unit: "bits a weight",
      kind: "number",
      value: (row) => row.score?.size_bytes,
      cell: ({ score }) => (score ? [bytes(score.size_bytes), small(fixed(score.bits_per_weight, 2))] : "–"),
    },
    !hasDevices && share("No answer", "no_answer"),
    !hasDevices && share("Truncated", "truncated"),
    hasDevices && matchColumn,
    rows.some((row) => row.front || row.flags.length > 0) && { title: "Flags", descending: true, value: (row) => Number(row.front), cell: flagTags },
  ];
}

/** @param {View} view @returns {Row[]} */
function rowsInView(view) {
  if (!view.workload) return scoreRows(view);
  const isChosen = (/** @type {Row} */ { score }) => !score || score.protocol_sha256 === view.protocol;
  return deviceRows(view).filter((row) => row.timing.workload === view.workload && isChosen(row));
}

/** @param {Row} row */
const hasLetter = ({ timing }) => timing && setupLetters.get(timing.setup);

/**
 * A runtime's flags and a hash's digits hold many a quant's name by chance, so a flag is found only
 * as `name=value`, and a hash by its start.
 * @param {Row} row @param {string} word
 */
function isFound(row, word) {
  const { score, timing } = row;
  const ofTiming = timing && dotted(stored.devices[timing.setup.device], timing.setup.runtime, row.match, word.includes("=") && timing.setup.flags);
  const text = dotted(nameOf(row), score?.model, score?.quant, score?.dataset, ofTiming, row.front && "front", ...row.flags);
  return text.toLowerCase().includes(word) || (word.length >= 4 && Boolean((score?.artifact_sha256 ?? timing?.claim.sha256)?.startsWith(word)));
}

/** @param {View} view */
export function tableSection(view) {
  const holder = html("div", { class: "stack" });
  const search = html("input", { type: "search", placeholder: "Name, hash, runtime or flag=value", value: recall("search") ?? "" });
  const everything = html("input", { type: "checkbox", checked: recall("rows") === "all" ? "" : undefined });
  const inView = rowsInView(view);
  function refill() {
    const rows = everything.checked ? allRows : inView;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter((row) => words.every((word) => isFound(row, word)));
    // Scores of different protocols are not ranked unless the reader asks for it.
    const table = sortableTable("Results", resultColumns(rows, everything.checked), found, everything.checked ? undefined : "Score");
    holder.replaceChildren(table, everything.checked || !rows.some(hasLetter) ? "" : setupKey(found));
  }
  search.addEventListener("input", () => {
    remember({ search: search.value || null }, true);
    refill();
  });
  everything.addEventListener("change", () => {
    remember({ rows: everything.checked ? "all" : null });
    refill();
  });
  refill();
  const scope = view.workload ? "Every device, workload and dataset" : "Every dataset";
  const toolbar = html("div", { class: "toolbar" }, field("Search", search), html("label", { class: "check" }, everything, scope));
  const front = " A row is on the front when no other of its device, workload and protocol beats it on score, speed and memory together; that takes no account of the intervals.";
  return section("table", "Results", `Choose a heading to sort, or a name for its hashes and protocol.${view.workload ? front : ""}`, toolbar, holder);
}

/** The whole report's loose ends, whatever the view. */
export function unpairedSection() {
  const timed = firstOfEach(allRows.filter(isTimed), (row) => row.timing);
  const unscored = firstOfEach(
    timed.filter((row) => !row.score),
    (row) => JSON.stringify([row.timing.setup.device, row.timing.claim, row.match, row.note]),
  );
  const untimed = timed.length > 0 ? allRows.filter((row) => !row.timing) : [];
  const failed = timed.filter((row) => row.timing.failure);
  /** @type {[string, Row[], Column<Row>[]][]} */
  const lists = [
    ["Device artifacts with no score", unscored, [deviceColumn, matchColumn, textColumn("Why", (row) => row.note ?? "no scored artifact fits")]],
    ["Scored artifacts with no device row", untimed, [datasetColumn, textColumn("Measured on", (row) => row.score?.measured_on)]],
    ["Failed runs", failed, [deviceColumn, workloadColumn, matchColumn, textColumn("Why", (row) => row.timing?.failure)]],
  ];
  const tables = lists.flatMap(([title, rows, columns]) =>
    rows.length > 0 ? [html("h3", {}, title), sortableTable(title, [artifactColumn, ...columns], rows)] : [],
  );
  return tables.length > 0 && section("unpaired", "Unpaired and failed", "Of every device, workload and dataset.", tables);
}
