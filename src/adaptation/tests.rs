//! Compares fMLLR with its formulas, computed one term at a time in f64.

use nalgebra::{DMatrix, DVector};

use super::estimate::{Fmllr, UpdateType};
use super::*;
use crate::io::{Posterior, Posteriors, read_bytes};
use crate::matrix::Matrix;
use crate::model::gmm::Mixtures;
use crate::model::hmm::{TransitionIds, TransitionModel, Tree};
use crate::random::Random;

const DIM: usize = 5;
const GAUSSIANS: usize = 3;
/// More than two batches.
const FRAMES: usize = 300;

/// One phone with two states. Transition-ids 1 and 2 have pdf 0, and 3 and 4 have pdf 1.
fn transition_ids() -> TransitionIds {
    let tree = "ContextDependency 1 0 ToPdf TE -1 2 ( CE 0 CE 1 ) EndContextDependency ";
    let topology = "<Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>
        <State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>
        <State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>
        <State> 2 </State> </TopologyEntry> </Topology>";
    let tree: Tree = read_bytes(tree).unwrap();
    let model = TransitionModel::new(&tree, read_bytes(topology).unwrap()).unwrap();
    model.transition_ids().unwrap()
}

fn random_mixtures(random: &mut Random) -> Mixtures {
    let mut matrix = |least: f32| {
        let mut text = String::new();
        for index in 1..=GAUSSIANS * DIM {
            text += &(least + 2.0 * random.uniform()).to_string();
            text += if index % DIM == 0 { "\n" } else { " " };
        }
        text
    };
    let mut text = format!("<DIMENSION> {DIM} <NUMPDFS> 2 ");
    for _ in 0..2 {
        text += "<DiagGMM> <WEIGHTS> [ 0.2 0.3 0.5 ] ";
        text += &format!("<MEANS_INVVARS> [\n{}] ", matrix(-1.0));
        text += &format!("<INV_VARS> [\n{}] </DiagGMM> ", matrix(0.5));
    }
    read_bytes(text).unwrap()
}

/// An utterance, with one model that shares its frames and another to adapt to.
struct Problem {
    aligning: Mixtures,
    target: Mixtures,
    features: Matrix,
    posteriors: Posteriors,
}

/// The sums of `stats.rs`.
struct SlowStats {
    count: f64,
    linear: Vec<DVector<f64>>,
    quadratic: Vec<DMatrix<f64>>,
}

impl Problem {
    fn random(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut posteriors = Posteriors::default();
        for _ in 0..FRAMES {
            let entries = random.below(4);
            posteriors.push_frame((0..entries).map(|_| Posterior {
                id: 1 + random.below(4) as i32,
                weight: random.uniform(),
            }));
        }
        Self {
            aligning: random_mixtures(&mut random),
            target: random_mixtures(&mut random),
            features: Matrix::from_fn(FRAMES, DIM, |_, _| 0.5 + random.gaussian()),
            posteriors,
        }
    }

    fn estimate(&self, update_type: UpdateType, sweeps: u16) -> Fmllr {
        let ids = transition_ids();
        let computed =
            GaussianPosteriors::compute(&self.aligning, &ids, &self.features, &self.posteriors);
        let mut stats = FmllrStats::new(DIM).unwrap();
        stats
            .add(&self.target, &self.features, &computed.unwrap().posteriors)
            .unwrap();
        stats.estimate(&FmllrOptions {
            fmllr_update_type: update_type,
            fmllr_min_count: 10.0,
            fmllr_num_iters: sweeps,
        })
    }

    /// The posterior of each Gaussian of a pdf.
    fn slow_shares(&self, pdf: u32, frame: &[f32]) -> DVector<f64> {
        let mixture = self.aligning.get(pdf).unwrap();
        let likelihoods = DVector::from_fn(GAUSSIANS, |gaussian, _| {
            let mut log = f64::from(mixture.constants()[gaussian]);
            for (i, &x) in frame.iter().enumerate() {
                log += f64::from(mixture.means_over_variances()[(gaussian, i)] * x);
                log -= f64::from(0.5 * mixture.inverse_variances()[(gaussian, i)] * x * x);
            }
            log.exp()
        });
        &likelihoods / likelihoods.sum()
    }

