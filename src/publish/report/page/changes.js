// What each artifact lost against the baseline, and the answers behind it.

/** @import { Answer, Change, Column, Comparison, Flip, View } from "./types.d.ts" */
import { protocolNames, stored } from "./data.js";
import { chooser, facts, html, notice, pager, section, small, tag } from "./dom.js";
import { amount, clipped, counted, dotted, exact, isPerplexity, percent, percentRange, scoreFigure, shortHash, fixed } from "./format.js";
import { hasInterval, signedDifference, signedPoints } from "./format.js";
import { extent } from "./scale.js";
import { pick, recall, remember } from "./state.js";
import { intervalBar, sortableTable } from "./table.js";

/** Retention is drawn up to this, since its interval may have no upper end. */
const MOST_RETENTION = 2;

/** @param {Change} row */
function finding(row) {
  if (row.broken !== null) return tag("▼ broken", "bad");
  if (!hasInterval(row)) return tag("too few items");
  if (row.p_holm < 0.05 && row.difference !== 0) return row.difference < 0 !== row.lower_is_better ? tag("▼ worse", "bad") : tag("▲ better", "good");
  return tag("not told apart");
}

/** @param {Change} row */
function retentionCell(row) {
  const { retention, retention_low: low, retention_high: high } = row;
  if (retention === null || row.broken !== null) return "–";
  if (!hasInterval(row)) return percent(retention);
  return [percent(retention), small(high === null ? `${percent(low)} or more` : percentRange(low, high))];
}

/** @param {Change[]} rows @returns {(Column<Change> | false)[]} */
function changeColumns(rows) {
  const hasAnswers = !rows.every(isPerplexity);
  const differences = extent([0, ...rows.flatMap((row) => [row.difference_low, row.difference_high])]);
  const ends = rows.flatMap((row) => [row.retention_low, row.retention_high ?? Infinity]);
  const retentions = extent([1, ...ends]).map((end) => Math.min(end, MOST_RETENTION));
  /** @param {string} title @param {string} unit @param {Column<Change>["value"]} value @param {Column<Change>["cell"]} cell @returns {Column<Change>} */
  const number = (title, unit, value, cell) => ({ title, unit, kind: "number", value, cell });
  return [
    {
      title: "Artifact",
      kind: "text",
      value: (row) => row.artifact,
      cell: (row) => [clipped(row.artifact, 80), small(dotted(`${fixed(row.bits_per_weight, 2)} bits`, shortHash(row.artifact_sha256)))],
    },
    number("Score", "baseline's", (row) => row.score, (row) => [scoreFigure(row, row.score), small(scoreFigure(row, row.baseline_score))]),
    number("Difference", hasAnswers ? "points" : "lower is better", (row) => row.difference, (row) => [
      html("b", {}, signedDifference(row, row.difference)),
      hasInterval(row) && small(`${signedDifference(row, row.difference_low)} to ${signedDifference(row, row.difference_high)}`),
    ]),
    { title: "Against 0", kind: "drawing", cell: (row) => hasInterval(row) && intervalBar(row.difference, row.difference_low, row.difference_high, differences, 0) },
    number("Retention", "", (row) => row.retention, retentionCell),
    {
      title: "Against 100%",
      kind: "drawing",
      cell: (row) => row.retention !== null && intervalBar(row.retention, row.retention_low, row.retention_high ?? Infinity, retentions, 1),
    },
    hasAnswers && number("Lost", "", (row) => row.lost, (row) => exact(row.lost)),
    hasAnswers && number("Gained", "", (row) => row.gained, (row) => exact(row.gained)),
    rows.some((row) => row.baseline_flips !== null) &&
      number("Flips", "by luck alone", (row) => row.independent_flips, (row) =>
        row.independent_flips === null || row.baseline_flips === null ? "–" : [percent(row.independent_flips), small(percent(row.baseline_flips))],
      ),
    {
      title: "Finding",
      unit: "corrected p",
      value: (row) => row.p_holm,
      cell: (row) => [
        finding(row),
        row.partial && tag(`partial, ${counted(row.items, "item")}`, "bad"),
        small(row.broken ?? (row.p_holm < 0.001 ? "p < 0.001" : `p = ${row.p_holm.toFixed(3)}`)),
      ],
    },
  ];
}

/** @param {string} name @param {Answer} answer @param {boolean} isCorrect */
function answerPanel(name, answer, isCorrect) {
  /** @type {Record<string, string | undefined>} */
  const stops = { length: "truncated", context: "truncated", loop: "looped" };
  const stop = stops[answer.stop];
  return html(
    "div",
    { class: "stack response" },
    html("h4", {}, isCorrect ? tag("✓ correct", "good") : tag("✗ wrong", "bad"), stop && tag(stop), " ", clipped(name, 80)),
    html("pre", { class: "said", tabindex: 0 }, answer.response),
    small(dotted(answer.extracted === null ? "No answer" : `Extracted: ${answer.extracted}`, answer.why)),
  );
}

/** @param {Flip} flip @param {string} baseline @param {string} artifact */
function flipPanel({ item, attempt, category, lost, text }, baseline, artifact) {
  const heading = html("p", {}, lost ? tag("▼ lost", "bad") : tag("▲ gained", "good"), " ", dotted(`Item ${item}`, `attempt ${attempt}`, category));
  if (!text) return [heading, html("p", { class: "muted" }, "This dataset's text is withheld, and so are the responses, which may quote it.")];
  return [
    heading,
    html("pre", { class: "said prompt", tabindex: 0 }, text.prompt),
    text.gold === null ? "" : html("p", {}, html("span", { class: "muted" }, "Gold answer: "), text.gold),
    html("div", { class: "pair" }, answerPanel(`${baseline} (baseline)`, text.baseline, lost), answerPanel(artifact, text.other, !lost)),
  ];
}

