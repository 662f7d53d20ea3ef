//! Adapts a GMM to a speaker, by fMLLR.
//!
//! *fMLLR* (feature-space maximum likelihood linear regression) finds the affine transform that
//! makes a speaker's features likeliest under the model. It needs to know which Gaussians each
//! frame belongs to, and a first alignment tells that:
//!
//! ```text
//! alignment ─> Posteriors ─> SilenceWeight ─> GaussianPosteriors ─> FmllrStats ─> transform
//!                                               ^                     ^
//!                                  the model that aligned     the model to adapt to
//! ```
//!
//! The two models may be one. Recipes mostly have two with the same Gaussians in the same order:
//! `final.alimdl` for plain features, and `final.mdl` for transformed ones.

mod compose;
mod estimate;
mod gaussians;
mod rescore;
mod silence;
mod stats;
#[cfg(test)]
mod tests;

pub use compose::compose_transforms;
pub use estimate::FmllrOptions;
pub use gaussians::GaussianPosteriors;
pub use rescore::TimedLattice;
pub use silence::SilenceWeight;
pub use stats::FmllrStats;
