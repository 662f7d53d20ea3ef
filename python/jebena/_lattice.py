"""Lattices, from `read_lattices`. Words are numbers, which `read_symbols` names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from . import _native

Posteriors: TypeAlias = "list[list[tuple[int, float]]]"
"""For each frame, pairs of an id and its weight. The ids are mostly transition-ids."""


@dataclass(frozen=True)
class LatticeArc:
    """An arc of a compact lattice, or the weight with which paths end in a state."""

    state: int
    next_state: int | None
    """None where paths end."""
    word: int
    """0 for no word."""
    transition_ids: list[int]
    """One for each frame."""
    graph_cost: float
    acoustic_cost: float


@dataclass(frozen=True)
class LatticePath:
    """One word sequence, with its alignment. Its costs are as they are stored, whatever the scales that chose it."""

    words: list[int]
    transition_ids: list[int]
    graph_cost: float
    acoustic_cost: float


class Lattice:
    """The word sequences that came close to the best one.

    Paths are compared by `lm_scale * graph_cost + acoustic_scale * acoustic_cost`. A call that follows paths raises
    `ValueError` if the lattice has a cycle.
    """

    def __init__(self, lattice: _native.Lattice) -> None:
        self._lattice = lattice
        self.state_count = lattice.state_count()
        self.arc_count = lattice.arc_count()
        self.start = lattice.start()
        """The state at which all paths begin, or None if the lattice is empty."""

    def __repr__(self) -> str:
        return f"<jebena.Lattice: {self.state_count} states, {self.arc_count} arcs>"

    def frames(self) -> int:
        """The number of frames on its longest path."""
        return self._lattice.frames()

    def arcs(self) -> list[LatticeArc]:
        """All arcs and all final weights, in the order of their states."""
        return [LatticeArc(**fields) for fields in self._lattice.arcs()]

    def best_path(self, *, acoustic_scale: float = 1.0, lm_scale: float = 1.0) -> LatticePath | None:
        """As `lattice-best-path`. None if there is no path."""
        fields = self._lattice.best_path((lm_scale, acoustic_scale))
        return None if fields is None else LatticePath(**fields)

    def nbest(self, count: int, *, acoustic_scale: float = 1.0, lm_scale: float = 1.0) -> list[LatticePath]:
        """As `lattice-to-nbest`: at most `count` paths, with the best first."""
        return [LatticePath(**fields) for fields in self._lattice.nbest(count, (lm_scale, acoustic_scale))]

    def prune(self, beam: float, *, acoustic_scale: float = 1.0, lm_scale: float = 1.0) -> Lattice:
        """As `lattice-prune`: a copy with only the arcs that are on a path within `beam` of the best."""
        return Lattice(self._lattice.prune(beam, (lm_scale, acoustic_scale)))

    def posteriors(self, *, acoustic_scale: float = 1.0, lm_scale: float = 1.0) -> Posteriors:
        """As `lattice-to-post`: the probability of each transition-id at each frame."""
        return self._lattice.posteriors((lm_scale, acoustic_scale))
