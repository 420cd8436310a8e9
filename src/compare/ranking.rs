//! The answer: the artifacts in order, with those that cannot be told apart grouped.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::comparison::ItemsByDataset;
use super::evidence::Evidence;
use super::pairing::{Contrast, Pairing, push_once};
use super::scores::{Scores, metrics_of};
use super::{Pairings, Question};
use crate::render::text::listed;
use crate::schema::{Measures, Metric};
use crate::stats;
use crate::store::StoredEval;
use crate::util::hash::ArtifactSha;

/// Every two are compared, which takes too long for more.
const MAX_RANKED: usize = 32;
/// Ranked beside the headline, unless one metric is asked for.
const SHARPER: [&str; 2] = ["expected_accuracy", "kl"];
const SIGNIFICANCE: f64 = 0.05;

#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    /// The model or the artifact that is ranked, where the comparison has several.
    pub of: Option<String>,
    pub dataset: String,
    pub metric: &'static str,
    pub measures: Measures,
    /// The best first. Each of a group is shown to be better than each of the later groups.
    pub groups: Vec<Vec<String>>,
    /// Within a group: the better and the worse of two that can be told apart all the same.
    pub told_apart: Vec<[String; 2]>,
    /// Broken files have no place in the order, whatever they score.
    pub broken: Vec<String>,
}

/// A ranking before its p-values are corrected.
struct Tested {
    ranking: Ranking,
    is_pooled: bool,
    /// The best first.
    labels: Vec<String>,
    /// For every two places in `labels`.
    p_values: Vec<((usize, usize), f64)>,
}

/// `pools` are each artifact's pooled pairings.
pub fn rank(
    pairings: &Pairings,
    pools: &[Vec<&Pairing>],
    items: &ItemsByDataset,
    broken: &HashSet<ArtifactSha>,
    question: &Question,
    notes: &mut Vec<String>,
) -> Result<Vec<Ranking>> {
    let has_several = BTreeSet::from_iter(
        pairings
            .pairings
            .iter()
            .map(|pairing| pairing.baseline.eval.artifact.sha256),
    )
    .len()
        > 1;
    let mut tested = Vec::new();
    for field in fields(pairings, pools) {
        if field.len() >= MAX_RANKED {
            push_once(
                notes,
                format!(
                    "More than {MAX_RANKED} artifacts are not put in order; choose some with --artifact."
                ),
            );
            continue;
        }
        let first = field[0][0];
        let sharper = metrics_of(first.newer_protocol())
            .into_iter()
            .filter(|metric| {
                SHARPER.contains(metric) && question.metric.is_none() && field[0].len() == 1
            });
        for metric in [question.metric.clone()]
            .into_iter()
            .chain(sharper.map(|metric| Some(metric.into())))
        {
            let mut ranked = test(
                &field,
                &pairings.contrast,
                items,
                broken,
                &Question {
                    metric,
                    ..question.clone()
                },
            )?;
            ranked.ranking.of = has_several.then(|| match pairings.contrast {
                Contrast::Artifact => first.baseline.eval.artifact.facts.model.clone(),
                _ => first.other.eval.artifact.name.clone(),
            });
            tested.push(ranked);
        }
    }
    correct_p_values(&mut tested);
    let mut rankings = Vec::from_iter(tested.into_iter().map(Tested::into_ranking));
    rankings.sort_by_key(|ranking| ranking.measures);
    Ok(rankings)
}

