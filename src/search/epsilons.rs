//! Takes the arcs that consume no frame.
//!
//! These join tokens of the same frame. They may have negative costs, and come in no useful order,
//! so a token can become cheaper after its arcs were taken. It is then *expanded* again, and the
//! links from its earlier expansion are *stale*.

use std::collections::VecDeque;

use super::tokens::TokenTable;
use super::trellis::{Link, Token};
use crate::error::{Error, Result, ensure, error};
use crate::fst::{Arc, ArcVisitor, EPSILON, StateKey, Transducer};
use crate::tuning;

const NO_PARENT: u32 = u32::MAX;

/// The error for epsilon arcs that lead back to their own state.
pub fn epsilon_cycle() -> Error {
    error!("the graph has a cycle of epsilon arcs, which a path could take for ever")
}

/// The limits on the paths that are kept.
#[derive(Clone, Copy)]
pub struct Beams {
    /// A token must cost less than this.
    pub cutoff: f32,
    /// A link may cost this much more than the best one to its token.
    pub lattice_beam: f32,
}

/// What the expansion knows of a token.
#[derive(Clone, Copy)]
struct Mark {
    /// The token whose epsilon arc gave it its cost.
    parent: u32,
    is_queued: bool,
}

const UNMARKED: Mark = Mark {
    parent: NO_PARENT,
    is_queued: false,
};

struct PendingLink {
    link: Link,
    /// What its first token cost at the time.
    from_cost: f32,
}

impl PendingLink {
    fn is_fresh(&self, tokens: &[Token]) -> bool {
        self.from_cost == tokens[self.link.from as usize].cost
    }
}

/// Lists the epsilon arcs of one token that stay inside the beam.
struct Collector<'a, S> {
    /// What an arc may cost.
    allowance: f32,
    /// The index and the cost of the token.
    from: u32,
    from_cost: f32,
    steps: &'a mut Vec<Step<S>>,
}

/// An epsilon arc of a token.
#[derive(Clone, Copy)]
struct Step<S> {
    arc: Arc<S>,
    from: u32,
    /// What that token cost when the arc was listed.
    from_cost: f32,
}

impl<S> ArcVisitor<S> for Collector<'_, S> {
    #[inline(always)]
    fn wants(&self, _input: u32, least_cost: f32) -> bool {
        least_cost < self.allowance
    }

    #[inline(always)]
    fn visit(&mut self, arc: Arc<S>) {
        if arc.cost < self.allowance {
            self.steps.push(Step {
                arc,
                from: self.from,
                from_cost: self.from_cost,
            });
        }
    }
}

/// The working memory of the expansion, kept from frame to frame.
#[derive(Default)]
pub struct EpsilonClosure<S> {
    marks: Vec<Mark>,
    /// Tokens that became cheaper after their expansion.
    queue: VecDeque<u32>,
    /// The tokens before this one have been expanded at least once.
    first_unexpanded: usize,
    /// New tokens that may have epsilon arcs.
    sources: Vec<u32>,
    pending: Vec<PendingLink>,
    steps: Vec<Step<S>>,
}

impl<S: StateKey> EpsilonClosure<S> {
    /// Adds to `table` all that its tokens reach by epsilon arcs, and appends the links to `links`.
    #[inline(never)]
    pub fn run(
        &mut self,
        graph: &impl Transducer<State = S>,
        table: &mut TokenTable<S>,
        beams: Beams,
        links: &mut Vec<Link>,
    ) -> Result<()> {
        self.marks.clear();
        self.marks.resize(table.tokens.len(), UNMARKED);
        self.queue.clear();
        self.pending.clear();
        self.steps.clear();
        self.first_unexpanded = 0;

        let mut work_since_check = 0;
        loop {
            while self.first_unexpanded < table.tokens.len() {
                self.expand_new_tokens(graph, table, beams)?;
            }
            let Some(index) = self.queue.pop_front() else {
                break;
            };
            self.marks[index as usize].is_queued = false;
            self.list_steps(graph, table, beams, index)?;
            work_since_check += 1 + self.steps.len();
            self.take_steps(graph, table, beams)?;

            // A check looks at each token and each link, so it waits for half that much work. Steps
            // count as work, or a token with many arcs would pile up stale links before the check.
            if 2 * work_since_check > table.tokens.len() + self.pending.len() {
                work_since_check = 0;
                self.refuse_negative_cycle()?;
                self.pending.retain(|link| link.is_fresh(&table.tokens));
            }
        }
        self.append_fresh_links(&mut table.tokens, links);
        Ok(())
    }

