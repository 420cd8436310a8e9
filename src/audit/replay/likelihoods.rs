//! Scores stored items again, to see whether the artifact gave their likelihoods.
//! docs/audit.md has the measurements behind the limits.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;

use super::ReplayRequest;
use crate::audit::findings::{Check, Finding, Findings};
use crate::audit::folder::AuditedFolder;
use crate::engine::{Backend, Baseline, Event, ScoreRequest, Scored};
use crate::grade::Grading;
use crate::replay::{Gaps, RoundingLimit, cache_noise, is_coarse, logprobs};
use crate::schema::{Attempt, Eval, Generation, Item, KvCache, TokenScores};
use crate::stats::Statistic;

/// In nats: no honest token's log-probability moves further, and not all of them so far in the
/// root mean square.
const TOKEN_LIMIT: f64 = 3.0;
const SPREAD_LIMIT: f64 = 0.2;
/// Honest noise favours no side. A figure of the eval may differ by this share of itself, and by
/// so many standard errors more.
const BIAS_LIMIT: f64 = 0.005;
const STANDARD_ERRORS: f64 = 5.0;
/// Kernels that round in their own way add to a divergence or take from it: so many nats, and
/// this share.
const KL_FLOOR: f64 = 0.004;
const KL_LIMIT: f64 = 0.15;
/// Some files are more sensitive to rounding than those limits allow. Their gaps may be this many
/// times what another layout of the batches gives here.
const LAYOUT_HEADROOM: f64 = 2.0;
/// How many items have the baseline's distributions in memory at once.
const AT_ONCE: usize = 32;

struct Chosen<'a> {
    item: &'a Item,
    line: u64,
    stored: Attempt,
}

/// `baseline` is `None` where the eval has none, or its file is not at hand.
pub fn replay(
    folder: &AuditedFolder,
    (file, eval): (&str, &Eval),
    backend: &dyn Backend,
    baseline: Option<&dyn Backend>,
    request: &ReplayRequest,
    findings: &mut Findings,
) {
    let Ok(grading) = Grading::of(eval.protocol) else {
        return;
    };
    let generation = &eval.protocol.generation;
    let mut unchecked = |why| findings.leave_unchecked(Check::Replay, Finding::new(file, why));
    let chosen = choose(folder, file, eval, grading, request);
    if chosen.is_empty() {
        unchecked("its items have no text in the folder; give the dataset with --data");
        return;
    }
    if generation.baseline.is_some() && baseline.is_none() {
        unchecked("its divergences need the baseline under --artifacts");
    }
    if generation.kv_cache == KvCache::Q4 {
        unchecked(
            "with a q4_0 KV cache, honest noise is so large that a similar quant's likelihoods can pass",
        );
    }
    let mut again = Vec::new();
    for part in chosen.chunks(AT_ONCE) {
        match score_again(backend, baseline, eval, part) {
            Ok(scored) => again.extend(scored),
            Err(error) => {
                findings.fail(
                    Check::Replay,
                    Finding::new(
                        file,
                        format_args!("{eval} cannot be scored again: {error:#}"),
                    ),
                );
                return;
            }
        }
    }
    let stored = chosen.iter().map(|chosen| &chosen.stored);
    let is_of_another_backend = super::is_of_another_backend(folder, file, stored, findings);
    let mut token_noise = super::expected_noise(generation, is_of_another_backend);
    let (mut faults, gaps) = token_faults(file, &chosen, &again, token_noise);
    if !faults.is_empty()
        && let Ok(own) = gaps_of_layout(backend, generation, &chosen, &again)
    {
        let measured = LAYOUT_HEADROOM * own.root_mean_square() / SPREAD_LIMIT;
        token_noise = token_noise.max(measured.min(super::MOST_NOISE));
        faults = token_faults(file, &chosen, &again, token_noise).0;
    }
    let allowance = Allowance::new(cache_noise(generation), &gaps, is_of_another_backend);
    let biases = biases(file, grading, &chosen, again, &allowance);
    // Rounding moves tokens both ways, so it explains no bias.
    let may_be_rounding = (is_of_another_backend || is_coarse(eval))
        && biases.is_empty()
        && gaps.mean_size() <= RoundingLimit::LOGPROBS.of(eval, gaps.tokens());
    faults.extend(biases);
    findings.pass(
        Check::Replay,
        if faults.is_empty() { chosen.len() } else { 0 },
    );
    super::judge(faults, may_be_rounding, findings);
    let figures = format!(
        "{} items of {} scored again; log-probabilities differ by {:.4} in the root mean square (limit {:.2})",
        chosen.len(),
        eval.dataset.name,
        allowance.spread,
        SPREAD_LIMIT * token_noise
    );
    findings.note(Check::Replay, Finding::new(&eval.artifact.name, figures));
}

