use approx::assert_abs_diff_eq;
use nalgebra::DMatrix;

use super::cluster::{ClusterOptions, cluster};
use super::pca::Axes;
use super::speech;
use crate::interrupt::Interrupt;

/// Whole numbers below `levels`, so that sums are exact and ties are common.
fn scrambled(a: usize, b: usize, levels: u64) -> f32 {
    let seed = (a as u64 * 1009 + b as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (seed ^ (seed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    ((mixed >> 40) % levels) as f32
}

/// The definition: tries every pair of clusters, from the oldest on, before each merge.
fn cluster_slowly(
    points: usize,
    cost: impl Fn(usize, usize) -> f32,
    options: ClusterOptions,
) -> Vec<usize> {
    let max_size = (points as f32 * options.max_share).ceil() as usize;
    let mut clusters: Vec<Vec<usize>> = (0..points).map(|point| vec![point]).collect();
    while clusters.len() > options.min_clusters {
        let mut best = None;
        let mut best_cost = f32::INFINITY;
        for (older, some) in clusters.iter().enumerate() {
            for (newer, others) in clusters.iter().enumerate().skip(older + 1) {
                let row = |&a: &usize| {
                    others
                        .iter()
                        .map(|&b| cost(a.min(b), a.max(b)))
                        .sum::<f32>()
                };
                let mean = some.iter().map(row).sum::<f32>() / (some.len() * others.len()) as f32;
                let fits = some.len() + others.len() <= max_size;
                if fits && mean <= options.max_cost && mean < best_cost {
                    best = Some([older, newer]);
                    best_cost = mean;
                }
            }
        }
        let Some([older, newer]) = best else {
            break;
        };
        let merged = [clusters.remove(newer), clusters.remove(older)].concat();
        clusters.push(merged);
    }
    let label = |point| clusters.iter().position(|members| members.contains(&point));
    (0..points).map(|point| label(point).unwrap()).collect()
}

#[test]
fn clusters_are_those_of_the_definition_even_among_ties() {
    let capped = ClusterOptions {
        max_share: 0.3,
        ..ClusterOptions::down_to_count(4)
    };
    for points in [0, 1, 2, 7, 40] {
        for levels in [1, 3, 1000] {
            let cost = |a, b| scrambled(a + points, b, levels);
            let by_cost = ClusterOptions::up_to_cost(0.4 * levels as f32);
            for options in [by_cost, ClusterOptions::down_to_count(3), capped] {
                let labels = cluster(points, cost, options, &Interrupt::default()).unwrap();
                assert_eq!(labels, cluster_slowly(points, cost, options));
            }
        }
    }
}

#[test]
fn axes_rebuild_their_covariance_whatever_its_rank() {
    for dim in [1, 2, 3, 12, 30] {
        for rank in [0, 1, 2, dim] {
            let vectors = DMatrix::from_fn(dim, rank, |a, b| f64::from(scrambled(a, b, 5)) - 2.0);
            let covariance = &vectors * vectors.transpose();
            let axes = Axes::of(covariance.clone()).unwrap();
            assert!(axes.variances.is_sorted_by(|a, b| a >= b));
            let variances = DMatrix::from_partial_diagonal(dim, dim, &axes.variances);
            let rebuilt = axes.directions.transpose() * variances * &axes.directions;
            assert_abs_diff_eq!(rebuilt.as_slice(), covariance.as_slice(), epsilon = 1e-7);
        }
    }
}

#[test]
fn segments_of_speech_are_those_of_kaldis_script() {
    // The lengths of a pause, of a voiced run, of a pause, and so on.
    let runs = [
        300, 2, 300, 90, 7, 700, 20, 600, 4, 500, 2000, 6500, 3, 40, 1,
    ];
    let marks = runs.iter().zip([0.0, 1.0].into_iter().cycle());
    let marks: Vec<f32> = marks.flat_map(|(&len, mark)| vec![mark; len]).collect();
    // What utils/segmentation.pl prints for these marks, in frames.
    let wanted = [
        0..1409,
        1409..2021,
        2021..3260,
        3787..6199,
        6199..8611,
        8611..11025,
        11025..11067,
    ];
    assert_eq!(speech::segments(&marks, 0.01), wanted);
    assert_eq!(speech::segments(&[0.0; 500], 0.01), []);
}
