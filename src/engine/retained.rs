//! The rows of one node that a live run keeps from one turn to the next.

use std::collections::VecDeque;

/// Rows by their time. The memory of those that are dropped is used again, since a stream keeps and
/// drops hundreds of rows in each turn.
#[derive(Clone, Default)]
pub struct RetainedRows {
    /// Sorted by time.
    rows: VecDeque<Row>,
    spare: Vec<Vec<f32>>,
}

#[derive(Clone)]
struct Row {
    time: i64,
    values: Vec<f32>,
}

impl RetainedRows {
    pub fn times(&self) -> impl ExactSizeIterator<Item = i64> {
        self.rows.iter().map(|row| row.time)
    }

    /// # Panics
    /// If no row from that time on is kept.
    pub fn at(&self, time: i64) -> &[f32] {
        &self.rows[self.place_of(time)].values
    }

    /// Keeps a copy of a row whose time is not there yet.
    pub fn insert(&mut self, time: i64, values: &[f32]) {
        let mut copy = self.spare.pop().unwrap_or_default();
        values.clone_into(&mut copy);
        self.rows
            .insert(self.place_of(time), Row { time, values: copy });
    }

    pub fn drop_before(&mut self, time: i64) {
        let stale = self.rows.drain(..self.place_of(time));
        self.spare.extend(stale.map(|row| row.values));
    }

    fn place_of(&self, time: i64) -> usize {
        self.rows.partition_point(|row| row.time < time)
    }
}
