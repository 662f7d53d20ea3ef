//! Agglomerative clustering with average linkage.
//!
//! Each point starts as a cluster. The *cost* of two clusters is the mean cost of all pairs of their
//! points, and the cheapest two are merged, again and again.
//!
//! Each cluster has a *slot*. A triangle holds the summed cost of each slot with each later one, so
//! a merge only adds one line of it to another. Each slot also remembers its cheapest merge with a
//! later slot, which is its *offer*:
//!
//! ```text
//!      at first                        after b has joined d
//!      b   c   d    offer              c   bd    offer
//! a    4   6   5    with b, at 4       6    9    with b, at 4: stale
//! b        3   1    with d, at 1
//! c            7    with d, at 7           10    with bd, at 5
//! ```
//!
//! A stale offer is still a lower bound of its slot's true one. So the slot's row is searched again
//! only if that offer becomes the cheapest of all. This is Müllner's generic algorithm (2011). It
//! takes four bytes for each pair of points, and in practice a time in proportion to their number.

use std::mem;
use std::ops::Range;

use crate::cpu::memory;
use crate::error::Result;
use crate::interrupt::Interrupt;

/// Kaldi's default for [`ClusterOptions::first_pass_points`].
pub const FIRST_PASS_POINTS: usize = i16::MAX as usize;
/// As in Kaldi, a first pass leaves this many times the clusters that are wanted in the end.
const FIRST_PASS_SURPLUS: usize = 10;

#[derive(Clone, Copy)]
pub struct ClusterOptions {
    /// No merge costs more.
    pub max_cost: f32,
    /// Merging stops at this many clusters.
    pub min_clusters: usize,
    /// No cluster gets more than this share of the points, rounded up.
    pub max_share: f32,
    /// More points than this are cut into equal runs, each of which is first clustered alone.
    pub first_pass_points: usize,
}

impl ClusterOptions {
    pub fn up_to_cost(max_cost: f32) -> Self {
        Self {
            max_cost,
            min_clusters: 1,
            max_share: 1.0,
            first_pass_points: FIRST_PASS_POINTS,
        }
    }

    pub fn down_to_count(min_clusters: usize) -> Self {
        Self {
            min_clusters,
            ..Self::up_to_cost(f32::MAX)
        }
    }
}

/// The cluster of each point. They are numbered from 0 in Kaldi's order, which is that of their
/// last merges. `cost` is asked only about a point and a later one. A cost of NaN forbids a merge.
pub fn cluster(
    points: usize,
    cost: impl Fn(usize, usize) -> f32,
    options: ClusterOptions,
    interrupt: &Interrupt,
) -> Result<Vec<usize>> {
    let rules = Rules {
        max_cost: options.max_cost,
        max_size: (points as f32 * options.max_share).ceil() as usize,
        interrupt,
    };
    let cluster_run = |run: Range<usize>, min_clusters: usize| {
        let first = run.start;
        let singles = run.map(|point| vec![point]).collect();
        Forest::new(singles, |a, b| cost(first + a, first + b), rules)?.merge_down_to(min_clusters)
    };

    let clusters = if points <= options.first_pass_points {
        cluster_run(0..points, options.min_clusters)?
    } else {
        let run_len = points.div_ceil(points.div_ceil(options.first_pass_points));
        let surplus = options.min_clusters.saturating_mul(FIRST_PASS_SURPLUS);
        let mut groups = Vec::new();
        for first in (0..points).step_by(run_len) {
            groups.extend(cluster_run(first..points.min(first + run_len), surplus)?);
        }
        let sum_of = |a: usize, b: usize| summed_cost(&groups[a], &groups[b], &cost);
        Forest::new(groups.clone(), sum_of, rules)?.merge_down_to(options.min_clusters)?
    };

    let mut labels = vec![0; points];
    for (label, members) in clusters.iter().enumerate() {
        for &point in members {
            labels[point] = label;
        }
    }
    Ok(labels)
}

fn summed_cost(some: &[usize], others: &[usize], cost: impl Fn(usize, usize) -> f32) -> f32 {
    let mut sum = 0.0;
    for &a in some {
        for &b in others {
            sum += f64::from(cost(a.min(b), a.max(b)));
        }
    }
    sum as f32
}

#[derive(Clone, Copy)]
struct Rules<'a> {
    max_cost: f32,
    max_size: usize,
    interrupt: &'a Interrupt,
}

/// A merge that the rules allow. The order of the fields is that of preference: as in Kaldi, the
/// older clusters go first among equal costs.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Offer {
    cost: f32,
    older_id: usize,
    newer_id: usize,
    earlier_slot: usize,
    later_slot: usize,
}