/// Damaged lines have failed already.
fn choose<'a>(
    folder: &'a AuditedFolder,
    file: &str,
    eval: &Eval,
    grading: Grading,
    request: &ReplayRequest,
) -> Vec<Chosen<'a>> {
    let items = folder
        .items
        .get(&eval.dataset.sha256)
        .map_or(&[][..], Vec::as_slice);
    let mut chosen = BTreeMap::new();
    for (stored, line) in folder
        .inventory
        .records::<Attempt>(file)
        .into_iter()
        .flatten()
        .flatten()
    {
        let item = items
            .binary_search_by_key(&stored.item, |item| item.id)
            .ok()
            .map(|index| &items[index]);
        if let Some(item) =
            item.filter(|item| !item.messages.is_empty() && grading.grade(item, &stored).is_ok())
        {
            chosen.insert(request.rank(file, &stored), Chosen { item, line, stored });
        }
        if chosen.len() > request.attempts {
            chosen.pop_last();
        }
    }
    chosen.into_values().collect()
}

fn score_again(
    backend: &dyn Backend,
    baseline: Option<&dyn Backend>,
    eval: &Eval,
    chosen: &[Chosen],
) -> Result<Vec<Vec<TokenScores>>> {
    let generation = &eval.protocol.generation;
    let score =
        |backend: &dyn Backend, generation: &Generation, baselines: Vec<Baseline>| {
            let tokenized = chosen
                .iter()
                .map(|it| backend.tokenized(it.item, generation));
            let tokenized = tokenized.collect::<Result<Vec<_>>>()?;
            let requests = tokenized.iter().zip(baselines).zip(chosen).map(
                |((tokenized, baseline), chosen)| ScoreRequest {
                    item: chosen.item,
                    tokenized,
                    baseline,
                },
            );
            let mut all: Vec<Scored> = Vec::new();
            backend.score(&Vec::from_iter(requests), generation, &mut |event| {
                if let Event::Scored(scored) = event {
                    all.push(scored);
                }
                Ok(ControlFlow::Continue(()))
            })?;
            all.sort_by_key(|scored| scored.request);
            anyhow::Ok(all)
        };
    let reference = generation.of_reference();
    let of_baseline =
        baseline.map(|it| score(it, &reference, vec![Baseline::Itself; chosen.len()]));
    let all = match of_baseline.transpose()? {
        Some(own) if generation.is_reference(eval.artifact.sha256) => own,
        Some(theirs) => {
            let baselines = theirs.iter().map(|it| Baseline::Other(&it.distributions));
            score(backend, generation, baselines.collect())?
        }
        None => score(backend, generation, vec![Baseline::None; chosen.len()])?,
    };
    Ok(all.into_iter().map(|scored| scored.continuations).collect())
}

/// How far this file's log-probabilities move when each sequence is scored alone, and not in a batch.
fn gaps_of_layout(
    backend: &dyn Backend,
    generation: &Generation,
    chosen: &[Chosen],
    batched: &[Vec<TokenScores>],
) -> Result<Gaps> {
    let mut forcer = backend.forcer(generation)?;
    let mut gaps = Gaps::default();
    for (chosen, batched) in chosen.iter().zip(batched) {
        let tokenized = backend.tokenized(chosen.item, generation)?;
        for (tokens, batched) in tokenized.continuations.iter().zip(batched) {
            let alone = logprobs(&mut *forcer, &tokenized.context, tokens)?;
            gaps.extend(Gaps::between(
                batched.logprobs.iter().zip(alone.iter().flatten()),
            ));
        }
    }
    Ok(gaps)
}

