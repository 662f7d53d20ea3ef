//! Lattices. Scales come from the Python half as the pair of the graph's and the acoustic one.

use jebena::binding;
use jebena::lattice::Scales;
use pyo3::prelude::*;

use crate::call::call;

#[derive(Clone, Copy, FromPyObject)]
struct ScalePair(f32, f32);

impl From<ScalePair> for Scales {
    fn from(ScalePair(graph, acoustic): ScalePair) -> Self {
        Self { graph, acoustic }
    }
}

// These go to the Python half as dictionaries.

#[derive(IntoPyObject)]
struct ArcFields<'a> {
    state: u32,
    next_state: Option<u32>,
    word: u32,
    transition_ids: &'a [u32],
    graph_cost: f32,
    acoustic_cost: f32,
}

#[derive(IntoPyObject)]
struct PathFields {
    words: Vec<u32>,
    transition_ids: Vec<u32>,
    graph_cost: f32,
    acoustic_cost: f32,
}

#[pyclass(frozen, module = "jebena._native")]
pub struct Lattice(pub jebena::lattice::Lattice);

#[pymethods]
impl Lattice {
    fn state_count(&self) -> usize {
        self.0.state_count()
    }

    fn arc_count(&self) -> usize {
        self.0.arc_count()
    }

    fn start(&self) -> Option<u32> {
        binding::lattice_start(&self.0)
    }

    fn frames(&self, py: Python) -> PyResult<usize> {
        call(py, || self.0.frames())
    }

    fn arcs(&self) -> Vec<ArcFields<'_>> {
        let exits = binding::lattice_exits(&self.0).into_iter();
        let arcs = exits.map(|exit| ArcFields {
            state: exit.state,
            next_state: exit.next,
            word: exit.word,
            transition_ids: exit.transition_ids,
            graph_cost: exit.costs.graph,
            acoustic_cost: exit.costs.acoustic,
        });
        arcs.collect()
    }

    fn best_path(&self, py: Python, scales: ScalePair) -> PyResult<Option<PathFields>> {
        let path = call(py, || self.0.best_path(scales.into()))?;
        Ok(path.map(PathFields::from))
    }

    fn nbest(&self, py: Python, count: usize, scales: ScalePair) -> PyResult<Vec<PathFields>> {
        let paths = call(py, || self.0.nbest(count, scales.into()))?;
        Ok(paths.into_iter().map(PathFields::from).collect())
    }

    fn prune(&self, py: Python, beam: f32, scales: ScalePair) -> PyResult<Self> {
        call(py, || self.0.prune(beam, scales.into())).map(Self)
    }

    fn posteriors(&self, py: Python, scales: ScalePair) -> PyResult<Vec<Vec<(i32, f32)>>> {
        let posteriors = call(py, || binding::lattice_posteriors(&self.0, scales.into()))?;
        Ok(posteriors.0)
    }
}

impl From<jebena::lattice::Path> for PathFields {
    fn from(path: jebena::lattice::Path) -> Self {
        Self {
            words: path.words,
            transition_ids: path.alignment,
            graph_cost: path.costs.graph,
            acoustic_cost: path.costs.acoustic,
        }
    }
}
