//! What the search needs of a graph.

use crate::error::Result;

/// The label of an arc that consumes no frame, or that outputs no word.
pub const EPSILON: u32 = 0;

/// An arc to a state of type `S`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arc<S = u32> {
    pub input: u32,
    pub output: u32,
    pub cost: f32,
    pub next: S,
}

impl Arc {
    /// The same labels and cost, with another next state.
    #[inline(always)]
    pub fn leading_to<S>(self, next: S) -> Arc<S> {
        Arc {
            input: self.input,
            output: self.output,
            cost: self.cost,
            next,
        }
    }
}

/// A state of a [`Transducer`]. The search keeps one in each token, so it should be small.
pub trait StateKey: Copy + Default + Send {
    /// Equal for two values that are the same state, and seldom otherwise.
    fn key(self) -> u64;

    /// A value may also carry what follows from its state, and would be slow to find again.
    fn is_same(self, other: Self) -> bool;
}

impl StateKey for u32 {
    #[inline(always)]
    fn key(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    fn is_same(self, other: Self) -> bool {
        self == other
    }
}

/// Receives the arcs of one state.
pub trait ArcVisitor<S> {
    /// False if an arc with this input, and at least this cost, would be pruned. A transducer whose
    /// arcs are slow to make asks before it makes one.
    fn wants(&self, input: u32, least_cost: f32) -> bool;

    fn visit(&mut self, arc: Arc<S>);
}

/// A graph that the search can walk. Its states need not exist before they are reached.
///
/// The calls fail if they meet damage in a graph that was too large to check when it was opened.
pub trait Transducer: Send + 'static {
    type State: StateKey;

    /// The file that errors name.
    fn name(&self) -> &str;

    /// Fails if there is no start state, or if a quick look finds an input above `highest_input`.
    fn start(&self, highest_input: usize) -> Result<Self::State>;

    /// Infinite if the state is not final.
    fn final_cost(&self, state: Self::State) -> Result<f32>;

    /// Visits the arcs that consume a frame. It may visit epsilon arcs too, if that is faster.
    fn emitting_arcs(
        &self,
        state: Self::State,
        visitor: &mut impl ArcVisitor<Self::State>,
    ) -> Result<()>;

    /// Visits the arcs whose input is epsilon, and no others.
    fn epsilon_arcs(
        &self,
        state: Self::State,
        visitor: &mut impl ArcVisitor<Self::State>,
    ) -> Result<()>;

    /// False only if the state has no epsilon arcs. It saves a call of
    /// [`epsilon_arcs`](Self::epsilon_arcs), and the prefetch before it.
    fn may_have_epsilons(&self, _state: Self::State) -> bool {
        true
    }

    /// Starts to bring the state's record into the cache.
    fn prefetch_state(&self, _state: Self::State) {}

    /// Starts to bring its arcs into the cache. The search calls this some time after
    /// [`prefetch_state`](Self::prefetch_state).
    fn prefetch_arcs(&self, _state: Self::State) {}
}