/// Also returns the gaps of all tokens.
fn token_faults(
    file: &str,
    chosen: &[Chosen],
    again: &[Vec<TokenScores>],
    noise: f64,
) -> (Vec<Finding>, Gaps) {
    let mut faults = Vec::new();
    let mut all = Gaps::default();
    for (Chosen { stored, line, .. }, again) in chosen.iter().zip(again) {
        let place = |what: &str| {
            Finding::new(file, what)
                .line(*line)
                .attempt((stored.item, stored.attempt))
        };
        let counts = |scores: &[TokenScores]| {
            Vec::from_iter(scores.iter().map(|scores| scores.logprobs.len()))
        };
        let pairs = stored
            .scored
            .iter()
            .zip(again)
            .flat_map(|(stored, again)| stored.logprobs.iter().zip(&again.logprobs));
        let gaps = Gaps::between(pairs);
        let largest = gaps.largest();
        if counts(&stored.scored) != counts(again) {
            faults.push(place("does not have the tokens of its options").values(
                format!("{:?}", counts(again)),
                format!("{:?}", counts(&stored.scored)),
            ));
        } else if largest > TOKEN_LIMIT * noise {
            faults.push(
                place("has a log-probability that the artifact does not give").values(
                    format!("a difference of at most {}", TOKEN_LIMIT * noise),
                    format!("{largest:.2}"),
                ),
            );
        }
        all.extend(gaps);
    }
    let spread = all.root_mean_square();
    let limit = SPREAD_LIMIT * noise * (1.0 + 3.0 / (all.tokens() as f64).sqrt());
    if spread > limit {
        faults.push(
            Finding::new(file, "its likelihoods came from another artifact").values(
                format!("a root mean square difference of at most {limit:.3}"),
                format!("{spread:.3}"),
            ),
        );
    }
    (faults, all)
}

/// How far honest figures may differ, beside their standard errors.
struct Allowance {
    noise: f64,
    /// What the other back end's rounding may add to a divergence or take from it. Noise that moves
    /// log-probabilities by s costs about s² ÷ 2 nats, and both the file and its baseline have it.
    rounding_nats: f64,
    /// The root mean square of the gaps, and their number.
    spread: f64,
    tokens: usize,
}

impl Allowance {
    fn new(noise: f64, gaps: &Gaps, is_of_another_backend: bool) -> Self {
        let spread = gaps.root_mean_square();
        Self {
            noise,
            rounding_nats: f64::from(is_of_another_backend) * spread * spread,
            spread,
            tokens: gaps.tokens(),
        }
    }

    /// `figure` is the replay's. Returns `None` for a metric that is not checked.
    fn of(&self, metric: &str, figure: f64) -> Option<f64> {
        let rounding = self.rounding_nats;
        // Each token's top may flip, about as often as the gaps are large.
        let flips = 3.0 * (self.spread.min(1.0) / self.tokens.max(1) as f64).sqrt();
        Some(match metric {
            "kl" => self.noise * (KL_FLOOR + KL_LIMIT * figure) + rounding,
            "top_agreement" => self.noise * 0.03 + flips + rounding.sqrt() / 4.0,
            "expected_accuracy" => self.noise * BIAS_LIMIT + rounding / 4.0,
            "bits_per_byte" => (self.noise * BIAS_LIMIT + rounding / 2.0) * figure,
            _ => return None,
        })
    }
}

/// Small changes that all go one way pass token by token, and show in the eval's figures.
fn biases(
    file: &str,
    grading: Grading,
    chosen: &[Chosen],
    again: Vec<Vec<TokenScores>>,
    allowance: &Allowance,
) -> Vec<Finding> {
    let has_kl = again.iter().flatten().any(|scores| !scores.kl.is_empty());
    let grading_again = match grading {
        Grading::Text { .. } => Grading::Text {
            has_baseline: has_kl,
        },
        other => other,
    };
    let verdicts = chosen
        .iter()
        .zip(again)
        .filter_map(|(Chosen { item, stored, .. }, scored)| {
            Some([
                grading.grade(item, stored).ok()?,
                grading_again
                    .grade(
                        item,
                        &Attempt {
                            scored,
                            ..stored.clone()
                        },
                    )
                    .ok()?,
            ])
        });
    let verdicts = Vec::from_iter(verdicts);
    let fault = |metric: &str| {
        let [stored, again]: [Statistic; 2] = [0, 1].map(|side| {
            grading.average(metric).of(&Vec::from_iter(
                verdicts
                    .iter()
                    .map(|both| grading.value(metric, &both[side])),
            ))
        });
        let allowed = allowance.of(metric, again.value)?;
        let difference = stored.less(&again);
        // Few items cannot tell their own standard error.
        let errors = STANDARD_ERRORS * (1.0 + 20.0 / (verdicts.len() as f64).powi(2));
        (difference.value.abs() > allowed + errors * difference.spread().standard_error).then(
            || {
                Finding::new(
                    file,
                    format_args!("its `{metric}` on the replayed items is not the artifact's"),
                )
                .values(
                    format!("{:.5}", again.value),
                    format!("{:.5}", stored.value),
                )
            },
        )
    };
    grading_again
        .metrics()
        .into_iter()
        .filter_map(fault)
        .collect()
}
