//! The equal error rate (EER) of scored trials: the share of *target* trials, those of one speaker,
//! that a threshold rejects, when it accepts as large a share of the others.

use crate::error::{Result, ensure};

pub struct EqualErrorRate {
    /// From 0 to 1.
    pub rate: f32,
    pub threshold: f32,
}

impl EqualErrorRate {
    /// As in Kaldi, the threshold is one of the targets' scores, and nothing is interpolated.
    pub fn of(mut targets: Vec<f32>, mut nontargets: Vec<f32>) -> Result<Self> {
        ensure!(!targets.is_empty(), "it has no target trial");
        ensure!(!nontargets.is_empty(), "it has no nontarget trial");
        targets.sort_by(f32::total_cmp);
        nontargets.sort_by(|a, b| b.total_cmp(a));

        let has_crossed = |&rejected: &usize| {
            let accepted = nontargets.len() as u64 * rejected as u64 / targets.len() as u64;
            nontargets[accepted as usize] < targets[rejected]
        };
        let last = targets.len() - 1;
        let rejected = (0..last).find(has_crossed).unwrap_or(last);
        Ok(Self {
            rate: (rejected as f64 / targets.len() as f64) as f32,
            threshold: targets[rejected],
        })
    }
}
