//! Verdicts to a quality row.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use crate::grade::{Grading, item_means};
use crate::schema::{
    CategoryScore, CpuCheck, Eval, Execution, ExecutionKind, FormatVersion, Graded, QualityRow,
    Scope, Stop,
};
use crate::stats::{self, Interval, Statistic, round};
use crate::util::hash::{ExecutionId, ManifestSha};

/// `verdicts` must be exactly those of `scope`, in order. A scope with fewer items than the
/// protocol's gives a partial row.
pub fn summarize(
    manifest_sha256: ManifestSha,
    eval: &Eval,
    scope: Scope,
    verdicts: &[Graded],
    executions: &BTreeMap<ExecutionId, Execution>,
    cpu_check: CpuCheck,
) -> Result<QualityRow> {
    check_complete(eval, scope, verdicts)?;
    let grading = Grading::of(eval.protocol)?;
    let metrics = metrics(grading, verdicts);
    let (interval, categories) = spread(grading, scope, verdicts);
    let share = |holds: fn(&Graded) -> bool| mean(verdicts.iter().map(|v| f64::from(holds(v))));
    let described = |of: fn(&Execution) -> &str| {
        Vec::from_iter(executions.values().map(of).collect::<BTreeSet<_>>()).join("; ")
    };
    let has = |kind| executions.values().any(|execution| execution.kind == kind);
    let (imported, weights_unseen) = (has(ExecutionKind::Imported), has(ExecutionKind::Endpoint));
    let [mean_tokens, mean_thinking_tokens, mean_answer_tokens] = tokens(eval, verdicts, imported);
    let (protocol, facts) = (eval.protocol, &eval.artifact.facts);
    let (score, budget) = (
        metrics.get(grading.headline()),
        protocol.generation.thinking_budget,
    );

    Ok(QualityRow {
        artifact_sha256: eval.artifact.sha256,
        artifact: eval.artifact.name.clone(),
        model: facts.model.clone(),
        quant: eval.artifact.quant().into(),
        bits_per_weight: facts.bits_per_weight,
        size_bytes: facts.size_bytes,
        dataset: eval.dataset.name.clone(),
        dataset_sha256: protocol.dataset_sha256,
        grader: protocol.grader.clone(),
        thinking: protocol.generation.thinking.to_string(),
        protocol_sha256: eval.row_protocol_sha256(scope.items.len())?,
        manifest_sha256,
        metric: grading.headline().into(),
        score: *score.context("it has no token to score")?,
        ci_low: round(interval.low),
        ci_high: round(interval.high),
        items: scope.items.len(),
        attempts: verdicts.len() as u64,
        truncated: share(|v| v.stop.is_truncation()),
        mean_tokens,
        measured_on: described(|e| &e.measured_on),
        engine: described(|e| &e.engine),
        backend: described(|e| &e.backend),
        grader_version: protocol.grader_version,
        kv_cache: protocol.generation.kv_cache.to_string(),
        thought: share(|v| v.verdict.thought),
        looped: share(|v| v.stop == Stop::Loop),
        no_answer: share(|v| v.verdict.extracted.is_none()),
        lenient_score: metrics.get("lenient_score").copied(),
        prompt_strict: metrics.get("prompt_strict").copied(),
        instruction_loose: metrics.get("instruction_loose").copied(),
        instruction_strict: metrics.get("instruction_strict").copied(),
        partial: scope.items.len() < protocol.items,
        imported,
        replayable: !imported && !weights_unseen && !has(ExecutionKind::Server),
        categories,
        format_version: FormatVersion,
        metrics,
        mean_thinking_tokens,
        mean_answer_tokens,
        budget_reached: budget.map(|_| share(|v| v.budget_reached)),
        weights_unseen,
        skipped_rows: eval.dataset.card["skipped_rows"].as_u64().unwrap_or(0),
        cpu_check,
        context_limit: context_limit(eval, verdicts, executions),
    })
}