/// For each dataset or pool, and each baseline: every artifact's pairings, in one order.
fn fields<'p, 'a>(
    pairings: &'p Pairings<'a>,
    pools: &[Vec<&'p Pairing<'a>>],
) -> Vec<Vec<Vec<&'p Pairing<'a>>>> {
    let single = pairings
        .pairings
        .iter()
        .filter(|pairing| !pairing.is_partial())
        .map(|pairing| vec![pairing]);
    let (mut fields, mut indices) = (Vec::<Vec<Vec<&Pairing>>>::new(), HashMap::new());
    for mut own in single.chain(pools.iter().filter(|pool| !pool.is_empty()).cloned()) {
        let baseline = BTreeSet::from_iter(own.iter().map(|pairing| {
            (
                pairing.baseline.eval.artifact.sha256,
                pairing.baseline.eval.protocol_sha256,
            )
        }));
        let index = *indices.entry(baseline).or_insert(fields.len());
        fields.resize_with(fields.len().max(index + 1), Vec::new);
        own.sort_by_key(|pairing| pairing.baseline.eval.protocol_sha256);
        fields[index].push(own);
    }
    fields
}

/// As among the rows, the pools are a family of their own.
fn correct_p_values(tested: &mut [Tested]) {
    for is_pooled in [false, true] {
        let family = tested
            .iter_mut()
            .filter(|tested| tested.is_pooled == is_pooled);
        let p_values = Vec::from_iter(
            family
                .flat_map(|tested| &mut tested.p_values)
                .map(|(_, p)| p),
        );
        let corrected = stats::holm(&Vec::from_iter(p_values.iter().map(|p| **p)));
        p_values
            .into_iter()
            .zip(corrected)
            .for_each(|(p, corrected)| *p = corrected);
    }
}

/// The baseline's scores on each dataset of the field, and then each artifact's.
fn read_sides(
    field: &[Vec<&Pairing>],
    items: &ItemsByDataset,
    question: &Question,
) -> Result<Vec<Vec<Scores>>> {
    let read = |pairing: &Pairing, entry: &StoredEval| {
        let protocol = pairing.newer_protocol();
        let metric = question
            .metric_of(protocol)
            .unwrap_or(metrics_of(protocol)[0]);
        Scores::read(entry, &items[&entry.eval.dataset.sha256], protocol, metric)
    };
    let mut sides: Vec<Vec<Scores>> = vec![
        field[0]
            .iter()
            .map(|pairing| read(pairing, &pairing.baseline))
            .collect::<Result<_>>()?,
    ];
    for own in field {
        sides.push(
            own.iter()
                .map(|pairing| read(pairing, &pairing.other))
                .collect::<Result<_>>()?,
        );
    }
    Ok(sides)
}

fn test(
    field: &[Vec<&Pairing>],
    contrast: &Contrast,
    items: &ItemsByDataset,
    broken: &HashSet<ArtifactSha>,
    question: &Question,
) -> Result<Tested> {
    let sides = read_sides(field, items, question)?;
    let (metric, is_pooled) = (sides[0][0].metric, field[0].len() > 1);
    let evidence = |a: usize, b: usize| {
        let items = sides[a]
            .iter()
            .zip(&sides[b])
            .flat_map(|(a, b)| a.paired(b, &[]));
        Evidence::new(&Vec::from_iter(items), &sides[0][0], question.scope, false)
    };
    let sign = if Metric(metric).is_lower_better() {
        1.0
    } else {
        -1.0
    };
    let (broken, sound): (Vec<_>, Vec<_>) = (0..sides.len()).partition(|&side| {
        side > 0 && broken.contains(&field[side - 1][0].other.eval.artifact.sha256)
    });
    let mut order = Vec::from_iter(
        sound
            .iter()
            .map(|&side| (side, sign * evidence(side, side).scores().0)),
    );
    order.sort_by(|a, b| a.1.total_cmp(&b.1));
    let places = Vec::from_iter(
        (0..order.len()).flat_map(|worse| (0..worse).map(move |better| (better, worse))),
    );
    let labels = labels(field, contrast);
    Ok(Tested {
        ranking: Ranking {
            of: None,
            dataset: if is_pooled {
                "pooled"
            } else {
                &field[0][0].baseline.eval.dataset.name
            }
            .into(),
            metric: if sides[0].iter().all(|scores| scores.metric == metric) {
                metric
            } else {
                "score"
            },
            measures: Metric(metric).measures(),
            groups: Vec::new(),
            told_apart: Vec::new(),
            broken: broken.iter().map(|&side| labels[side].clone()).collect(),
        },
        is_pooled,
        labels: order
            .iter()
            .map(|(side, _)| labels[*side].clone())
            .collect(),
        p_values: places
            .into_par_iter()
            .map(|(a, b)| ((a, b), evidence(order[a].0, order[b].0).p_value()))
            .collect(),
    })
}

