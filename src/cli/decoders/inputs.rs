//! Pairs each utterance with its graph and its i-vectors.
//!
//! One table is read in order, and sets the order of the output. The others are looked up by its keys. Each tool
//! chooses as Kaldi's does.

use crate::cli::compute::Hooks;
use crate::cli::job::{Entries, Job, skip};
use crate::cli::nnet3_compute::IvectorTables;
use crate::error::Result;
use crate::io::{Decode, Key};
use crate::matrix::Matrix;
use crate::pipeline::Utterance;

/// An utterance, and what it is searched in.
pub struct Task<Graph> {
    pub graph: Graph,
    /// Its features, or its stored scores.
    pub utterance: Utterance,
}

/// The table of the utterances' features or scores, and those of their i-vectors.
pub struct Speech<'a> {
    pub table: &'a str,
    pub ivectors: IvectorTables,
}

impl Speech<'_> {
    /// The utterances in their own order. `graph_for` gives each one's graph, or skips it.
    pub fn in_order<Graph: 'static>(
        self,
        job: &Job,
        mut graph_for: impl FnMut(&Key) -> Result<Option<Graph>> + Send + 'static,
    ) -> Result<Entries<Task<Graph>>> {
        let mut ivectors = self.ivectors;
        let pair = move |key: &Key, features: Matrix| match graph_for(key)? {
            Some(graph) => task(key, graph, features, &mut ivectors),
            None => Ok(None),
        };
        Ok(Entries::open(job, self.table)?.then(pair))
    }

    /// The utterances in their own order, each with the entry that the table `graphs` has for it. A warning calls
    /// such an entry `what`.
    pub fn looking_up<Graph: Decode + Clone + Send + 'static>(
        self,
        job: &Job,
        graphs: &str,
        what: &'static str,
    ) -> Result<Entries<Task<Graph>>> {
        let mut graphs = job.lookup(graphs)?;
        self.in_order(job, move |key| match graphs.get(key)? {
            Some(graph) => Ok(Some(graph)),
            None => skip(key, format_args!("it has no {what}")),
        })
    }

    /// The utterances that the table `graphs` has a graph for, in that table's order.
    pub fn in_order_of<Graph: Decode + 'static>(
        self,
        job: &Job,
        graphs: &str,
    ) -> Result<Entries<Task<Graph>>> {
        let graphs = Entries::<Graph>::open(job, graphs)?;
        let mut speech = job.lookup(self.table)?;
        let name = self.table.to_owned();
        let mut ivectors = self.ivectors;
        let job = job.clone();
        let pair = move |key: &Key, graph: Graph| match job.get_speech(&mut speech, key)? {
            Some(features) => task(key, graph, features, &mut ivectors),
            None => skip(key, format_args!("it has a graph, but is not in {name}")),
        };
        Ok(graphs.then(pair))
    }
}

/// `None`, after a warning, if the utterance has no frames or no i-vectors.
fn task<Graph>(
    key: &Key,
    graph: Graph,
    features: Matrix,
    ivectors: &mut IvectorTables,
) -> Result<Option<Task<Graph>>> {
    if features.rows() == 0 {
        return skip(key, format_args!("it has no frames"));
    }
    let Some(ivectors) = ivectors.admit(key, &features)? else {
        return Ok(None);
    };
    let utterance = Utterance::new(features, ivectors);
    Ok(Some(Task { graph, utterance }))
}
