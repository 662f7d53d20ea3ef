//! `--shard`: the share of its main table that a tool works on. Entries are dealt out in turn, so no count is needed.

use std::str::FromStr;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, Result, ensure, error};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

/// Deals the entries of one run's main table out among the shards.
pub struct Dealer {
    ours: Shard,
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
        self.dealt.fetch_add(1, Ordering::Relaxed) % self.ours.count == self.ours.index
    }

    /// Whether the table had entries, but too few to reach our shard.
    pub fn is_left_out(&self) -> bool {
        (1..=self.ours.index).contains(&self.dealt.load(Ordering::Relaxed))
    }
}

impl Shard {
    fn from_slurm(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let [id, min, max, count] = ["ID", "MIN", "MAX", "COUNT"].map(|name| {
            let name = format!("SLURM_ARRAY_TASK_{name}");
            let number = variable(&name).and_then(|value| value.parse::<u32>().ok());
            number
                .map(|number| number as usize)
                .ok_or_else(|| error!("{name} holds no number; use sbatch --array"))
        });
        let (id, min, max, count) = (id?, min?, max?, count?);
        let step = variable("SLURM_ARRAY_TASK_STEP")
            .and_then(|step| step.parse::<u32>().ok())
            .unwrap_or(1) as usize;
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
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let (number, count): (usize, usize) =
            numbers.ok_or_else(|| error!("expected I/N, such as 1/8, or slurm"))?;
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