/// The baseline's and then each other's: the shortest kind of name that tells all apart.
fn labels(field: &[Vec<&Pairing>], contrast: &Contrast) -> Vec<String> {
    let others = field.iter().map(|own| own[0]);
    let artifacts = [field[0][0].baseline.eval.artifact]
        .into_iter()
        .chain(others.clone().map(|pairing| pairing.other.eval.artifact));
    let kinds: [Vec<String>; 3] = [
        match contrast {
            Contrast::Artifact => artifacts
                .clone()
                .map(|artifact| artifact.quant().to_owned())
                .collect(),
            Contrast::Setting(baseline) => [baseline.clone()]
                .into_iter()
                .chain(others.filter_map(|pairing| pairing.setting.clone()))
                .collect(),
            Contrast::Release => ["the last release"]
                .into_iter()
                .chain(others.map(|_| "this release"))
                .map(String::from)
                .collect(),
        },
        artifacts
            .clone()
            .map(|artifact| artifact.name.clone())
            .collect(),
        artifacts
            .map(|artifact| format!("{} {}", artifact.name, artifact.sha256.short()))
            .collect(),
    ];
    let distinct = kinds
        .iter()
        .find(|labels| BTreeSet::from_iter(*labels).len() == labels.len());
    distinct.unwrap_or(&kinds[0]).clone()
}

impl Tested {
    fn into_ranking(self) -> Ranking {
        let Self {
            mut ranking,
            labels,
            p_values,
            ..
        } = self;
        let mut group_of = Vec::new();
        for (place, label) in labels.iter().enumerate() {
            let mut across = p_values
                .iter()
                .filter(|((better, worse), _)| (better + 1..=*worse).contains(&place));
            if across.all(|(_, p)| *p < SIGNIFICANCE) {
                ranking.groups.push(Vec::new());
            }
            group_of.push(ranking.groups.len());
            ranking.groups[group_of[place] - 1].push(label.clone());
        }
        let within = p_values
            .iter()
            .filter(|((a, b), p)| *p < SIGNIFICANCE && group_of[*a] == group_of[*b]);
        ranking.told_apart = within
            .map(|((a, b), _)| [labels[*a].clone(), labels[*b].clone()])
            .collect();
        ranking
    }
}

impl Ranking {
    pub fn subject(&self) -> String {
        self.of.as_ref().map_or(self.dataset.clone(), |of| {
            format!("{of} on {}", self.dataset)
        })
    }

    pub fn in_words(&self) -> String {
        let group = |group: &Vec<String>| {
            let beaten = |better: &String| {
                let worse = Vec::from_iter(
                    self.told_apart
                        .iter()
                        .filter(|pair| pair[0] == *better)
                        .map(|pair| pair[1].clone()),
                );
                (!worse.is_empty()).then(|| format!("{better} is better than {}", listed(&worse)))
            };
            match (&group[..], Vec::from_iter(group.iter().filter_map(beaten))) {
                ([only], _) => only.clone(),
                (_, exceptions) if exceptions.is_empty() => {
                    format!("{} cannot be told apart", listed(group))
                }
                (_, exceptions) => format!(
                    "{} cannot be told apart, except that {}",
                    listed(group),
                    exceptions.join(", and ")
                ),
            }
        };
        let order = Vec::from_iter(self.groups.iter().map(group)).join("; then ");
        match self.broken.len() {
            0 => order,
            1 => format!("{order}; {} is broken", self.broken[0]),
            _ => format!("{order}; {} are broken", listed(&self.broken)),
        }
    }
}
