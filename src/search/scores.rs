//! One frame's scores, as the costs of arcs.

use crate::error::{Result, bail, ensure};
use crate::model::hmm::TransitionIds;

/// Says what an arc's input costs in the current frame.
pub struct FrameScores {
    /// The pdf of each transition-id. Epsilon has one of its own, after the model's.
    pdf_of_input: Vec<u32>,
    /// Minus each pdf's log-likelihood. Epsilon's is infinite, so that an epsilon arc needs no
    /// branch to keep it from consuming the frame.
    costs: Vec<f32>,
}

/// A view of [`FrameScores`] that a loop can hold in registers.
#[derive(Clone, Copy)]
pub struct InputCosts<'a> {
    pdf_of_input: &'a [u32],
    costs: &'a [f32],
}

impl InputCosts<'_> {
    /// The unscaled cost. `None` if the model has no such transition-id.
    #[inline(always)]
    pub fn get(self, input: u32) -> Option<f32> {
        let pdf = *self.pdf_of_input.get(input as usize)?;
        self.costs.get(pdf as usize).copied()
    }
}

impl FrameScores {
    pub fn new(ids: &TransitionIds) -> Self {
        let mut pdf_of_input = vec![ids.pdfs() as u32];
        pdf_of_input.extend(ids.iter().map(|(_, id)| id.pdf));
        Self {
            pdf_of_input,
            costs: vec![f32::INFINITY; ids.pdfs() + 1],
        }
    }

    pub fn pdfs(&self) -> usize {
        self.costs.len() - 1
    }

    pub fn highest_input(&self) -> usize {
        self.pdf_of_input.len() - 1
    }

    /// `None` for epsilon, and for an input that the model does not have.
    pub fn pdf(&self, input: u32) -> Option<u32> {
        let pdf = *self.pdf_of_input.get(input as usize)?;
        (pdf as usize != self.pdfs()).then_some(pdf)
    }

    pub fn input_costs(&self) -> InputCosts<'_> {
        InputCosts {
            pdf_of_input: &self.pdf_of_input,
            costs: &self.costs,
        }
    }

    /// Takes the log-likelihoods of a frame. Minus infinity is allowed, and rules a pdf out.
    pub fn load(&mut self, frame: usize, log_likelihoods: &[f32]) -> Result<()> {
        ensure!(
            log_likelihoods.len() == self.pdfs(),
            "the scores have {} columns, but the model has {} pdfs",
            log_likelihoods.len(),
            self.pdfs()
        );
        let is_usable = |score: f32| score < f32::INFINITY;
        let mut are_usable = true;
        for (cost, &score) in self.costs.iter_mut().zip(log_likelihoods) {
            *cost = -score;
            are_usable &= is_usable(score);
        }
        if !are_usable && let Some(score) = log_likelihoods.iter().find(|&&s| !is_usable(s)) {
            bail!("frame {frame} has the score {score}, which is not a finite number");
        }
        Ok(())
    }
}
