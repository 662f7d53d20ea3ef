//! The *back end*: what a recipe trains after the network, to prepare its embeddings and score them.

use super::pairs::PairScores;
use super::plda::{Plda, PldaOptions};
use super::vectors::{check_dim, divide, dot, length, relative_length, subtract};
use crate::error::{Result, ensure, error};
use crate::features::Projection;
use crate::matrix::Matrix;
use crate::pipeline::Folder;

pub const MEAN_FILE: &str = "mean.vec";
pub const TRANSFORM_FILE: &str = "transform.mat";
pub const PLDA_FILE: &str = "plda";

pub struct Backend {
    /// The mean of the network's output over all speakers.
    mean: Vec<f32>,
    transform: Option<Projection>,
    pub plda: Option<Plda>,
}

impl Backend {
    /// One that only scales embeddings of dimension `dim`, and compares them by cosines.
    pub fn untrained(dim: usize) -> Self {
        Self {
            mean: vec![0.0; dim],
            transform: None,
            plda: None,
        }
    }

    /// That of a folder, for embeddings of dimension `dim`. Only the mean must be there.
    pub fn read(folder: &Folder, dim: usize) -> Result<Self> {
        let context = &folder.context;
        let mut backend = Self::untrained(dim);
        let name = folder.require(&[MEAN_FILE])?;
        backend.mean = context.read(&name)?;
        check_dim(&backend.mean, dim, "the network gives").map_err(|error| error.in_file(&name))?;

        if let Some(name) = folder.find(TRANSFORM_FILE) {
            let transform = Projection::transform(&context.read(&name)?, dim);
            backend.transform = Some(transform.map_err(|error| error.in_file(&name))?);
        }
        if let Some(name) = folder.find(PLDA_FILE) {
            let plda: Plda = context.read(&name)?;
            if plda.dim() != backend.dim() {
                let error = error!(
                    "the PLDA has dimension {}, but the model's vectors have {}",
                    plda.dim(),
                    backend.dim()
                );
                return Err(error.in_file(&name));
            }
            backend.plda = Some(plda);
        }
        Ok(backend)
    }

    /// The dimension of a prepared vector.
    pub fn dim(&self) -> usize {
        match &self.transform {
            Some(transform) => transform.outputs,
            None => self.mean.len(),
        }
    }

    /// Centres and transforms what the network gives for an utterance, and scales it to the root of
    /// its dimension.
    pub fn prepare(&self, mut embedding: Matrix) -> Result<Vec<f32>> {
        ensure!(
            embedding.rows() == 1,
            "the audio is too short for the speaker model's network"
        );
        subtract(embedding.as_mut_slice(), &self.mean);
        if let Some(transform) = &self.transform {
            embedding = transform.of(&embedding)?;
        }
        let mut vector = embedding.into_vec();
        let length = relative_length(&vector);
        ensure!(
            length.is_finite(),
            "the speaker model gives NaN or infinity"
        );
        divide(&mut vector, length);
        Ok(vector)
    }

    pub fn score(&self, a: &[f32], b: &[f32]) -> Result<f64> {
        for vector in [a, b] {
            check_dim(vector, self.dim(), "the model's have")?;
        }
        let Some(plda) = &self.plda else {
            // A vector of zeros is like no other, and gets a cosine of 0.
            return Ok(dot(a, b) / (length(a) * length(b)).max(f64::MIN_POSITIVE));
        };
        let whiten = |vector| plda.whiten(vector, 1, PldaOptions::default());
        Ok(plda.enrol(&whiten(a)?, 1).score(&whiten(b)?))
    }

    /// `vectors` has a row for each prepared vector of a recording.
    pub fn score_pairs(&self, vectors: &Matrix, target_energy: f32) -> Result<PairScores> {
        match &self.plda {
            Some(plda) => PairScores::by_plda(vectors, plda, target_energy, PldaOptions::default()),
            None => Ok(PairScores::by_cosine(vectors)),
        }
    }
}
