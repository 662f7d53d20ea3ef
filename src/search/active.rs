//! Chooses the tokens that go on to the next frame.

use super::SearchOptions;
use super::trellis::Token;

/// A token that goes on.
#[derive(Clone, Copy, Default)]
pub struct ActiveToken<S> {
    pub state: S,
    /// Its place in its frame.
    pub index: u32,
    /// Relative to the frame's best, which keeps costs small and so precise however long the audio.
    pub cost: f32,
}

#[derive(Default)]
pub struct ActiveTokens<S> {
    /// The best comes first, so that the next frame has a good cutoff from its start.
    pub tokens: Vec<ActiveToken<S>>,
    /// The beam of the next frame.
    pub next_beam: f32,
    /// The bits of relative costs. These are not negative, so they sort as the costs do.
    ranking: Vec<u32>,
}

impl<S: Copy + Default> ActiveTokens<S> {
    pub fn choose(&mut self, tokens: &[Token], states: &[S], options: &SearchOptions) {
        let mut best_cost = f32::INFINITY;
        let mut best_index = 0;
        for (index, token) in tokens.iter().enumerate() {
            if token.cost < best_cost {
                best_cost = token.cost;
                best_index = index as u32;
            }
        }

        let mut width = options.beam;
        self.next_beam = options.beam;
        if let Some(counted) = self.width_by_count(tokens, best_cost, options) {
            width = counted;
            self.next_beam = counted + options.beam_delta;
        }

        // Each token is written, and then kept or overwritten. A branch would often be mispredicted.
        self.tokens.resize(tokens.len(), ActiveToken::default());
        let mut kept = 0;
        for (index, (token, &state)) in (0..).zip(tokens.iter().zip(states)) {
            let cost = token.cost - best_cost;
            self.tokens[kept] = ActiveToken { state, index, cost };
            kept += usize::from(cost <= width);
        }
        self.tokens.truncate(kept);
        if let Ok(best) = self.tokens.binary_search_by_key(&best_index, |t| t.index) {
            self.tokens.swap(0, best);
        }
    }

    /// The width that keeps `max_active` or `min_active` tokens, if the beam keeps too many or too few.
    fn width_by_count(
        &mut self,
        tokens: &[Token],
        best_cost: f32,
        options: &SearchOptions,
    ) -> Option<f32> {
        if tokens.len() <= options.min_active {
            return Some(f32::INFINITY);
        }
        let costs = tokens.iter().map(|token| token.cost - best_cost);
        let within_beam = costs.clone().filter(|&cost| cost <= options.beam).count();
        let rank = if within_beam > options.max_active {
            options.max_active
        } else if within_beam <= options.min_active {
            options.min_active
        } else {
            return None;
        };
        self.ranking.clear();
        self.ranking.extend(costs.map(|cost| cost.abs().to_bits()));
        let (_, bits, _) = self.ranking.select_nth_unstable(rank);
        Some(f32::from_bits(*bits))
    }
}
