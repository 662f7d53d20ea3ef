//! Takes a model out to be trained, and puts new weights back in.

use std::collections::HashSet;

use crate::error::Result;
use crate::export::{self, Program};
use crate::file::{Edit, Family, ModelFile, Weight};
use crate::io::Context;
use crate::log::warning;
use crate::model::{AnyModel, parameters};
use crate::pipeline::{LoweredModel, ModelOptions};

/// What a model computes on an utterance that is taken as one chunk, as a function of its weights.
pub struct TracedModel {
    /// For a batch of equally long utterances.
    pub equal_lengths: Program,
    /// For a padded batch. It has the input `lengths`.
    pub own_lengths: Program,
    /// The weights that are meant for training, and that the output depends on.
    pub learnt: HashSet<String>,
}

/// Fails where [`ModelFile::to_onnx`] does, apart from the limit on a file's size.
pub fn trace(file: &ModelFile, options: &ModelOptions) -> Result<TracedModel> {
    export::check_one_chunk(options)?;
    let mut learnt = HashSet::new();
    if file.family() != Family::Gmm {
        let all = file.parameters()?.into_iter();
        learnt.extend(all.filter(|one| one.is_learnt).map(|one| one.name));
    }
    file.clone().consume(|mut model| {
        if let AnyModel::Neural(network) = &mut model {
            parameters::trace(network);
        }
        let lowered = LoweredModel::new(model, options)?;
        let equal_lengths = export::to_program(&lowered, false)?;
        let read: HashSet<&String> = equal_lengths.parameters.values().collect();
        learnt.retain(|name| read.contains(name));
        Ok(TracedModel {
            own_lengths: export::to_program(&lowered, true)?,
            equal_lengths,
            learnt,
        })
    })
}

/// New values for one of a model's [weights](ModelFile::weights).
#[derive(Clone)]
pub struct NewWeight {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

/// Replaces some weights. One that has not changed keeps its bytes, and a failure changes none.
pub fn set_weights(file: &mut ModelFile, weights: &[NewWeight]) -> Result<()> {
    // A GMM has no weights to look among.
    if weights.is_empty() {
        return Ok(());
    }
    let weights = weights.iter().map(|weight| Weight {
        name: weight.name.clone(),
        shape: weight.shape.clone(),
        values: weight.values.as_slice().into(),
    });
    let outcome = file.set_weights(&Vec::from_iter(weights));
    outcome.map(drop).map_err(|error| file.blame(error))
}

/// The tensors of the safetensors file that has this extended name.
pub fn read_weights(context: &Context, name: &str) -> Result<Vec<Weight<'static>>> {
    export::read_weights(&context.read_bytes(name)?).map_err(|error| error.in_file(name))
}

/// Changes a model as its family's copy tool does. It warns if today's Kaldi cannot read the copy.
pub fn prepare_copy(file: &mut ModelFile) -> Result<()> {
    if let Ok(model) = file.neural()
        && let Some(component) = model.network.outdated().first()
    {
        warning!(
            "Today's Kaldi cannot read the component {component}; `jebena upgrade` rewrites the file for it"
        );
    }
    // nnet3-copy takes a raw network's batch norms out of test mode. nnet3-am-copy leaves them.
    if file.family() == Family::Nnet3 && file.transition_model().is_none() {
        file.edit(Edit::SetBatchNormTestMode(false))?;
    }
    Ok(())
}
