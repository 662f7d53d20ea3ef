//! The arithmetic that every back end implements, as plain data.
//!
//! The graph is written in these terms, and so are the operations of the public matrices. Nothing
//! here holds a matrix's values. A [`Layout`] says where they lie in some buffer, which may be on
//! the CPU or on a GPU, so both back ends take the same descriptions.

/// The type of number that a network's layers multiply in.
///
/// Everything else is computed in f32. The columns of the features differ too much in scale for a
/// few bits, so the layers that read them use f32, or at the least int16.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Kaldi's own.
    #[default]
    F32,
    /// Needs a CPU with AVX-512 bf16. Other CPUs compute in f32 instead.
    Bf16,
    /// On any CPU. The weights are quantised as the model loads, and each frame's inputs as it runs.
    Int8,
    /// On a GPU's tensor cores, with sums in f32. Refused on the CPU.
    F16,
    /// Needs a CPU with AVX2, NEON or SIMD128. Other CPUs compute in f32 instead. It is quantised as int8 is, but its error is
    /// some fifty times smaller.
    Int16,
}

impl Precision {
    /// Whether a GPU refuses it.
    pub(crate) fn needs_cpu(self) -> bool {
        matches!(self, Self::Bf16 | Self::Int8 | Self::Int16)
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
    /// Keeps `x` between a lower and an upper limit. NaN stays NaN.
    Clamp(f32, f32),
    /// 1 above the threshold, else 0.
    Above(f32),
    /// `x * factor`
    Times(f32),
    /// `x + term`
    Plus(f32),
}

impl Unary {
    pub const RELU: Self = Self::floor(0.0);

    /// Raises anything below `least` to it.
    pub const fn floor(least: f32) -> Self {
        Self::Clamp(least, f32::INFINITY)
    }

    /// The function's definition. The tests compare every back end with it.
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

/// A function of two values.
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
    /// `out = product`
    pub fn overwriting() -> Self {
        Self {
            alpha: T::one(),
            beta: T::zero(),
        }
    }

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

/// Element-by-element work on the result of a node's operation, such as a bias or a ReLU.
///
/// A back end applies a node's stages in order to each result before it stores it. That saves a
/// pass over memory for each.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Map(Unary),
    /// Multiplies each column by its own factor.
    Scale(Vec<f32>),
    /// Adds to each column its own term.
    Shift(Vec<f32>),
    /// Combines with the same element of an operand, which is another node's rows. A node has one
    /// operand for each stage of this kind, in the same order.
    With(Binary),
}

/// Makes each output row from one input row.
#[derive(Clone, Debug, PartialEq)]
pub enum RowOp {
    /// Output column `i` is the input column that entry `i` names.
    Gather(Vec<u32>),
    /// Output column `i` is the reduction of the input columns of group `i`.
    Reduce(Reduction, Vec<Group>),
    /// Cuts the row into blocks of these sizes, and takes the softmax of each, or its log.
    Softmax { sizes: Vec<u32>, log: bool },
    /// Cuts the row into blocks of `block` columns, and scales each by
    /// `rms / sqrt(max(mean square, floor))`. With `append_log`, the log of that square root
    /// follows each block as one more column.
    Normalize {
        block: usize,
        rms: f32,
        floor: f32,
        append_log: bool,
    },
    /// Divides by the row's sum, if that is positive.
    SumToOne,
}

/// Makes one value from a [`Group`] of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Max,
    /// The p-norm. With p = 0 it counts what is not zero.
    Norm(f32),
    /// The log of the sum of the exponentials.
    LogSum,
}

/// `count` columns: `start`, `start + step`, and so on.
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

/// One input of a node: `width` columns of another node's rows, from `column` on, times `scale`.
///
/// A tap does not say which rows. A plan's table of offsets does, so the rows are read where they
/// lie, and nothing is copied to splice or pad. A layer that splices frames `t - 1` and `t + 1` of
/// 40 features has two taps of width 40, with the targets 0 and 40.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tap {
    pub column: usize,
    pub width: usize,
    pub scale: f32,
    /// The column of the operation's input at which these begin. Neighbouring taps with the same
    /// target are summed.
    pub target: usize,
}

