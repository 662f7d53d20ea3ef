//! Asks for memory from within the innermost loop of a tile, a little in each of its turns.
//!
//! A core has only a dozen or so loads under way at once. A burst of prefetches at the start of a
//! tile would take them all, and the weights would wait behind them. Spread over the loop, the same
//! prefetches cost nothing.

use super::memory::FLOATS_PER_CACHE_LINE;
use super::simd::{Simd, prefetch};
use super::target::Target;
use super::tile::TILE_ROWS;

/// The prefetches of one strip: the next strip's weights, and the next tile's output and bypass.
pub struct Prefetcher {
    next_weights: *const f32,
    /// The floats from one prefetch of weights to the next.
    weight_step: usize,
    /// The starts of the *pieces* that the present tile has yet to ask for. Each is as wide as the
    /// tile.
    pieces: [*const f32; 2 * TILE_ROWS],
    piece_count: usize,
}

impl Prefetcher {
    /// For `tiles` tiles, which read `floats_per_turn` weights in each turn.
    ///
    /// All of them read the same weights. If each prefetches its share, then together they pass once
    /// over the next strip's. A step longer than a cache line would leave gaps.
    #[inline(always)]
    pub fn new(next_weights: *const f32, floats_per_turn: usize, tiles: usize) -> Self {
        Self {
            next_weights,
            weight_step: floats_per_turn.div_ceil(tiles).min(FLOATS_PER_CACHE_LINE),
            pieces: [std::ptr::null(); 2 * TILE_ROWS],
            piece_count: 0,
        }
    }

    /// Lists the pieces of the tile after that at `first_row`. The last is followed by the first of
    /// the next strip.
    #[inline(always)]
    pub fn begin_tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        target: &Target,
        first_row: usize,
    ) {
        let is_last = first_row + ROWS == target.rows;
        let next_row = if is_last {
            0
        } else {
            (first_row + ROWS).min(target.rows - ROWS)
        };
        let column = if is_last { VECTORS * S::LANES } else { 0 };
        let rows = target.rows_of_tile::<ROWS>(next_row);
        for (piece, row) in self.pieces.iter_mut().zip(rows) {
            *piece = target.out.wrapping_add(row * target.stride + column);
        }
        self.piece_count = ROWS;
        if let Some(bypass) = target.epilogue.bypass {
            for (piece, row) in self.pieces[ROWS..].iter_mut().zip(rows) {
                *piece = bypass.rows[row].wrapping_add(bypass.column + column);
            }
            self.piece_count = 2 * ROWS;
        }
    }

    #[inline(always)]
    pub fn turn<S: Simd, const VECTORS: usize>(&mut self) {
        prefetch(self.next_weights);
        self.next_weights = self.next_weights.wrapping_add(self.weight_step);
        if self.piece_count > 0 {
            self.next_piece::<S, VECTORS>();
        }
    }

    /// Asks for all pieces at once, for a tile whose loop has no turns.
    #[inline(always)]
    pub fn flush<S: Simd, const VECTORS: usize>(&mut self) {
        while self.piece_count > 0 {
            self.next_piece::<S, VECTORS>();
        }
    }

    #[inline(always)]
    fn next_piece<S: Simd, const VECTORS: usize>(&mut self) {
        self.piece_count -= 1;
        // The bound is always met, but stating it takes the check out of the loop.
        let piece = self.pieces[self.piece_count.min(2 * TILE_ROWS - 1)];
        for col in (0..VECTORS * S::LANES).step_by(FLOATS_PER_CACHE_LINE) {
            prefetch(piece.wrapping_add(col));
        }
    }
}
