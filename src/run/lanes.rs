//! Which artifacts run on which GPUs.

use std::sync::mpsc;

use anyhow::{Result, anyhow};

use super::plan::Work;
use crate::engine::{self, Device, EngineOptions};

/// The share of a card that weights may take; the rest is for the KV cache and buffers.
const WEIGHTS_SHARE: f64 = 0.75;
/// A card with less free memory than this has no room for a back end's own buffers.
const LEAST_FREE_BYTES: u64 = 1 << 30;

/// Artifacts that run one after another on the same GPUs.
#[derive(Debug, PartialEq, Eq)]
struct Lane {
    /// `None` is every GPU, or the CPU where there is none.
    gpus: Option<Vec<usize>>,
    /// Indices into the sizes.
    artifacts: Vec<usize>,
}

/// Calls `score` and then `finish` with each artifact's work. Several GPUs score at once, and none
/// waits for `finish`, which is the CPU's part.
pub fn run(
    artifacts: &[&[Work]],
    options: &EngineOptions,
    score: impl Fn(&[Work], &EngineOptions) -> Result<()> + Sync,
    finish: impl Fn(&[Work]) -> Result<()> + Sync,
) -> Result<()> {
    if artifacts.is_empty() {
        return Ok(());
    }
    if engine::gpus().is_empty() {
        let mut each = artifacts.iter();
        return each.try_for_each(|work| score(work, options).and_then(|()| finish(work)));
    }
    let (scored, to_finish) = mpsc::channel::<usize>();
    std::thread::scope(|scope| {
        let finish = &finish;
        let finisher =
            scope.spawn(move || to_finish.iter().try_for_each(|it| finish(artifacts[it])));
        let result = on_gpus(artifacts, options, move |index, options| {
            score(artifacts[index], options)?;
            Ok(scored.send(index)?)
        });
        // If the finisher has failed, its error is why nothing more could be sent to it.
        finisher
            .join()
            .map_err(|_| anyhow!("the engine crashed"))?
            .and(result)
    })
}

fn on_gpus(
    artifacts: &[&[Work]],
    options: &EngineOptions,
    score: impl Fn(usize, &EngineOptions) -> Result<()> + Sync,
) -> Result<()> {
    let sizes: Vec<_> = artifacts
        .iter()
        .map(|work| work[0].group.eval().artifact.facts.size_bytes)
        .collect();
    let memories: Vec<_> = engine::gpus().iter().map(usable_bytes).collect();
    for stage in stages(&sizes, &memories) {
        let score = &score;
        let lanes = stage.len();
        std::thread::scope(|scope| {
            let spawn = |lane: Lane| {
                let options = EngineOptions {
                    gpus: lane.gpus,
                    lanes,
                    ..options.clone()
                };
                scope.spawn(move || {
                    lane.artifacts
                        .iter()
                        .try_for_each(|&index| score(index, &options))
                })
            };
            let threads: Vec<_> = stage.into_iter().map(spawn).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| anyhow!("the engine crashed"))?)
        })?;
    }
    Ok(())
}

/// Free memory counts only where another program holds much of the card, so that runs on idle cards repeat.
fn usable_bytes(gpu: &Device) -> u64 {
    match gpu.free_bytes {
        ..LEAST_FREE_BYTES => 0,
        free if free < gpu.memory_bytes / 8 * 7 => free,
        _ => gpu.memory_bytes,
    }
}

/// Stages, one after another, of lanes that run at once: first a lane for each card, and then
/// one on all cards for what fits on none. Sizes decide, never a clock, so a run repeats.
fn stages(artifact_bytes: &[u64], gpu_bytes: &[u64]) -> Vec<Vec<Lane>> {
    let mut single: Vec<_> = (0..gpu_bytes.len())
        .map(|gpu| Lane {
            gpus: Some(vec![gpu]),
            artifacts: Vec::new(),
        })
        .collect();
    let with_room = Vec::from_iter((0..gpu_bytes.len()).filter(|&gpu| gpu_bytes[gpu] > 0));
    let mut split = Lane {
        gpus: Some(with_room).filter(|it| (1..gpu_bytes.len()).contains(&it.len())),
        artifacts: Vec::new(),
    };
    for (artifact, &bytes) in artifact_bytes.iter().enumerate() {
        let fits = |&(_, &memory): &(&mut Lane, &u64)| {
            gpu_bytes.len() > 1 && bytes as f64 <= memory as f64 * WEIGHTS_SHARE
        };
        let load = |lane: &Lane| {
            lane.artifacts
                .iter()
                .map(|&a| artifact_bytes[a])
                .sum::<u64>()
        };
        let lightest = single
            .iter_mut()
            .zip(gpu_bytes)
            .filter(fits)
            .map(|(lane, _)| lane)
            .min_by_key(|lane| load(lane));
        lightest.unwrap_or(&mut split).artifacts.push(artifact);
    }
    let mut stages = vec![single, vec![split]];
    for stage in &mut stages {
        stage.retain(|lane| !lane.artifacts.is_empty());
    }
    stages.retain(|stage| !stage.is_empty());
    stages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane(gpus: Option<usize>, artifacts: &[usize]) -> Lane {
        Lane {
            gpus: gpus.map(|gpu| vec![gpu]),
            artifacts: artifacts.to_vec(),
        }
    }

    #[test]
    fn with_no_gpu_or_one_the_artifacts_run_in_order() {
        for gpus in [&[][..], &[80]] {
            assert_eq!(stages(&[5, 90, 5], gpus), [[lane(None, &[0, 1, 2])]]);
        }
    }

    #[test]
    fn a_card_that_another_program_fills_gets_no_artifact() {
        let card = |free_gib: u64| Device {
            backend: "CUDA".into(),
            name: "H100".into(),
            memory_bytes: 80 << 30,
            free_bytes: free_gib << 30,
        };
        let memories = [0, 79, 10].map(|free| usable_bytes(&card(free)) >> 30);
        assert_eq!(memories, [0, 80, 10]);
        let both = Lane {
            gpus: Some(vec![1, 2]),
            artifacts: vec![2],
        };
        assert_eq!(
            stages(&[20, 20, 70], &memories),
            [vec![lane(Some(1), &[0, 1])], vec![both]]
        );
    }

    #[test]
    fn each_card_gets_its_own_artifacts_and_one_too_large_is_split_afterwards() {
        assert_eq!(
            stages(&[30, 100, 5, 5, 50], &[80, 24]),
            [
                vec![lane(Some(0), &[0, 4]), lane(Some(1), &[2, 3])],
                vec![lane(None, &[1])]
            ]
        );
    }
}