    /// Expands the tokens that were never expanded. That may add more.
    fn expand_new_tokens(
        &mut self,
        graph: &impl Transducer<State = S>,
        table: &mut TokenTable<S>,
        beams: Beams,
    ) -> Result<()> {
        // Listing those with epsilon arcs first lets only their arcs be prefetched.
        let new_tokens = self.first_unexpanded..table.tokens.len();
        self.sources.resize(new_tokens.len(), 0);
        let mut count = 0;
        for index in new_tokens.clone() {
            if let Some(&later) = table.states.get(index + tuning::TOKENS_PREFETCHED) {
                graph.prefetch_state(later);
            }
            self.sources[count] = index as u32;
            count += usize::from(graph.may_have_epsilons(table.states[index]));
        }
        self.sources.truncate(count);

        for place in 0..count {
            if let Some(&later) = self.sources.get(place + tuning::TOKENS_PREFETCHED) {
                graph.prefetch_arcs(table.states[later as usize]);
            }
            self.list_steps(graph, table, beams, self.sources[place])?;
        }
        self.first_unexpanded = new_tokens.end;
        self.take_steps(graph, table, beams)
    }

    /// Lists the arcs of the token `from`. Taking them is a loop of its own, in which the lookups of
    /// many tokens overlap.
    #[inline(always)]
    fn list_steps(
        &mut self,
        graph: &impl Transducer<State = S>,
        table: &TokenTable<S>,
        beams: Beams,
        from: u32,
    ) -> Result<()> {
        let from_cost = table.tokens[from as usize].cost;
        let mut collector = Collector {
            allowance: beams.cutoff - from_cost,
            from,
            from_cost,
            steps: &mut self.steps,
        };
        graph.epsilon_arcs(table.states[from as usize], &mut collector)
    }

    /// Takes the listed arcs. If one makes a later one's token cheaper, that token is queued.
    fn take_steps(
        &mut self,
        graph: &impl Transducer<State = S>,
        table: &mut TokenTable<S>,
        beams: Beams,
    ) -> Result<()> {
        for place in 0..self.steps.len() {
            let Step {
                arc,
                from,
                from_cost,
            } = self.steps[place];
            let total = from_cost + arc.cost;
            ensure!(total.is_finite(), "an arc has the cost {}", arc.cost);
            graph.prefetch_state(arc.next);
            let to = table.find_or_add(arc.next);
            if to as usize == self.marks.len() {
                self.marks.push(UNMARKED);
            }
            let token = &mut table.tokens[to as usize];
            if total < token.cost {
                token.cost = total;
                self.note_improvement(from, to);
            } else if total - token.cost > beams.lattice_beam {
                continue;
            }
            let link = Link {
                from,
                to,
                input: EPSILON,
                output: arc.output,
                graph_cost: arc.cost,
                acoustic_cost: 0.0,
                total,
            };
            self.pending.push(PendingLink { link, from_cost });
        }
        self.steps.clear();
        Ok(())
    }

    fn note_improvement(&mut self, from: u32, to: u32) {
        let mark = &mut self.marks[to as usize];
        mark.parent = from;
        if (to as usize) < self.first_unexpanded && !mark.is_queued {
            mark.is_queued = true;
            self.queue.push_back(to);
        }
    }

    /// Tokens keep improving for ever only around a cycle of negative cost. Their parents then form
    /// a cycle too.
    #[cold]
    fn refuse_negative_cycle(&self) -> Result<()> {
        // For each token, the first one from which a walk along parents came to it.
        let mut walk_starts = vec![NO_PARENT; self.marks.len()];
        for start in 0..self.marks.len() as u32 {
            let mut token = start;
            while token != NO_PARENT && walk_starts[token as usize] == NO_PARENT {
                walk_starts[token as usize] = start;
                token = self.marks[token as usize].parent;
            }
            if token != NO_PARENT && walk_starts[token as usize] == start {
                return Err(epsilon_cycle());
            }
        }
        Ok(())
    }

    fn append_fresh_links(&self, tokens: &mut [Token], links: &mut Vec<Link>) {
        links.reserve_exact(self.pending.len());
        for pending in &self.pending {
            if !pending.is_fresh(tokens) {
                continue;
            }
            let link = pending.link;
            let token = &mut tokens[link.to as usize];
            if self.marks[link.to as usize].parent == link.from && link.total == token.cost {
                token.best_link = links.len() as u32;
            }
            links.push(link);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fst::Fst;
    use crate::io::read_bytes;

    #[test]
    fn a_negative_cycle_is_refused_before_its_links_pile_up() {
        const COUNT: usize = 300;
        let arcs_from_start: String = (1..=COUNT).map(|next| format!("0 {next} 0 0\n")).collect();
        let loops = "1 1 0 0 -1\n".repeat(COUNT);
        let graph: Fst = read_bytes(format!("\n{arcs_from_start}{loops}")).unwrap();
        let mut table = TokenTable::default();
        table.reset(1);
        let start = table.find_or_add(0);
        table.tokens[start as usize].cost = 0.0;
        let beams = Beams {
            cutoff: 10.0,
            lattice_beam: 10.0,
        };

        let mut closure = EpsilonClosure::default();
        let outcome = closure.run(&graph, &mut table, beams, &mut Vec::new());
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains("cycle of epsilon arcs"), "{message}");
        assert!(closure.pending.len() < 10 * COUNT);
    }
}
