//! Drops the tokens and links that lie on no path within the lattice beam.
//!
//! The *extra cost* of a token or a link is how much more the best path through it costs than the
//! best path of all. It is known for the newest tokens, and one sweep carries it backwards:
//!
//! ```text
//! link's extra cost  = (link.total - cost of its token) + extra cost of that token
//! token's extra cost = the least of the links that leave it
//! ```

use super::{Frame, Link, NO_LINK, Token};

const DROPPED: u32 = u32::MAX;

/// Goes from the newest frame to older ones, and gives a pruned copy of each.
pub struct Sweep {
    beam: f32,
    /// Of the frame that the next step prunes.
    current: Survivors,
    /// Of the frame before it. Between steps it only holds memory.
    previous: Survivors,
    kept_links: Vec<Link>,
}

/// What is known of the tokens of one frame.
#[derive(Default)]
struct Survivors {
    extra_costs: Vec<f32>,
    /// Each token's index in the pruned frame, or `DROPPED`.
    new_indexes: Vec<u32>,
    count: usize,
}

impl Survivors {
    #[inline(always)]
    fn extra_cost_of(&self, frame: &Frame, link: &Link) -> f32 {
        let to = link.to as usize;
        (link.total - frame.tokens[to].cost) + self.extra_costs[to]
    }

    /// Carries the extra costs back along the frame's epsilon links, and numbers the survivors.
    fn settle(&mut self, frame: &Frame, beam: f32) {
        // The links are nearly in topological order, so the second pass is usually the last.
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for link in frame.epsilon_links().iter().rev() {
                let extra_cost = self.extra_cost_of(frame, link);
                let known = &mut self.extra_costs[link.from as usize];
                if extra_cost <= beam && extra_cost < *known {
                    *known = extra_cost;
                    has_changed = true;
                }
            }
        }

        let mut count = 0;
        let number = |&extra_cost: &f32| {
            let survives = extra_cost <= beam;
            count += u32::from(survives);
            if survives { count - 1 } else { DROPPED }
        };
        self.new_indexes.clear();
        self.new_indexes.extend(self.extra_costs.iter().map(number));
        self.count = count as usize;
    }
}

impl Sweep {
    /// `extra_costs` are those of the tokens of `newest`, as ends of paths.
    pub fn new(newest: &Frame, extra_costs: Vec<f32>, beam: f32) -> Self {
        // A token on no path has an infinite extra cost, which must be outside any beam.
        let beam = beam.min(f32::MAX);
        let mut current = Survivors {
            extra_costs,
            ..Survivors::default()
        };
        current.settle(newest, beam);
        Self {
            beam,
            current,
            previous: Survivors::default(),
            kept_links: Vec::new(),
        }
    }

    /// Whether a token of the frame that the next step prunes will be kept.
    pub fn keeps(&self, token: usize) -> bool {
        self.current.new_indexes[token] != DROPPED
    }

    /// Returns what survives of `frame`, and moves on to `previous`. The links refer to the tokens
    /// of `previous` as it will be if `prunes_previous`, and else as it is.
    pub fn step(&mut self, frame: &Frame, previous: &Frame, prunes_previous: bool) -> Frame {
        let mut tokens = Vec::with_capacity(self.current.count);
        for (token, &new_index) in frame.tokens.iter().zip(&self.current.new_indexes) {
            if new_index != DROPPED {
                tokens.push(Token {
                    cost: token.cost,
                    best_link: NO_LINK,
                });
            }
        }

        self.previous.extra_costs.clear();
        let previous_tokens = previous.tokens.len();
        self.previous
            .extra_costs
            .resize(previous_tokens, f32::INFINITY);
        let emitting_links = self.keep_links(frame, &mut tokens);
        self.previous.settle(previous, self.beam);

        let (emitting, epsilons) = self.kept_links.split_at_mut(emitting_links);
        for link in epsilons {
            link.from = self.current.new_indexes[link.from as usize];
        }
        if prunes_previous {
            for link in emitting {
                link.from = self.previous.new_indexes[link.from as usize];
            }
        }
        std::mem::swap(&mut self.current, &mut self.previous);
        Frame {
            tokens,
            links: self.kept_links.clone(),
            emitting_links,
        }
    }

    /// Lists the links within the beam, and passes their extra costs to the previous frame. Returns
    /// how many of them are emitting.
    fn keep_links(&mut self, frame: &Frame, kept_tokens: &mut [Token]) -> usize {
        self.kept_links.clear();
        let mut emitting_links = 0;
        for (index, link) in frame.links.iter().enumerate() {
            let to = self.current.new_indexes[link.to as usize];
            if to == DROPPED {
                continue;
            }
            let extra_cost = self.current.extra_cost_of(frame, link);
            if extra_cost > self.beam {
                continue;
            }
            if index < frame.emitting_links {
                let known = &mut self.previous.extra_costs[link.from as usize];
                *known = known.min(extra_cost);
                emitting_links += 1;
            }
            if frame.tokens[link.to as usize].best_link == index as u32 {
                kept_tokens[to as usize].best_link = self.kept_links.len() as u32;
            }
            self.kept_links.push(Link { to, ..*link });
        }
        emitting_links
    }
}