/// Returns the model's trained context if no response can reach `max_tokens`, or if that context
/// cut off more responses than `max_tokens` did.
fn context_limit(
    eval: &Eval,
    verdicts: &[Graded],
    executions: &BTreeMap<ExecutionId, Execution>,
) -> Option<u32> {
    let trained = executions
        .values()
        .filter_map(Execution::trained_context)
        .min()?;
    let count = |stop| verdicts.iter().filter(|graded| graded.stop == stop).count();
    let is_limit = trained <= eval.protocol.generation.max_tokens
        || count(Stop::Context) > count(Stop::Length);
    (eval.protocol.is_generated() && is_limit).then_some(trained)
}

fn check_complete(eval: &Eval, scope: Scope, verdicts: &[Graded]) -> Result<()> {
    let keys = verdicts.iter().map(|v| (v.item, v.attempt));
    ensure!(
        !verdicts.is_empty() && keys.eq(scope.keys()),
        "{eval} does not have each of its {} attempts once and in order",
        scope.attempts()
    );
    Ok(())
}

/// The score's interval, and the score in each category.
fn spread(
    grading: Grading,
    scope: Scope,
    verdicts: &[Graded],
) -> (Interval, BTreeMap<String, CategoryScore>) {
    if let Grading::Text { .. } = grading {
        return (perplexity_interval(grading, verdicts), BTreeMap::new());
    }
    let means = item_means(verdicts, scope.repeats);
    (stats::score_interval(&means), categories(scope, &means))
}

/// The mean of all tokens, of the thinking's and of the answer's, as far as every attempt has a count.
fn tokens(eval: &Eval, verdicts: &[Graded], is_imported: bool) -> [Option<f64>; 3] {
    let is_counted = !is_imported && verdicts.iter().all(|v| v.token_count > 0);
    let has_thinking_count = |v: &Graded| v.thinking_tokens.is_some() || !v.verdict.thought;
    let is_split =
        is_counted && eval.protocol.is_generated() && verdicts.iter().all(has_thinking_count);
    let tokens = |of: fn(&Graded) -> u32| mean(verdicts.iter().map(|v| f64::from(of(v))));
    [
        is_counted.then(|| tokens(|v| v.token_count)),
        is_split.then(|| tokens(|v| v.thinking_tokens.unwrap_or(0))),
        is_split.then(|| tokens(|v| v.token_count.saturating_sub(v.thinking_tokens.unwrap_or(0)))),
    ]
}

/// Each metric that has a value.
fn metrics(grading: Grading, verdicts: &[Graded]) -> BTreeMap<String, f64> {
    let figure = |metric: &str| {
        let values = Vec::from_iter(verdicts.iter().map(|graded| grading.value(metric, graded)));
        let value = grading.average(metric).of(&values).value;
        value.is_finite().then(|| (metric.to_owned(), round(value)))
    };
    grading.metrics().into_iter().filter_map(figure).collect()
}

/// The interval is found on the logarithm, with the window as the unit.
fn perplexity_interval(grading: Grading, verdicts: &[Graded]) -> Interval {
    let totals = verdicts
        .iter()
        .map(|graded| grading.value("perplexity", graded).total);
    let nats = Statistic::ratio(&Vec::from_iter(totals));
    let Interval { low, high } = nats.spread().interval(nats.value);
    Interval {
        low: stats::exp(low.max(0.0)),
        high: stats::exp(high),
    }
}

fn categories(scope: Scope, item_means: &[f64]) -> BTreeMap<String, CategoryScore> {
    let mut groups: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (item, &score) in scope.items.iter().zip(item_means) {
        if let Some(category) = &item.category {
            groups.entry(category).or_default().push(score);
        }
    }
    let score = |scores: Vec<f64>| CategoryScore {
        items: scores.len(),
        score: mean(scores.into_iter()),
    };
    groups
        .into_iter()
        .map(|(name, scores)| (name.to_owned(), score(scores)))
        .collect()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    round(stats::mean(values))
}
