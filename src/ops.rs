//! The arithmetic that every back end implements, as plain data. The graph is written in these terms too.

/// The numbers that a network multiplies with. All else is computed in f32, as are the layers that read the features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Kaldi's own.
    #[default]
    F32,
    /// Needs a CPU with AVX-512 bf16, and is f32 on others.
    Bf16,
    /// On any CPU. The weights are quantised as the model loads, and each frame's inputs as it runs.
    Int8,
    /// On a GPU's tensor cores, with sums in f32. Refused on the CPU.
    F16,
}

/// A [`Precision`] as an option names it. It is a type of its own so that clap stays out of the public API.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PrecisionName {
    F32,
    Bf16,
    Int8,
    F16,
}

impl From<PrecisionName> for Precision {
    fn from(name: PrecisionName) -> Self {
        [Self::F32, Self::Bf16, Self::Int8, Self::F16][name as usize]
    }
}

/// A function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Sigmoid,
    Tanh,
    Exp,
    Log,
    /// `log(1 + exp(x))`
    SoftHinge,
    /// `|x|^p`, and 0 where that would divide by zero.
    AbsPow(f32),
    /// NaN stays NaN.
    Clamp(f32, f32),
    /// 1 above the threshold, else 0.
    Above(f32),
    Times(f32),
    Plus(f32),
}

impl Unary {
    pub const RELU: Self = Self::floor(0.0);

    pub const fn floor(least: f32) -> Self {
        Self::Clamp(least, f32::INFINITY)
    }

    /// The definition, which the kernels answer to.
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Tanh => x.tanh(),
            Self::Exp => x.exp(),
            Self::Log => x.ln(),
            Self::SoftHinge if x > 10.0 => x,
            Self::SoftHinge => x.exp().ln_1p(),
            Self::AbsPow(power) if x == 0.0 && power < 0.0 => 0.0,
            Self::AbsPow(power) => x.abs().powf(power.into()),
            Self::Clamp(low, _) if x < low.into() => low.into(),
            Self::Clamp(_, high) if x > high.into() => high.into(),
            Self::Clamp(..) => x,
            Self::Above(threshold) => f64::from(x > threshold.into()),
            Self::Times(factor) => x * f64::from(factor),
            Self::Plus(term) => x + f64::from(term),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Mul,
    Max,
    /// Takes the second value, and never reads the first.
    Assign,
}

impl Binary {
    pub fn apply<T: num_traits::Float>(self, x: T, y: T) -> T {
        match self {
            Self::Add => x + y,
            Self::Mul => x * y,
            Self::Max if x < y => y,
            Self::Max => x,
            Self::Assign => y,
        }
    }
}

/// How a product goes into its output: `out = alpha * product + beta * out`, as in BLAS.
///
/// With a `beta` of zero the old output is not read, so a NaN in it does no harm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend<T> {
    pub alpha: T,
    pub beta: T,
}

impl<T: num_traits::Float> Blend<T> {
    /// Blends one element of a product into `out`.
    #[inline(always)]
    pub fn apply(self, product: T, out: &mut T) {
        *out = if self.beta.is_zero() {
            self.alpha * product
        } else {
            self.alpha * product + self.beta * *out
        };
    }
}

/// Element-by-element work that follows an operation. A list of these is what gets fused.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Map(Unary),
    /// One factor for each column.
    Scale(Vec<f32>),
    /// One term for each column.
    Shift(Vec<f32>),
    /// Combines with the next operand.
    With(Binary),
}

