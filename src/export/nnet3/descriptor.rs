//! Builds the text of nnet3 descriptors, the expressions that say what a node reads.

/// A descriptor, such as `Offset(affine1, -2)` or just a node's name, and its number of columns.
#[derive(Clone)]
pub struct Descriptor {
    pub text: String,
    pub dim: usize,
}

impl Descriptor {
    pub fn new(text: impl Into<String>, dim: usize) -> Self {
        Self {
            text: text.into(),
            dim,
        }
    }

    pub fn zeros(dim: usize) -> Self {
        Self::new(format!("Const(0, {dim})"), dim)
    }

    /// The row `frames` later.
    pub fn offset(self, frames: i32) -> Self {
        Self::new(format!("Offset({}, {frames})", self.text), self.dim)
    }

    /// The row at `time`, whatever the reader's own time is.
    pub fn at_time(self, time: i32) -> Self {
        Self::new(format!("ReplaceIndex({}, t, {time})", self.text), self.dim)
    }

    /// Zeros where the row is not computable.
    pub fn if_defined(self) -> Self {
        Self::new(format!("IfDefined({})", self.text), self.dim)
    }

    /// The columns of `parts`, side by side. The result must be the whole input of a component, and
    /// not a part of another descriptor.
    pub fn append(parts: &[Self]) -> Self {
        let dim = parts.iter().map(|part| part.dim).sum();
        Self::join("Append", parts, dim)
    }

    /// The sum of one or more terms.
    pub fn sum(terms: &[Self]) -> Self {
        Self::join("Sum", terms, terms[0].dim)
    }

    /// `function(a, b, ...)`. A single argument needs no function.
    fn join(function: &str, arguments: &[Self], dim: usize) -> Self {
        if let [only] = arguments {
            return only.clone();
        }
        let texts: Vec<&str> = arguments.iter().map(|part| part.text.as_str()).collect();
        Self::new(format!("{function}({})", texts.join(", ")), dim)
    }
}
