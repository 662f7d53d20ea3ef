//! What the search remembers of past frames: their tokens, and the links between them.

mod prune;
mod state_lattice;

use self::prune::Sweep;
use crate::fst::EPSILON;
use crate::tuning;

/// The best link of the token at which all paths start.
pub const NO_LINK: u32 = u32::MAX;

/// A state of the graph, reached at one frame.
#[derive(Clone, Copy)]
pub struct Token {
    /// The cost of the best path to it, less an amount that is the same for the whole frame.
    pub cost: f32,
    /// The last link of that path, as an index into its frame's links.
    pub best_link: u32,
}

/// An arc of the graph, taken at one frame.
#[derive(Clone, Copy)]
pub struct Link {
    /// A token of the previous frame, or of the same one if `input` is epsilon.
    pub from: u32,
    pub to: u32,
    pub input: u32,
    pub output: u32,
    pub graph_cost: f32,
    /// Without the acoustic scale.
    pub acoustic_cost: f32,
    /// What the token `to` would cost if this were its best link.
    pub total: f32,
}

/// The tokens of one frame, and the links that lead to them.
#[derive(Default)]
pub struct Frame {
    pub tokens: Vec<Token>,
    pub links: Vec<Link>,
    /// This many links come from the previous frame. The epsilon links follow them.
    pub emitting_links: usize,
}

impl Frame {
    fn epsilon_links(&self) -> &[Link] {
        &self.links[self.emitting_links..]
    }
}

pub struct Trellis {
    /// The first comes before any scores. Its first token is the start state's.
    frames: Vec<Frame>,
    lattice_beam: f32,
    /// The oldest and the newest frame that the last pruning visited.
    oldest_pruned: usize,
    last_pruned: usize,
    links_since_pruning: usize,
    /// The links that all frames have, and that they had when all were last pruned.
    links: usize,
    links_after_full_pruning: usize,
}

impl Trellis {
    pub fn new(first: Frame, lattice_beam: f32) -> Self {
        Self {
            links: first.links.len(),
            frames: vec![first],
            lattice_beam,
            oldest_pruned: 0,
            last_pruned: 0,
            links_since_pruning: 0,
            links_after_full_pruning: 0,
        }
    }

    /// The frames of scores that were consumed.
    pub fn frames(&self) -> usize {
        self.frames.len() - 1
    }

    pub fn newest_tokens(&self) -> &[Token] {
        &self.frames[self.frames()].tokens
    }

    pub fn lattice_beam(&self) -> f32 {
        self.lattice_beam
    }

    /// Adds the newest frame. Returns whether that caused a pruning.
    pub fn push(&mut self, frame: Frame) -> bool {
        self.links += frame.links.len();
        self.links_since_pruning += frame.links.len();
        self.frames.push(frame);
        let frames_since_pruning = self.frames() - self.last_pruned;
        let is_due = self.links_since_pruning >= tuning::LINKS_BETWEEN_PRUNINGS
            && frames_since_pruning >= tuning::MIN_FRAMES_BETWEEN_PRUNINGS;
        if is_due {
            self.prune();
        }
        is_due
    }

    /// Right after a pruning, cuts off and returns the frames up to the last that has only one
    /// token, if they have many links. That token starts what remains.
    pub fn split_off_settled(&mut self) -> Option<Self> {
        // The pruning did not change the frames before this, so they were looked at before.
        let oldest = self.oldest_pruned;
        let has_one_token = |frame: &Frame| frame.tokens.len() == 1;
        let cut = oldest + self.frames[oldest..].iter().rposition(has_one_token)?;
        let links = self.frames[..=cut].iter().map(|f| f.links.len()).sum();
        if links < tuning::LINKS_SETTLED_AT_ONCE {
            return None;
        }
        let start = Token {
            best_link: NO_LINK,
            ..self.frames[cut].tokens[0]
        };
        let first = Frame {
            tokens: vec![start],
            ..Frame::default()
        };
        let frames = self.frames.splice(..=cut, [first]).collect();
        self.oldest_pruned = 0;
        self.last_pruned -= cut;
        self.links -= links;
        self.links_after_full_pruning = self.links_after_full_pruning.min(self.links);
        Some(Self {
            frames,
            links,
            ..Self::new(Frame::default(), self.lattice_beam)
        })
    }

    /// Frees what can be in no lattice, whichever of the newest tokens the best path will pass.
    ///
    /// Old frames seldom change, so they are visited only when their links have doubled. The work
    /// is therefore proportional to the length of the audio.
    fn prune(&mut self) {
        let old_links = self.links - self.links_since_pruning;
        let is_full = old_links >= 2 * self.links_after_full_pruning;
        let mut oldest = 0;
        if !is_full {
            oldest = self.last_pruned.saturating_sub(tuning::FRAMES_PRUNED_AGAIN);
        }

        let newest = self.frames();
        let extra_costs = vec![0.0; self.newest_tokens().len()];
        let mut sweep = Sweep::new(&self.frames[newest], extra_costs, self.lattice_beam);
        for time in (oldest + 1..=newest).rev() {
            let previous = &self.frames[time - 1];
            let pruned = sweep.step(&self.frames[time], previous, time - 1 > oldest);
            self.links -= self.frames[time].links.len() - pruned.links.len();
            self.frames[time] = pruned;
        }

        self.oldest_pruned = oldest;
        self.last_pruned = newest;
        self.links_since_pruning = 0;
        if is_full {
            self.links_after_full_pruning = self.links;
        }
    }

    /// The links of the best path to one of the newest tokens, from the last to the first.
    pub fn links_backwards(&self, mut token: u32) -> impl Iterator<Item = &Link> {
        let mut time = self.frames();
        let mut epsilons_in_frame = 0;
        std::iter::from_fn(move || {
            let frame = &self.frames[time];
            let best_link = frame.tokens.get(token as usize)?.best_link;
            let link = frame.links.get(best_link as usize)?;
            token = link.from;
            if link.input == EPSILON {
                epsilons_in_frame += 1;
            } else {
                time -= 1;
                epsilons_in_frame = 0;
            }
            // Rounding can make a cycle of no cost look like a gain, and so put it on the best path.
            (epsilons_in_frame <= frame.tokens.len()).then_some(link)
        })
    }
}
