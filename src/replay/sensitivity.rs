//! How far rounding alone moves the logits of one file. It differs severalfold between models.

use anyhow::Result;

use super::Gaps;
use crate::engine::{Backend, Forcer};
use crate::schema::Generation;

/// So many tokens of a response are compared, and about so many in all.
const TOKENS_OF_ONE: usize = 64;
const TOKENS_IN_ALL: usize = 384;

/// Feeds each response after its prompt in one batch, and then token by token. Returns the root
/// mean square by which the lead of the likeliest token over the second differs between the two.
pub fn lead_noise<'a>(
    backend: &dyn Backend,
    generation: &Generation,
    sequences: impl Iterator<Item = [&'a [i32]; 2]>,
) -> Result<f64> {
    let (mut batched, mut single) = (backend.forcer(generation)?, backend.forcer(generation)?);
    single.feed_singly();
    let mut gaps = Gaps::default();
    for [prompt, response] in sequences {
        let sequence = [prompt, &response[..response.len().min(TOKENS_OF_ONE)]];
        let mut pairs = Vec::new();
        let leads = leads_of(&mut *batched, sequence, |_, logits| {
            let pair = two_likeliest(logits);
            pairs.push(pair);
            pair
        })?;
        let again = leads_of(&mut *single, sequence, |position, _| pairs[position])?;
        gaps.extend(Gaps::between(leads.iter().zip(&again)));
        if gaps.tokens() >= TOKENS_IN_ALL {
            break;
        }
    }
    Ok(gaps.root_mean_square())
}

/// At each position, how far the first of the tokens that `choose` names leads the second.
fn leads_of(
    forcer: &mut dyn Forcer,
    [prompt, response]: [&[i32]; 2],
    mut choose: impl FnMut(usize, &[f32]) -> [usize; 2],
) -> Result<Vec<f32>> {
    let mut leads = Vec::new();
    forcer.begin(prompt, response)?;
    while let Some(rows) = forcer.next_rows()? {
        for logits in rows {
            let [first, second] = choose(leads.len(), logits);
            leads.push(logits[first] - logits[second]);
        }
    }
    Ok(leads)
}

fn two_likeliest(logits: &[f32]) -> [usize; 2] {
    let likeliest_but = |other| {
        let tokens = (0..logits.len()).filter(|&token| Some(token) != other);
        tokens
            .max_by(|&a, &b| logits[a].total_cmp(&logits[b]))
            .unwrap_or(0)
    };
    let first = likeliest_but(None);
    [first, likeliest_but(Some(first))]
}
