//! Makes silence count for less in posteriors, since it says little about the speaker.

use crate::error::{Result, ensure};
use crate::io::{Posterior, Posteriors};
use crate::model::hmm::TransitionIds;

/// A factor for the transition-ids of some phones.
pub struct SilenceWeight {
    pub phones: Vec<u32>,
    pub weight: f32,
    /// Whether a frame is scaled as a whole, by as much as it would lose if its silence were.
    pub distribute: bool,
}

impl SilenceWeight {
    /// The weighted posteriors. Entries whose factor is 0 are left out.
    pub fn apply(&self, ids: &TransitionIds, posteriors: &Posteriors) -> Result<Posteriors> {
        let mut weighted = Posteriors::default();
        let mut factors = Vec::new();
        for frame in posteriors.frames() {
            factors.clear();
            for posterior in frame {
                let phone = ids.get(posterior.id as u32)?.phone;
                let is_silence = self.phones.contains(&phone);
                factors.push(if is_silence { self.weight } else { 1.0 });
            }
            if self.distribute {
                let factor = average_factor(frame, &factors)?;
                factors.fill(factor);
            }
            let kept = frame
                .iter()
                .zip(&factors)
                .filter(|(_, factor)| **factor != 0.0);
            weighted.push_frame(kept.map(|(posterior, factor)| posterior.scaled(*factor)));
        }
        Ok(weighted)
    }
}

/// The average of the entries' factors, each by its weight. It is 1 for a frame without weight.
fn average_factor(frame: &[Posterior], factors: &[f32]) -> Result<f32> {
    let mut total = 0.0;
    let mut scaled_total = 0.0;
    for (posterior, factor) in frame.iter().zip(factors) {
        ensure!(
            posterior.weight >= 0.0,
            "a weight of {} cannot be distributed over its frame",
            posterior.weight
        );
        total += posterior.weight;
        scaled_total += posterior.weight * factor;
    }
    Ok(if total == 0.0 {
        1.0
    } else {
        scaled_total / total
    })
}
