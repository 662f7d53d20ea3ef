//! `--shard=I/N`: the share of its main table that a tool works on.
//!
//! Entries are dealt out in turn, as cards are, so the length of the table need not be known and it may be a pipe.
//! `--shard=2/3` takes entries 2, 5, 8 and so on.

use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, Result, ensure, error};

/// One of `count` shares of a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    /// Counted from 0, though the command line counts from 1.
    index: usize,
    count: usize,
}

/// Deals the entries of one run's main table out among the shards.
pub struct Dealer {
    pub ours: Shard,
    dealt: AtomicUsize,
}

impl Dealer {
    pub fn new(ours: Shard) -> Self {
        Self {
            ours,
            dealt: AtomicUsize::new(0),
        }
    }

    /// Deals out the next entry, and says whether it is ours.
    pub fn takes_next(&self) -> bool {
        let position = self.dealt.fetch_add(1, Ordering::Relaxed);
        position % self.ours.count == self.ours.index
    }

    /// Whether the table had entries, but too few to reach our shard.
    pub fn is_left_out(&self) -> bool {
        let dealt = self.dealt.load(Ordering::Relaxed);
        dealt > 0 && dealt <= self.ours.index
    }
}

impl Shard {
    /// As the command line counts it, from 1.
    pub fn number(self) -> usize {
        self.index + 1
    }

    /// The shard of this task of a Slurm job array. `variable` reads the environment.
    ///
    /// The array may start anywhere and have a step: of `--array=10-16:2`, task 14 is shard 3/4. For a list such as
    /// `--array=1,3,7` the variables do not tell a task's position, so that is an error.
    fn from_slurm(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let number = |suffix: &str| -> Result<usize> {
            let name = format!("SLURM_ARRAY_TASK_{suffix}");
            match variable(&name).map(|value| value.parse::<u32>()) {
                Some(Ok(number)) => Ok(number as usize),
                _ => Err(error!("{name} holds no number; use sbatch --array")),
            }
        };
        let id = number("ID")?;
        let min = number("MIN")?;
        let max = number("MAX")?;
        let count = number("COUNT")?;
        let step = number("STEP").unwrap_or(1);
        let is_range = count > 0 && step > 0 && max == min + (count - 1) * step;
        ensure!(
            is_range && (min..=max).contains(&id) && (id - min) % step == 0,
            "the array's {count} tasks from {min} to {max} are not one range; give each its --shard=I/N"
        );
        Ok(Self {
            index: (id - min) / step,
            count,
        })
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "slurm" {
            return Self::from_slurm(|name| std::env::var(name).ok());
        }
        let malformed = || error!("expected I/N, such as 1/8, or slurm");
        let (number, count) = text.split_once('/').ok_or_else(malformed)?;
        let number: usize = number.parse().map_err(|_| malformed())?;
        let count: usize = count.parse().map_err(|_| malformed())?;
        ensure!(
            (1..=count).contains(&number),
            "shards are numbered from 1 to {count}"
        );
        Ok(Self {
            index: number - 1,
            count,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slurm_array_may_start_anywhere_and_step() {
        let shard = |values: [u32; 5]| {
            let names = ["ID", "MIN", "MAX", "COUNT", "STEP"];
            let find = |name: &str| {
                names
                    .iter()
                    .position(|end| name.ends_with(end))
                    .map(|at| values[at].to_string())
            };
            Shard::from_slurm(find).ok()
        };
        assert_eq!(shard([0, 0, 3, 4, 1]), "1/4".parse().ok());
        assert_eq!(shard([14, 10, 16, 4, 2]), "3/4".parse().ok());
        assert_eq!(shard([3, 1, 7, 3, 1]), None);
    }
}
