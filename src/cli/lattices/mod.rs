//! Tools that copy, prune and search lattices.

mod copy;
mod frames;
mod paths;
mod prune;

use super::catalog::{Entry, table_tool};
use crate::error::{Result, ensure};
use crate::lattice::Scales;

#[rustfmt::skip]
pub const TOOLS: &[Entry] = &[
    table_tool::<copy::Copy>("lattice-copy", "\"ark:gunzip -c lat.1.gz |\" ark,t:-"),
    table_tool::<copy::Scale>("lattice-scale", "--inv-acoustic-scale=10 ark:1.lats ark:scaled.lats"),
    table_tool::<copy::AddPenalty>("lattice-add-penalty", "--word-ins-penalty=0.5 ark:1.lats ark:penalised.lats"),
    table_tool::<prune::Prune>("lattice-prune", "--acoustic-scale=0.1 --beam=4 ark:1.lats ark:pruned.lats"),
    table_tool::<prune::Determinize>("lattice-determinize-pruned", "--acoustic-scale=0.1 --beam=6 ark:raw.lats ark:1.lats"),
    table_tool::<prune::Determinize>("lattice-determinize-pruned-parallel", "--num-threads=4 --acoustic-scale=0.1 ark:raw.lats ark:1.lats"),
    table_tool::<paths::BestPath>("lattice-best-path", "--acoustic-scale=0.1 ark:1.lats ark,t:words.int ark:1.ali"),
    table_tool::<paths::OneBest>("lattice-1best", "--acoustic-scale=0.1 ark:1.lats ark:best.lats"),
    table_tool::<paths::ToNbest>("lattice-to-nbest", "--acoustic-scale=0.1 --n=10 ark:1.lats ark:nbest.lats"),
    table_tool::<paths::NbestToLinear>("nbest-to-linear", "ark:nbest.lats ark:1.ali ark,t:words.int"),
    table_tool::<paths::LinearToNbest>("linear-to-nbest", "ark:1.ali ark:words.int '' '' ark:nbest.lats"),
    table_tool::<frames::ToPost>("lattice-to-post", "--acoustic-scale=0.1 ark:1.lats ark:1.post"),
    table_tool::<frames::MeanDepth>("lattice-depth", "ark:1.lats ark,t:-"),
    table_tool::<frames::DepthPerFrame>("lattice-depth-per-frame", "ark:1.lats ark,t:-"),
];

/// For tools that compare paths.
#[derive(clap::Args)]
pub struct PathScales {
    /// The factor of acoustic costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    acoustic_scale: f32,
    /// The factor of graph costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    lm_scale: f32,
}

impl PathScales {
    pub fn scales(&self) -> Scales {
        Scales {
            graph: self.lm_scale,
            acoustic: self.acoustic_scale,
        }
    }

    /// Fails on a scale of zero, as those of Kaldi's tools do that would have to undo it.
    pub fn nonzero(&self) -> Result<Scales> {
        refuse_zero("--acoustic-scale", self.acoustic_scale)?;
        refuse_zero("--lm-scale", self.lm_scale)?;
        Ok(self.scales())
    }
}

/// For tools that take the acoustic scale or its inverse.
#[derive(clap::Args)]
pub struct AcousticScale {
    /// The factor of acoustic costs
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    acoustic_scale: f32,
    /// Its inverse, which is the weight of the language model
    #[arg(long, default_value_t = 1.0, value_name = "X")]
    inv_acoustic_scale: f32,
}

impl AcousticScale {
    pub fn value(&self) -> Result<f32> {
        if self.inv_acoustic_scale == 1.0 {
            return Ok(self.acoustic_scale);
        }
        ensure!(
            self.acoustic_scale == 1.0,
            "give --acoustic-scale or --inv-acoustic-scale, not both"
        );
        refuse_zero("--inv-acoustic-scale", self.inv_acoustic_scale)?;
        Ok(self.inv_acoustic_scale.recip())
    }
}

fn refuse_zero(option: &str, scale: f32) -> Result<()> {
    ensure!(scale != 0.0, "{option} cannot be zero");
    Ok(())
}