impl Tap {
    /// A node's only input: the first `width` columns of a row, unscaled.
    pub fn of_whole_row(width: usize) -> Self {
        Self {
            column: 0,
            width,
            scale: 1.0,
            target: 0,
        }
    }
}

/// A part of a multiply: the output columns that one weight matrix makes, one for each of its rows.
///
/// A dense layer is one block. A block-diagonal layer has a weight matrix for each block. In a
/// convolution the blocks share one matrix, and read different columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The index of the weight matrix.
    pub weights: usize,
    /// The first output column.
    pub target: usize,
    /// The input columns that it reads. The products of all runs are summed.
    pub runs: Vec<Run>,
}

impl Block {
    /// Describes `input * matrix`, for one tap and a block-diagonal matrix. Returns where each
    /// weight matrix lies, and the blocks that use them.
    pub fn of_diagonal(diagonal: &[DiagonalBlock]) -> (Vec<Layout>, Vec<Self>) {
        let mut matrices = Vec::with_capacity(diagonal.len());
        let mut blocks = Vec::with_capacity(diagonal.len());
        for (index, block) in diagonal.iter().enumerate() {
            // A weight matrix has a row for each output, where this block has a column.
            matrices.push(block.layout.transposed());
            blocks.push(Self {
                weights: index,
                target: block.col,
                runs: vec![Run::of_whole_matrix(block.row, block.layout.rows)],
            });
        }
        (matrices, blocks)
    }

    /// For each tap, the number of its columns up to the last that one of `blocks` reads.
    pub fn tap_widths(blocks: &[Self]) -> Vec<usize> {
        let mut widths = Vec::new();
        for run in blocks.iter().flat_map(|block| &block.runs) {
            if widths.len() <= run.tap {
                widths.resize(run.tap + 1, 0);
            }
            widths[run.tap] = widths[run.tap].max(run.column + run.width);
        }
        widths
    }
}

/// Adjacent input columns of a [`Block`], and the columns of its weights that multiply them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub tap: usize,
    /// The first input column, counted within the tap.
    pub column: usize,
    pub width: usize,
    /// The first column of the weight matrix.
    pub depth: usize,
}

impl Run {
    /// Multiplies all `width` columns of a weight matrix by those of tap 0 from `column` on.
    pub fn of_whole_matrix(column: usize, width: usize) -> Self {
        Self {
            tap: 0,
            column,
            width,
            depth: 0,
        }
    }
}

/// Which sums over frames to make. The output has the count of frames if `count` is set, then the
/// sums of the values, then the sums of their squares if `squares` is set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub count: bool,
    pub squares: bool,
}

impl Moments {
    /// The columns of the output, for an input of `input_dim` columns.
    pub fn dim(self, input_dim: usize) -> usize {
        let count_cols = if self.count { 1 } else { 0 };
        let square_cols = if self.squares { input_dim } else { 0 };
        count_cols + input_dim + square_cols
    }
}

/// Where a matrix lies in a buffer: element `(row, col)` is at
/// `start + row * row_stride + col * col_stride`.
///
/// A transpose swaps the strides, and a stride of 0 repeats a vector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layout {
    pub start: usize,
    pub rows: usize,
    pub cols: usize,
    pub row_stride: usize,
    pub col_stride: usize,
}

impl Layout {
    /// Row after row, with no gaps, from the start of the buffer.
    pub fn dense(rows: usize, cols: usize) -> Self {
        Self {
            start: 0,
            rows,
            cols,
            row_stride: cols,
            col_stride: 1,
        }
    }

    /// An element's index in the buffer.
    pub fn at(self, row: usize, col: usize) -> usize {
        self.start + row * self.row_stride + col * self.col_stride
    }

    pub fn element_count(self) -> usize {
        self.rows * self.cols
    }

