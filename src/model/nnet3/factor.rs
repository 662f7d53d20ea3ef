//! The edits that factor an affine component by its singular values.

use nalgebra::DMatrix;

use super::config::ConfigLine;
use super::descriptor::Descriptor;
use super::edit::{UPDATE_SETTINGS, is_affine};
use super::node::{Node, NodeKind};
use super::{Nnet, Type, init};
use crate::error::{Result, ensure, error};
use crate::log::{log, warning};
use crate::matrix::Matrix;
use crate::model::Component;

/// `left * diag(values) * right`, with the largest value first.
pub struct Svd {
    left: DMatrix<f64>,
    pub values: Vec<f64>,
    right: DMatrix<f64>,
}

impl Svd {
    pub fn of(matrix: &Matrix) -> Result<Self> {
        ensure!(
            matrix.as_slice().iter().all(|value| value.is_finite()),
            "its weights hold NaN or infinity"
        );
        let matrix = DMatrix::from_fn(matrix.rows(), matrix.cols(), |row, col| {
            f64::from(matrix[(row, col)])
        });
        let most_iterations = 100 * matrix.nrows().max(matrix.ncols());
        let svd = matrix.try_svd(true, true, 1e-12, most_iterations);
        let factors = svd.and_then(|svd| {
            Some(Self {
                left: svd.u?,
                values: svd.singular_values.as_slice().to_vec(),
                right: svd.v_t?,
            })
        });
        factors.ok_or_else(|| error!("the singular value decomposition does not converge"))
    }

    /// Two matrices whose product is the nearest one of this rank. They share the singular values evenly.
    fn halves(&self, rank: usize) -> [DMatrix<f64>; 2] {
        [
            DMatrix::from_fn(self.left.nrows(), rank, |row, k| {
                self.left[(row, k)] * self.values[k].sqrt()
            }),
            DMatrix::from_fn(rank, self.right.ncols(), |k, col| {
                self.right[(k, col)] * self.values[k].sqrt()
            }),
        ]
    }
}

fn narrowed(matrix: &DMatrix<f64>) -> Matrix {
    Matrix::from_fn(matrix.nrows(), matrix.ncols(), |row, col| {
        matrix[(row, col)] as f32
    })
}

fn decompose(name: &str, c: &Component, rank: usize) -> Result<Option<Svd>> {
    let weights = c.matrix("<LinearParams>");
    if rank >= weights.rows().min(weights.cols()) {
        warning!(
            "Leaving {name} as it is: {}x{} has no more than rank {rank}",
            weights.rows(),
            weights.cols()
        );
        return Ok(None);
    }
    Svd::of(weights)
        .map(Some)
        .map_err(|error| error.in_component(name))
}

impl Nnet {
    pub(super) fn reduce_rank(&mut self, pattern: &str, rank: usize) -> Result<()> {
        ensure!(rank > 0, "the rank must be positive");
        for (name, c) in self.matching(pattern, is_affine) {
            if let Some([left, right]) = decompose(name, c, rank)?.map(|svd| svd.halves(rank)) {
                c.set("<LinearParams>", narrowed(&(left * right)));
                log!("Reduced {name} to rank {rank}");
            }
        }
        Ok(())
    }

    /// Splits each matching component into `NAME_a`, a linear bottleneck, and `NAME_b`.
    pub(super) fn apply_svd(&mut self, line: &mut ConfigLine) -> Result<()> {
        let (pattern, dim): (String, usize) = (
            line.required("name")?,
            line.optional::<i32>("bottleneck-dim")?.unwrap_or(0).max(0) as usize,
        );
        let (energy, most_shrinkage) = (
            line.optional("energy-threshold")?.unwrap_or(0f64),
            line.optional("shrinkage-threshold")?.unwrap_or(1f64),
        );
        ensure!(
            dim > 0 || energy > 0.0,
            "apply-svd needs a positive bottleneck-dim or energy-threshold"
        );
        let mut halves = Vec::new();
        for (name, c) in self.matching(&pattern, is_affine) {
            let Some(svd) = decompose(name, c, dim)? else {
                continue;
            };
            let (total, mut held): (f64, f64) =
                (svd.values.iter().map(|value| value * value).sum(), 0.0);
            let holds_enough = |value: &f64| {
                held += value * value;
                held >= energy * total
            };
            let rank = if energy > 0.0 {
                svd.values
                    .iter()
                    .position(holds_enough)
                    .map_or(svd.values.len(), |last| last + 1)
            } else {
                dim
            };
            let shrinkage = (rank * (svd.left.nrows() + svd.right.ncols())) as f64
                / (svd.left.nrows() * svd.right.ncols()) as f64;
            if shrinkage > most_shrinkage {
                log!(
                    "Leaving {name} as it is: at rank {rank} it would keep {shrinkage:.2} of its weights"
                );
                continue;
            }
            let [left, right] = svd.halves(rank);
            let settings = || {
                c.fields
                    .iter()
                    .filter(|field| UPDATE_SETTINGS.contains(&field.0))
                    .cloned()
            };
            let first = [
                ("<Params>", narrowed(&right).into()),
                ("<RankInOut>", 40.into()),
                ("rank-out", 80.into()),
            ];
            let second = [
                ("<LinearParams>", narrowed(&left).into()),
                ("<BiasParams>", c.vector("<BiasParams>").to_vec().into()),
                ("<RankIn>", 20.into()),
                ("<RankOut>", 80.into()),
            ];
            halves.push((
                name.clone(),
                init::with_defaults(Type::Linear, settings().chain(first))?,
                init::with_defaults(Type::NaturalGradientAffine, settings().chain(second))?,
            ));
        }
        if halves.is_empty() {
            return Ok(());
        }
        for (name, first, second) in halves {
            self.components
                .extend([(format!("{name}_a"), first), (format!("{name}_b"), second)]);
            while let Some(index) = self
                .nodes
                .iter()
                .position(|node| node.component() == Some(&name))
            {
                let (node, input) = (
                    self.nodes[index].name.clone(),
                    self.nodes[index].input().to_vec(),
                );
                let half = |suffix: &str, input| Node {
                    name: format!("{node}{suffix}"),
                    kind: NodeKind::Component {
                        component: format!("{name}{suffix}"),
                        input,
                    },
                };
                self.nodes.splice(
                    index..=index,
                    [
                        half("_a", input),
                        half("_b", vec![Descriptor::node(&format!("{node}_a"))]),
                    ],
                );
                self.nodes
                    .iter_mut()
                    .for_each(|reader| reader.redirect(&node, &format!("{node}_b")));
            }
        }
        // Kaldi defines all nodes but the inputs anew, which puts those first.
        self.nodes
            .sort_by_key(|node| !matches!(node.kind, NodeKind::Input { .. }));
        self.remove_orphan_nodes(false);
        self.remove_orphan_components();
        self.index().map(drop)
    }
}
