//! Shares the entries of a table among the thread blocks of one launch.
//!
//! One launch can compute the products of many matrices. It reads a table, in which each *entry*
//! describes some of the outputs (see `panels.rs` and `pieces.rs`). A *job* is the work of one
//! thread block.
//!
//! A *tile* is a rectangle of outputs, such as 64 x 64, that a thread block computes together. A
//! large matrix is cut into entries of one tile each, and each of those is a *tile job*.
//!
//! A small matrix would leave most of a tile idle, so it is cut into entries of one output each. A
//! *lane job* takes up to 32 of those, one for each *lane*: a thread of a warp, the group of 32
//! threads that run in step. With 2 tile entries and 40 lane entries:
//!
//! ```text
//! job           0     1     2        3
//! first_entry   0     1     2        34
//! lanes         0     0     32       8
//! ```

use bytemuck::{Pod, Zeroable};

use super::codes::WARP;
use super::{Buffer, Stream};
use crate::error::Result;
use crate::ops::Layout;
use crate::tuning;

/// The entries that one thread block computes. `kernels/jobs.cuh` declares the same struct.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Job {
    first_entry: u32,
    /// The number of entries of a lane job. It is 0 for a tile job.
    lanes: u32,
}
const _: () = assert!(size_of::<Job>() == 8);

/// Whether a matrix is so small that lane jobs should compute it.
pub fn suits_lanes(matrix: Layout) -> bool {
    matrix.element_count() <= tuning::gpu::MAX_LANE_JOB_ELEMENTS
}

/// A table on the device, with the jobs that cover it.
pub struct JobTable<Entry> {
    pub jobs: Buffer<Job>,
    pub entries: Buffer<Entry>,
}

impl<Entry: Pod> JobTable<Entry> {
    /// Copies the entries to the device, those for tiles first, and makes the jobs that cover them.
    pub fn upload(stream: &Stream, for_tiles: Vec<Entry>, for_lanes: Vec<Entry>) -> Result<Self> {
        let tile_count = for_tiles.len();
        let mut entries = for_tiles;
        entries.extend(for_lanes);

        let mut jobs = Vec::new();
        for entry in 0..tile_count {
            jobs.push(Job {
                first_entry: entry as u32,
                lanes: 0,
            });
        }
        for entry in (tile_count..entries.len()).step_by(WARP) {
            jobs.push(Job {
                first_entry: entry as u32,
                lanes: WARP.min(entries.len() - entry) as u32,
            });
        }
        Ok(Self {
            jobs: stream.upload(&jobs)?,
            entries: stream.upload(&entries)?,
        })
    }
}