    pub fn is_empty(self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// Whether each row is one run of memory.
    #[cfg(feature = "cuda")]
    pub fn has_adjacent_columns(self) -> bool {
        self.col_stride == 1 || self.cols <= 1
    }

    /// One past the index of the last element: the least length of a buffer that holds the matrix.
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

    /// Matrix `index` of a stack whose first matrix this is. The matrices of a stack follow each
    /// other with no gaps.
    pub fn in_stack(self, index: usize) -> Self {
        Self {
            start: self.start + index * self.rows * self.cols,
            ..self
        }
    }

    /// `rows` rows from `row` on, and `cols` columns from `col` on.
    pub fn part(self, row: usize, rows: usize, col: usize, cols: usize) -> Self {
        Self {
            start: self.at(row, col),
            rows,
            cols,
            ..self
        }
    }
}

/// One block of a block-diagonal matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiagonalBlock {
    /// The row of the whole matrix at which the block begins.
    pub row: usize,
    /// The column of the whole matrix at which the block begins.
    pub col: usize,
    /// Where its values lie.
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

/// One product of a batch: what it takes of the two operands, and where its result goes.
///
/// The operands `a` and `b` are stacks of matrices, each given by the [`Layout`] of its first. A
/// plain matrix is a stack of one. The product takes `out.rows` rows of one matrix of `a`, and
/// `out.cols` columns of one matrix of `b`. For results of 2 x 3:
///
/// ```text
///                                        a_matrix  a_row  b_matrix  b_col  out.start
/// two tensors, matrix by matrix   first     0        0       0        0        0
///                                 second    1        0       1        0        6
/// a block-diagonal result         first     0        0       0        0        0
///                                 second    0        2       0        3        6
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub a_matrix: usize,
    pub a_row: usize,
    pub b_matrix: usize,
    pub b_col: usize,
    pub out: Layout,
}

impl Placement {
    /// The product of two whole matrices, one from each stack.
    pub fn of_matrices(a_matrix: usize, b_matrix: usize, out: Layout) -> Self {
        Self {
            a_matrix,
            a_row: 0,
            b_matrix,
            b_col: 0,
            out,
        }
    }

    /// The part of a product of two plain matrices that falls inside `block`.
    pub fn of_block(block: &DiagonalBlock) -> Self {
        Self {
            a_row: block.row,
            b_col: block.col,
            ..Self::of_matrices(0, 0, block.layout)
        }
    }

    /// The product's left operand, in the stack whose first matrix is `a`.
    pub fn left(&self, a: Layout) -> Layout {
        let matrix = a.in_stack(self.a_matrix);
        matrix.part(self.a_row, self.out.rows, 0, a.cols)
    }

    /// The product's right operand, in the stack whose first matrix is `b`.
    pub fn right(&self, b: Layout) -> Layout {
        let matrix = b.in_stack(self.b_matrix);
        matrix.part(0, b.rows, self.b_col, self.out.cols)
    }
}

/// Products of whole matrices from two stacks, whose results form a third. Product `i` multiplies
/// matrix `i / a_repeats` of `a` by matrix `i % b_count` of `b`, and the last uses the last of both.
#[derive(Clone, Copy, Debug)]
pub struct EqualProducts {
    pub count: usize,
    pub first_out: Layout,
    pub a_repeats: usize,
    pub b_count: usize,
}

impl EqualProducts {
    #[cfg(feature = "cuda")]
    pub fn single(out: Layout) -> Self {
        Self {
            count: 1,
            first_out: out,
            a_repeats: 1,
            b_count: 1,
        }
    }

    pub fn placement(self, index: usize) -> Placement {
        let out = self.first_out.in_stack(index);
        Placement::of_matrices(index / self.a_repeats, index % self.b_count, out)
    }
}

/// Where a sparse matrix has elements. A *line* is a row or a column, whichever it is stored by.
pub struct SparseLines {
    /// Line `i` has the entries from `starts[i]` up to, but not including, `starts[i + 1]`.
    pub starts: Vec<u32>,
    /// For each element, its index along its line and then its position among the values.
    pub entries: Vec<[u32; 2]>,
}

impl SparseLines {
    /// The number of lines.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> &[[u32; 2]] {
        &self.entries[self.starts[line] as usize..self.starts[line + 1] as usize]
    }
}
