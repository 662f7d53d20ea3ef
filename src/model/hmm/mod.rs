//! The hidden Markov models (HMMs) of an acoustic model.
//!
//! A *pdf* is an output distribution: one mixture of a GMM, or one output of a network. Three
//! objects say which pdf scores which HMM state:
//!
//! - The [`Topology`] gives each phone its states, and each state a *pdf class*: a small number,
//!   usually the state's own.
//! - The [`Tree`] maps a pdf class, the phone and its neighbours to a pdf.
//! - The [`TransitionModel`] lists each combination of phone, state and pdf that the tree allows.
//!
//! ```text
//! topology           phone 5, state 0: pdf class 0, with transitions to states 0 and 1
//! tree               class 0 of phone 5: pdf 12 after a vowel, otherwise pdf 13
//! transition model   (phone 5, state 0, pdf 12) and (phone 5, state 0, pdf 13),
//!                    each with probabilities for its own two transitions
//! ```

mod ids;
#[cfg(feature = "search")]
mod phones;
mod topology;
mod transitions;
mod tree;

pub use ids::{TransitionId, TransitionIds, unknown_transition_id};
#[cfg(feature = "search")]
pub use phones::PhoneSpan;
pub use topology::{State as HmmState, Topology};
pub use transitions::{TransitionModel, TransitionState};
pub use tree::{PdfPair, Tree};
