//! Goodness of pronunciation (GOP): how much each aligned phone sounds like itself.
//!
//! A network gives each pdf a posterior at each frame. A phone's posterior is the sum over the pdfs
//! that it can use. Its logarithm is averaged over the frames of an aligned phone, for every phone
//! of the model. The GOP is the aligned phone's own average minus the best one, and so at most 0:
//!
//! ```text
//! frames aligned to AE      average log-posterior     AE -1.5    EH -0.4    IH -3.0
//! GOP                       -1.5 - (-0.4) = -1.1
//! ```
//!
//! A model has several phones for one sound, such as `AE_B` and `AE_E`. So phones are first mapped
//! to *pure phones*.

use std::ops::Range;

use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;

/// The log-posterior that a skipped phone has at every frame. It is Kaldi's number.
const SKIPPED_LOG_POSTERIOR: f32 = -10.0;

/// Scores the pronunciation of one model's phones.
pub struct GopScorer {
    pdf_count: usize,
    /// For each pure phone, the pdfs that it can use. `None` if it is skipped.
    pdfs_of_phone: Vec<Option<Vec<u32>>>,
}

/// The average log-posterior of each pure phone over some frames. It is indexed by that phone.
pub struct PhoneAverages(pub Vec<f32>);

impl GopScorer {
    /// `pure_phone_of` maps the model's phones. The pure phones in `skipped`, such as silence, do
    /// not compete with the others.
    pub fn new(
        ids: &TransitionIds,
        pure_phone_of: impl Fn(u32) -> Result<u32>,
        skipped: &[u32],
    ) -> Result<Self> {
        let mut pdfs_of_phone: Vec<Vec<u32>> = Vec::new();
        for (_, id) in ids.iter() {
            let phone = pure_phone_of(id.phone)? as usize;
            ensure!(
                phone <= limits::DIM,
                "a phone must be at most the limit of {}, not {phone}",
                limits::DIM
            );
            if phone >= pdfs_of_phone.len() {
                pdfs_of_phone.resize(phone + 1, Vec::new());
            }
            pdfs_of_phone[phone].push(id.pdf);
        }
        let distinct_unless_skipped = |(phone, mut pdfs): (u32, Vec<u32>)| {
            pdfs.sort_unstable();
            pdfs.dedup();
            (!skipped.contains(&phone)).then_some(pdfs)
        };
        Ok(Self {
            pdf_count: ids.pdfs(),
            pdfs_of_phone: (0..)
                .zip(pdfs_of_phone)
                .map(distinct_unless_skipped)
                .collect(),
        })
    }

    /// Fails if the model has no such pure phone.
    pub fn is_skipped(&self, pure_phone: u32) -> Result<bool> {
        match self.pdfs_of_phone.get(pure_phone as usize) {
            Some(pdfs) => Ok(pdfs.is_none()),
            None => bail!("the model has no phone {}", pure_phone as i32),
        }
    }

    /// Averages over some rows of `posteriors`, which has a probability for each pdf.
    pub fn averages(&self, posteriors: &Matrix, frames: Range<usize>) -> Result<PhoneAverages> {
        ensure!(
            posteriors.cols() == self.pdf_count,
            "the posteriors have {} columns, but the model has {} pdfs",
            posteriors.cols(),
            self.pdf_count
        );
        let mut sums = vec![0.0; self.pdfs_of_phone.len()];
        for frame in frames.clone() {
            let row = posteriors.row(frame);
            for (sum, pdfs) in sums.iter_mut().zip(&self.pdfs_of_phone) {
                *sum += match pdfs {
                    Some(pdfs) => pdfs.iter().map(|&pdf| row[pdf as usize]).sum::<f32>().ln(),
                    None => SKIPPED_LOG_POSTERIOR,
                };
            }
        }
        for sum in &mut sums {
            *sum /= frames.len() as f32;
        }
        Ok(PhoneAverages(sums))
    }
}

impl PhoneAverages {
    /// The GOP of frames that were aligned to `pure_phone`, which must be one of the model's.
    pub fn gop(&self, pure_phone: u32) -> f32 {
        let best = self.0.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        self.0[pure_phone as usize] - best
    }
}
