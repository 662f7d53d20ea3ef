//! The numbers that a node multiplies by or adds, and where they come from.
//!
//! Lowering takes most of them from a model's parameters as they are. It computes others, such as a
//! batch norm's scales. To run a model, the resulting numbers are enough. To train it, gradients
//! must find their way back to the parameters. So the parameters of a *traced* model carry a
//! [`Formula`], and each method here extends the formula by what it does to the numbers:
//!
//! ```text
//! call                              numbers     formula
//! component.weights("<StatsVar>")   4  16       Parameter("norm.running_var")
//!     .map(Power(-0.5))             0.5  0.25   Map(that, Power(-0.5))
//! ```
//!
//! Each component's rule is thus written once, and serves both purposes.

use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::matrix::Matrix;

/// A matrix, or a vector as one row. Clones share the numbers.
#[derive(Clone)]
pub struct Weights {
    matrix: Arc<Matrix>,
    /// `None` unless the numbers depend on a parameter of a traced model.
    formula: Option<Arc<Formula>>,
}

/// How to compute the numbers of some [`Weights`], row after row.
pub enum Formula {
    /// The model's parameter of this name.
    Parameter(String),
    Part {
        whole: Weights,
        rows: Range<usize>,
        cols: Range<usize>,
    },
    /// All the numbers, this many times over.
    Repeat(Weights, usize),
    Map(Weights, Function),
    /// Element by element.
    Product(Weights, Weights),
    /// Each number divided by the total of its row, which counts as at least `least_total`.
    Shares {
        counts: Weights,
        least_total: f32,
    },
}

/// A function of one weight. Unlike [`Unary`](crate::ops::Unary), it is defined in f32, since it
/// must round as Kaldi does.
#[derive(Clone, Copy)]
pub enum Function {
    Plus(f32),
    Times(f32),
    Power(f32),
    Reciprocal,
    Log,
    AtLeast(f32),
    /// Raises the magnitude to at least this. Zero counts as positive.
    AwayFromZero(f32),
}

impl Function {
    fn apply(self, x: f32) -> f32 {
        match self {
            Self::Plus(term) => x + term,
            Self::Times(factor) => x * factor,
            Self::Power(power) => x.powf(power),
            Self::Reciprocal => x.recip(),
            Self::Log => x.ln(),
            Self::AtLeast(least) => x.max(least),
            Self::AwayFromZero(least) if x >= 0.0 => x.max(least),
            Self::AwayFromZero(least) => x.min(-least),
        }
    }
}

impl Weights {
    /// The same numbers, marked as the parameter `name` of a traced model.
    pub fn traced(self, name: String) -> Self {
        Self {
            formula: Some(Arc::new(Formula::Parameter(name))),
            ..self
        }
    }

    pub fn formula(&self) -> Option<&Formula> {
        self.formula.as_deref()
    }

    pub fn is_traced(&self) -> bool {
        self.formula.is_some()
    }

    pub fn matrix(&self) -> &Arc<Matrix> {
        &self.matrix
    }

    /// The count of all its numbers.
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }

    /// The numbers `matrix`, which `formula` makes from these.
    fn derive(&self, matrix: Matrix, formula: impl FnOnce(Self) -> Formula) -> Self {
        Self {
            matrix: Arc::new(matrix),
            formula: self.is_traced().then(|| Arc::new(formula(self.clone()))),
        }
    }

    /// Some rows and columns, which must lie in the matrix.
    pub fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let part = self.matrix.part(rows.clone(), cols.clone());
        self.derive(part, |whole| Formula::Part { whole, rows, cols })
    }

    pub fn row(&self, row: usize) -> Self {
        self.part(row..row + 1, 0..self.cols())
    }

    pub fn column(&self, column: usize) -> Self {
        self.part(0..self.rows(), column..column + 1)
    }

    /// All the numbers, as a matrix of one column.
    pub(super) fn as_column(&self) -> Self {
        Self {
            matrix: Arc::new(Matrix::from_rows(1, self.as_slice().to_vec())),
            formula: self.formula.clone(),
        }
    }

    /// A vector of all the numbers, `times` times over.
    pub(super) fn repeat(&self, times: usize) -> Self {
        if times == 1 {
            return self.clone();
        }
        let repeated = Matrix::from_row(self.as_slice().repeat(times));
        self.derive(repeated, |once| Formula::Repeat(once, times))
    }

    pub fn map(&self, function: Function) -> Self {
        let mut mapped = Matrix::clone(self);
        for value in mapped.as_mut_slice() {
            *value = function.apply(*value);
        }
        self.derive(mapped, |input| Formula::Map(input, function))
    }

    /// The product, element by element, with as many numbers of the same model.
    pub fn times(&self, factors: &Self) -> Self {
        let mut product = Matrix::clone(self);
        for (value, factor) in product.as_mut_slice().iter_mut().zip(factors.as_slice()) {
            *value *= factor;
        }
        self.derive(product, |left| Formula::Product(left, factors.clone()))
    }

    /// See [`Formula::Shares`].
    pub fn shares(&self, least_total: f32) -> Self {
        let mut shares = Matrix::clone(self);
        for row in shares.each_row_mut() {
            let total = row.iter().sum::<f32>().max(least_total);
            for count in row {
                *count /= total;
            }
        }
        self.derive(shares, |counts| Formula::Shares {
            counts,
            least_total,
        })
    }
}

impl Deref for Weights {
    type Target = Matrix;

    fn deref(&self) -> &Matrix {
        &self.matrix
    }
}

impl From<&Self> for Weights {
    fn from(weights: &Self) -> Self {
        weights.clone()
    }
}

impl From<Arc<Matrix>> for Weights {
    fn from(matrix: Arc<Matrix>) -> Self {
        Self {
            matrix,
            formula: None,
        }
    }
}

impl From<&Arc<Matrix>> for Weights {
    fn from(matrix: &Arc<Matrix>) -> Self {
        matrix.clone().into()
    }
}

impl From<Vec<f32>> for Weights {
    fn from(vector: Vec<f32>) -> Self {
        Arc::new(Matrix::from_row(vector)).into()
    }
}

impl From<&Vec<f32>> for Weights {
    fn from(vector: &Vec<f32>) -> Self {
        vector.clone().into()
    }
}