/// The clusters so far.
struct Forest<'a> {
    rules: Rules<'a>,
    /// The triangle, row after row.
    sums: Vec<f32>,
    /// The slots that hold a cluster, in order.
    live_slots: Vec<usize>,
    /// By slot: the cluster's points.
    members: Vec<Vec<usize>>,
    /// By slot: the cluster's place in the order in which they were made. `None` for an empty slot.
    ids: Vec<Option<usize>>,
    next_id: usize,
    /// By slot.
    offers: Vec<Option<Offer>>,
}

impl<'a> Forest<'a> {
    /// `sum_of` gives the summed cost of one of `members` with a later one.
    fn new(
        members: Vec<Vec<usize>>,
        sum_of: impl Fn(usize, usize) -> f32,
        rules: Rules<'a>,
    ) -> Result<Self> {
        let slots = members.len();
        let mut forest = Self {
            rules,
            sums: memory::with_capacity(slots.saturating_mul(slots.saturating_sub(1)) / 2)?,
            live_slots: (0..slots).collect(),
            members,
            ids: (0..slots).map(Some).collect(),
            next_id: slots,
            offers: vec![None; slots],
        };
        for slot in 0..slots {
            rules.interrupt.check()?;
            let row = (slot + 1..slots).map(|later| sum_of(slot, later));
            forest.sums.extend(row);
            forest.renew_offer(slot);
        }
        Ok(forest)
    }

    /// Merges while it may, and returns the points of each cluster, from the oldest cluster on.
    fn merge_down_to(mut self, min_clusters: usize) -> Result<Vec<Vec<usize>>> {
        while self.live_slots.len() > min_clusters {
            self.rules.interrupt.check()?;
            let offers = self.live_slots.iter().map(|&slot| self.offers[slot]);
            let Some(best) = cheapest(offers) else {
                break;
            };
            if self.is_stale(&best) {
                self.renew_offer(best.earlier_slot);
            } else {
                self.merge(best.earlier_slot, best.later_slot);
            }
        }
        self.live_slots.sort_by_key(|&slot| self.ids[slot]);
        let take = |&slot: &usize| mem::take(&mut self.members[slot]);
        Ok(self.live_slots.iter().map(take).collect())
    }

    /// Where the triangle has the sum of two slots.
    fn place(&self, a: usize, b: usize) -> usize {
        let row = a.min(b);
        let column = a.max(b);
        let row_start = row * (2 * self.members.len() - row - 1) / 2;
        row_start + (column - row - 1)
    }

    fn offer(&self, earlier_slot: usize, later_slot: usize) -> Option<Offer> {
        let earlier_size = self.members[earlier_slot].len();
        let later_size = self.members[later_slot].len();
        let sum = self.sums[self.place(earlier_slot, later_slot)];
        let cost = sum / (earlier_size * later_size) as f32;
        let is_allowed =
            cost <= self.rules.max_cost && earlier_size + later_size <= self.rules.max_size;
        let earlier_id = self.ids[earlier_slot]?;
        let later_id = self.ids[later_slot]?;
        is_allowed.then(|| Offer {
            cost,
            older_id: earlier_id.min(later_id),
            newer_id: earlier_id.max(later_id),
            earlier_slot,
            later_slot,
        })
    }

    /// Whether the later cluster has been merged since. The earlier one would have a new offer.
    fn is_stale(&self, offer: &Offer) -> bool {
        let id = self.ids[offer.later_slot];
        id != Some(offer.older_id) && id != Some(offer.newer_id)
    }

    fn renew_offer(&mut self, slot: usize) {
        let first_later = self.live_slots.partition_point(|&live| live <= slot);
        let later_slots = self.live_slots[first_later..].iter();
        self.offers[slot] = cheapest(later_slots.map(|&later| self.offer(slot, later)));
    }

    /// The new cluster takes the later slot.
    fn merge(&mut self, earlier: usize, later: usize) {
        let moved = mem::take(&mut self.members[earlier]);
        self.members[later].extend(moved);
        self.ids[earlier] = None;
        self.ids[later] = Some(self.next_id);
        self.next_id += 1;
        self.live_slots.retain(|&slot| slot != earlier);

        for &other in &self.live_slots {
            if other != later {
                let place = self.place(other, later);
                self.sums[place] += self.sums[self.place(other, earlier)];
            }
        }
        for &other in self.live_slots.iter().take_while(|&&other| other < later) {
            self.offers[other] = cheapest([self.offers[other], self.offer(other, later)]);
        }
        self.renew_offer(later);
    }
}

fn cheapest(offers: impl IntoIterator<Item = Option<Offer>>) -> Option<Offer> {
    let offers = offers.into_iter().flatten();
    offers.reduce(|best, offer| if offer < best { offer } else { best })
}