/// Makes each output row from one input row.
#[derive(Clone, Debug, PartialEq)]
pub enum RowOp {
    /// The input column of each output column.
    Gather(Vec<u32>),
    /// The input columns of each output column.
    Reduce(Reduction, Vec<Group>),
    /// Separately on runs of columns of these sizes.
    Softmax { sizes: Vec<u32>, log: bool },
    /// Scales each run of `block` columns by `rms / sqrt(max(mean square, floor))`, and may append the log of that root.
    Normalize {
        block: usize,
        rms: f32,
        floor: f32,
        append_log: bool,
    },
    /// Divides by the row's sum, if that is positive.
    SumToOne,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Max,
    /// The p-norm. With p = 0 it counts what is not zero.
    Norm(f32),
    /// The log of the sum of the exponentials.
    LogSum,
}

/// The columns `start`, `start + step`, and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub start: u32,
    pub count: u32,
    pub step: u32,
}

impl Group {
    pub fn columns(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.count as usize).map(move |index| self.start as usize + index * self.step as usize)
    }
}

/// Columns of another node's rows. Which rows is for a table of offsets to say, so nothing is copied to splice or pad.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    pub column: usize,
    pub width: usize,
    pub scale: f32,
    /// Where these columns lie in the operation's input. Neighbouring taps with one target are summed.
    pub target: usize,
}

/// Output columns from `target` on, made by one weight matrix (one row for each of them).
///
/// A dense layer is one block. A block-diagonal one has a matrix for each block, and a convolution one for all.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub weights: usize,
    pub target: usize,
    pub runs: Vec<Run>,
}

impl Block {
    /// The weights and blocks that multiply the rows of one tap by a block-diagonal matrix.
    pub fn of_diagonal(diagonal: &[DiagonalBlock]) -> (Vec<Layout>, Vec<Self>) {
        let describe = |(weights, block): (usize, &DiagonalBlock)| {
            let runs = vec![Run {
                tap: 0,
                column: block.row,
                width: block.layout.rows,
                depth: 0,
            }];
            (
                block.layout.transposed(),
                Self {
                    weights,
                    target: block.col,
                    runs,
                },
            )
        };
        diagonal.iter().enumerate().map(describe).unzip()
    }
}

/// `width` columns of a tap from `column` on meet the weights' columns from `depth` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub tap: usize,
    pub column: usize,
    pub width: usize,
    pub depth: usize,
}

/// Which sums over frames to make, in this order: the count, the values, their squares. The values always come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub count: bool,
    pub squares: bool,
}

impl Moments {
    pub fn dim(self, input: usize) -> usize {
        usize::from(self.count) + input * (1 + usize::from(self.squares))
    }
}

/// Where a matrix lies in a buffer. A transpose swaps the strides, and a stride of 0 repeats a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layout {
    pub start: usize,
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

impl Layout {
    pub fn dense(rows: usize, cols: usize) -> Self {
        Self {
            start: 0,
            rows,
            cols,
            row_stride: cols,
            col_stride: 1,
        }
    }

    pub fn at(self, row: usize, col: usize) -> usize {
        self.start + row * self.row_stride + col * self.col_stride
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// One past the last element.
    pub fn end(self) -> usize {
        if self.is_empty() {
            0
        } else {
            self.at(self.rows - 1, self.cols - 1) + 1
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
            ..self
        }
    }

    pub fn part(self, row: usize, rows: usize, col: usize, cols: usize) -> Self {
        Self {
            start: self.at(row, col),
            rows,
            cols,
            ..self
        }
    }
}

/// One block of a block-diagonal matrix: where it stands in the whole, and where its values lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiagonalBlock {
    pub row: usize,
    pub col: usize,
    pub layout: Layout,
}

impl DiagonalBlock {
    pub fn transposed(self) -> Self {
        Self {
            row: self.col,
            col: self.row,
            layout: self.layout.transposed(),
        }
    }
}

/// The rows, or the columns, of a sparse matrix.
pub struct SparseLines {
    pub starts: Vec<u32>,
    /// Each element's index in its line, and its position among the values.
    pub entries: Vec<[u32; 2]>,
}

impl SparseLines {
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> &[[u32; 2]] {
        &self.entries[self.starts[line] as usize..self.starts[line + 1] as usize]
    }
}