/** @param {Change} row */
function changeSummary(row) {
  const losers = row.categories.filter((category) => category.difference < 0).slice(0, 3);
  const named = losers.map((it) => `${it.category} (${signedPoints(it.difference)} points on ${counted(it.items, "item")})`);
  const { mean_tokens: tokens, baseline_mean_tokens: before } = row;
  return facts([
    ["Mean length", tokens !== null && before !== null && `${amount(tokens)} tokens, against the baseline's ${amount(before)}`],
    ["Truncated", `${percent(row.truncated)}, against ${percent(row.baseline_truncated)}`],
    ["Lost most", named.join(", ")],
    ["Smallest visible loss", `${(100 * row.smallest_visible_loss).toFixed(1)} points, which such a run detects four times in five`],
  ]);
}

/** @param {Comparison} comparison @param {Change} row */
function flipBrowser(comparison, row) {
  const isOwn = (/** @type {Comparison["flips"][number]} */ it) =>
    it.artifact_sha256 === row.artifact_sha256 && it.protocol_sha256 === row.protocol_sha256;
  const [shown, total] = [comparison.flips.find(isOwn)?.shown ?? [], row.lost + row.gained];
  if (shown.length === 0) return notice(total === 0 ? "No answer flipped." : `This report holds none of the ${counted(total, "flip")}.`);
  const panel = html("div", { class: "stack" });
  /** @param {number} page */
  const show = (page) => {
    panel.replaceChildren(...flipPanel(shown[page], row.baseline, row.artifact));
    return `Flip ${page + 1} of ${shown.length}${shown.length < total ? `; burette show prints all ${exact(total)}` : ""}`;
  };
  const first = Math.trunc(Number(recall("flip"))) - 1 || 0;
  const pages = pager(shown.length, show, first, (page) => remember({ flip: String(page + 1), artifact: shortHash(row.artifact_sha256) }));
  return html("div", { class: "card pad stack" }, pages, panel);
}

/** Starts at the artifact that lost most. @param {Comparison} comparison @param {Change[]} rows */
function flipViewer(comparison, rows) {
  const holder = html("div", { class: "stack" });
  const show = (/** @type {number} */ index) => holder.replaceChildren(changeSummary(rows[index]), flipBrowser(comparison, rows[index]));
  const idOf = (/** @type {number} */ index) => shortHash(rows[index].artifact_sha256);
  const first = pick("artifact", [...rows.keys()], idOf) ?? rows.reduce((best, row, index) => (row.lost > rows[best].lost ? index : best), 0);
  show(first);
  /** @param {number} index */
  function choose(index) {
    remember({ artifact: idOf(index), flip: null });
    show(index);
  }
  const names = rows.map((row) => `${clipped(row.artifact, 60)}: ${row.lost} lost, ${row.gained} gained`);
  return [html("h3", {}, "Answers that flipped"), html("div", { class: "toolbar" }, chooser("Artifact", names, first, choose)), holder];
}

/** @param {string} name @param {string} title @param {boolean} isOpenAtFirst @param {HTMLElement} body */
function disclosure(name, title, isOpenAtFirst, body) {
  const summary = html("summary", {}, title);
  const details = html("details", {}, summary, body);
  details.open = recall(name) === null ? isOpenAtFirst : recall(name) === "open";
  summary.addEventListener("click", () => remember({ [name]: details.open ? "closed" : "open" }));
  return details;
}

/** @param {View} view @param {Comparison} comparison */
export function changeSection(view, comparison) {
  const ofModel = new Set(stored.scores.filter((score) => score.model === view.model).map((score) => score.artifact_sha256));
  const all = comparison.rows.filter((row) => !view.model || ofModel.has(row.artifact_sha256));
  all.sort((a, b) => b.bits_per_weight - a.bits_per_weight);
  const [rows, pooled] = [all.filter((row) => row.protocol_sha256 === view.protocol), all.filter((row) => row.pooled)];
  /** @param {string} title @param {Change[]} changes */
  const titled = (title, changes) => [html("h3", {}, title), sortableTable(title, changeColumns(changes), changes)];
  const warnings = html("ul", { class: "notes" }, comparison.warnings.map((warning) => html("li", {}, warning)));
  return section(
    "changes",
    comparison.rows.every((row) => row.baseline_sha256 === comparison.baseline_sha256)
      ? `Against ${clipped(comparison.baseline, 80)}`
      : "Against each model's own baseline",
    "Item by item, with paired 95% intervals that speak of further items like these (scope task). A finding needs p below 0.05 after Holm's correction, and “not told apart” does not mean equal.",
    comparison.warnings.length > 0 &&
      disclosure("warnings", counted(comparison.warnings.length, "warning"), comparison.warnings.length <= 5, warnings),
    comparison.answer.length > 0 &&
      disclosure("ranking", "The order, best first", false, html("ul", { class: "notes" }, comparison.answer.map((line) => html("li", {}, line)))),
    rows.length > 0 ? titled(`On ${protocolNames.get(view.protocol)}`, rows) : notice("Nothing is compared with the baseline under this protocol."),
    pooled.length > 0 && titled("On all datasets pooled", pooled),
    rows.length > 0 && !rows.every(isPerplexity) && flipViewer(comparison, rows),
  );
}
