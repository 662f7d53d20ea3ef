//! The index of a sparse matrix, which says where its stored elements are.
//!
//! An index goes by *lines*, which are rows or else columns. Each line lists its elements as pairs:
//! the element's *index* in the line, and its *position* among the matrix's values. Because of the
//! positions, an index by rows and one by columns can share one list of values:
//!
//! ```text
//! . a      values       a b c
//! . .      by rows      (1, 0) |  | (0, 1) (1, 2)      starts 0 1 1 3
//! b c      by columns   (2, 1) | (0, 0) (2, 2)         starts 0 1 3
//! ```

#[cfg(feature = "cuda")]
use super::Backend;
use super::Device;
use crate::cpu::memory;
#[cfg(feature = "cuda")]
use crate::cuda;
use crate::error::{Result, bail, ensure};
use crate::ops::SparseLines;

/// An index in ordinary memory, with a copy on the matrix's GPU if it has one.
pub struct Index {
    pub lines: SparseLines,
    #[cfg(feature = "cuda")]
    on_gpu: Option<cuda::SparseLines>,
}

impl Index {
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn new(device: &Device, lines: SparseLines) -> Result<Self> {
        #[cfg(feature = "cuda")]
        let on_gpu = match device.backend() {
            Backend::Cpu(_) => None,
            Backend::Gpu(stream) => Some(cuda::SparseLines::new(stream, &lines)?),
        };
        Ok(Self {
            lines,
            #[cfg(feature = "cuda")]
            on_gpu,
        })
    }

    /// The copy on the GPU. Panics if the matrix is on the CPU.
    #[cfg(feature = "cuda")]
    pub fn gpu(&self) -> &cuda::SparseLines {
        self.on_gpu
            .as_ref()
            .expect("the caller has checked that the matrix is on a GPU")
    }
}

/// Checks a caller's CSR or CSC arrays, and makes their index. The matrix has `line_count` lines
/// of `line_len` places each.
pub fn checked_lines(
    line_count: usize,
    line_len: usize,
    starts: &[usize],
    indexes: &[usize],
) -> Result<SparseLines> {
    let len = indexes.len();
    ensure!(
        len <= i32::MAX as usize,
        "{len} elements do not fit Kaldi's 32-bit sizes"
    );
    ensure!(
        starts.len() == line_count + 1,
        "{line_count} lines need {} starts, not {}",
        line_count + 1,
        starts.len()
    );
    ensure!(
        starts[0] == 0 && starts[line_count] == len && starts.is_sorted(),
        "the starts must rise from 0 to {len}"
    );
    for line in 0..line_count {
        let line_indexes = &indexes[starts[line]..starts[line + 1]];
        ensure!(
            line_indexes.is_sorted_by(|earlier, later| earlier < later),
            "the indexes of line {line} do not rise"
        );
        if let Some(&index) = line_indexes.last()
            && index >= line_len
        {
            bail!("line {line} has the index {index}, but is only {line_len} long");
        }
    }
    let entries = indexes
        .iter()
        .enumerate()
        .map(|(position, &index)| [index as u32, position as u32])
        .collect();
    Ok(SparseLines {
        starts: starts.iter().map(|&start| start as u32).collect(),
        entries,
    })
}

/// Turns an index by rows into one by columns, or the reverse. The result has `line_count` lines.
///
/// This is a counting sort of the elements by their indexes.
pub fn transpose_lines(lines: &SparseLines, line_count: usize) -> Result<SparseLines> {
    // Count the elements of new line `i` in slot `i + 2`. After the running sum, slot `i + 1` holds
    // the start of that line.
    let mut starts = memory::zeroed::<u32>(line_count + 2)?;
    for &[index, _] in &lines.entries {
        starts[index as usize + 2] += 1;
    }
    for slot in 2..starts.len() {
        starts[slot] += starts[slot - 1];
    }

    // Slot `i + 1` serves as the cursor of line `i`. It stops at the end of that line, which is the
    // start of line `i + 1`, as it should be.
    let mut entries = vec![[0; 2]; lines.entries.len()];
    for line in 0..lines.count() {
        for &[index, position] in lines.line(line) {
            let cursor = &mut starts[index as usize + 1];
            entries[*cursor as usize] = [line as u32, position];
            *cursor += 1;
        }
    }
    starts.pop();
    Ok(SparseLines { starts, entries })
}