    fn slow_stats(&self) -> SlowStats {
        let mut stats = SlowStats {
            count: 0.0,
            linear: vec![DVector::zeros(DIM + 1); DIM],
            quadratic: vec![DMatrix::zeros(DIM + 1, DIM + 1); DIM],
        };
        for (frame, entries) in self.features.each_row().zip(self.posteriors.frames()) {
            let x = DVector::from_column_slice(frame).map(f64::from).push(1.0);
            for entry in entries {
                let pdf = (entry.id as u32 - 1) / 2;
                let mixture = self.target.get(pdf).unwrap();
                for (gaussian, share) in self.slow_shares(pdf, frame).iter().enumerate() {
                    let weight = share * f64::from(entry.weight);
                    stats.count += weight;
                    for i in 0..DIM {
                        let m = f64::from(mixture.means_over_variances()[(gaussian, i)]);
                        let p = f64::from(mixture.inverse_variances()[(gaussian, i)]);
                        stats.linear[i] += weight * m * &x;
                        stats.quadratic[i] += weight * p * &x * x.transpose();
                    }
                }
            }
        }
        stats
    }
}

impl SlowStats {
    /// The derivative of the objective by each value of the transform, per frame.
    fn gradient(&self, transform: &Matrix) -> DMatrix<f64> {
        let transform = DMatrix::from_fn(DIM, DIM + 1, |row, col| f64::from(transform[(row, col)]));
        let inverse = transform
            .columns(0, DIM)
            .into_owned()
            .try_inverse()
            .unwrap();
        let mut gradient = inverse.transpose().insert_column(DIM, 0.0);
        for row in 0..DIM {
            let of_data = &self.linear[row] - &self.quadratic[row] * transform.row(row).transpose();
            let total = gradient.row(row) + of_data.transpose() / self.count;
            gradient.set_row(row, &total);
        }
        gradient
    }
}

#[test]
fn each_update_type_reaches_the_maximum_of_the_values_that_it_may_change() {
    let types = [
        UpdateType::Full,
        UpdateType::Diagonal,
        UpdateType::Offset,
        UpdateType::None,
    ];
    for (seed, update_type) in (1..).zip(types) {
        let problem = Problem::random(seed);
        let fmllr = problem.estimate(update_type, 1000);
        let slow = problem.slow_stats();
        approx::assert_relative_eq!(fmllr.count, slow.count, max_relative = 1e-5);
        assert_eq!(fmllr.refusal, None);
        assert_eq!(fmllr.improvement > 0.0, update_type != UpdateType::None);

        let gradient = slow.gradient(&fmllr.transform);
        for row in 0..DIM {
            for col in 0..=DIM {
                let may_change = match update_type {
                    UpdateType::Full => true,
                    UpdateType::Diagonal => col == row || col == DIM,
                    UpdateType::Offset => col == DIM,
                    UpdateType::None => false,
                };
                if may_change {
                    approx::assert_abs_diff_eq!(gradient[(row, col)], 0.0, epsilon = 2e-3);
                } else {
                    assert_eq!(fmllr.transform[(row, col)], f32::from(row == col));
                }
            }
        }
    }
}

#[test]
fn features_that_determine_no_transform_get_the_identity() {
    for value in [0.0, f32::NAN] {
        let problem = Problem::random(5);
        let ids = transition_ids();
        let computed = GaussianPosteriors::compute(
            &problem.aligning,
            &ids,
            &problem.features,
            &problem.posteriors,
        );
        let features = Matrix::from_fn(FRAMES, DIM, |_, _| value);
        let mut stats = FmllrStats::new(DIM).unwrap();
        stats
            .add(&problem.target, &features, &computed.unwrap().posteriors)
            .unwrap();
        let fmllr = stats.estimate(&FmllrOptions {
            fmllr_min_count: 10.0,
            ..FmllrOptions::default()
        });
        assert!(fmllr.refusal.is_some());
        assert_eq!(
            fmllr.transform,
            Matrix::from_fn(DIM, DIM + 1, |row, col| f32::from(row == col))
        );
    }
}

#[test]
fn random_pruning_keeps_the_total_weight() {
    const THRESHOLD: f32 = 0.2;
    let problem = Problem::random(6);
    let computed = GaussianPosteriors::compute(
        &problem.aligning,
        &transition_ids(),
        &problem.features,
        &problem.posteriors,
    )
    .unwrap();
    let pruned = computed
        .posteriors
        .randomly_pruned(THRESHOLD, &mut Random::new(7));
    let entries = (0..FRAMES).flat_map(|frame| pruned.frame(frame));
    let shares: Vec<f32> = entries.flat_map(|entry| entry.shares).copied().collect();
    assert!(
        shares
            .iter()
            .all(|&share| share == 0.0 || share >= THRESHOLD)
    );
    approx::assert_relative_eq!(
        shares.iter().sum::<f32>(),
        computed.weight as f32,
        max_relative = 0.04
    );
}
