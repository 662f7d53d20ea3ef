//! The changes that Kaldi's copy tools make to a network.

use std::mem;

use super::{Family, ModelFile, TransitionModel, in_named_file};
use crate::error::{Error, Result, ensure, error};
use crate::io::Context;
use crate::log::warning;
use crate::model::{Acoustic, AnyModel, Network, NetworkFile, nnet1, nnet2, nnet3};

/// A change to a network, for [`ModelFile::edit`]. The description of each begins with the families
/// that it applies to.
///
/// An *updatable* component is one that training changes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// nnet1, nnet2: puts the components of another network of the family after this one's.
    Append(ModelFile),
    /// nnet2, nnet3: makes an acoustic model with these transitions, and with no priors.
    SetTransitions(TransitionModel),
    /// Any network: leaves the raw network, without transitions or priors.
    RemoveTransitions,
    /// nnet2, nnet3: sets the learning rate of each updatable component. In nnet3 each keeps its own factor.
    SetLearningRate(f32),

    /// nnet1: drops components from both ends.
    RemoveComponents {
        /// How many to drop from the start.
        first: usize,
        /// How many to drop from the end.
        last: usize,
    },
    /// nnet1: keeps only one of the networks inside a `ParallelComponent`.
    SelectBranch {
        /// Which component, counted from 1. `None` takes the first `ParallelComponent`.
        component: Option<usize>,
        /// Which of its networks, counted from 1.
        branch: usize,
    },
    /// nnet1: sets the rate of each `Dropout`.
    SetDropoutRate(f32),

    /// nnet2: keeps only the first so many components. Priors that no longer fit the output are dropped.
    Truncate(usize),
    /// nnet2: sets one learning rate for each updatable component.
    SetLearningRates(Vec<f32>),
    /// nnet2: multiplies learning rates.
    ScaleLearningRates {
        /// Only those of this type of component, such as `AffineComponent`. `None` takes all.
        type_name: Option<String>,
        /// What to multiply by.
        factor: f32,
    },
    /// nnet2: multiplies the parameters of each updatable component by a factor of its own.
    ScaleComponents(Vec<f32>),
    /// nnet2: removes dropout and additive noise.
    RemoveDropout,
    /// nnet2: sets the scale of each dropout.
    SetDropoutScale(f32),
    /// nnet2: turns preconditioned affine components into plain ones.
    RemovePreconditioning,
    /// nnet2: merges neighbouring affine components.
    CollapseAffine {
        /// Whether an updatable component is kept apart from a fixed one.
        match_updatableness: bool,
    },
    /// nnet2: takes the statistics of the nonlinearities from another model.
    CopyStatistics(ModelFile),

    /// nnet3: applies directives, one on each line, such as `remove-output-nodes name=output-xent`.
    Directives(String),
    /// nnet3: adds the nodes and components of a config, which replace those of the same names.
    Config {
        /// The lines of the config.
        text: String,
        /// What opens the files of matrices that it names.
        context: Context,
    },
    /// nnet3: takes the network of another model. Priors that do not fit its output are dropped.
    ReplaceNetwork(ModelFile),
    /// nnet3: multiplies all parameters and statistics.
    Scale(f32),
    /// nnet3: adds the parameters and statistics of a network of the same shape.
    AddScaled {
        /// What to multiply them by first.
        weight: f32,
        /// The network to add.
        other: ModelFile,
    },
    /// nnet3: sets whether batch normalisation uses its stored statistics.
    SetBatchNormTestMode(bool),
    /// nnet3: sets test mode, merges affine components and removes what no output needs.
    PrepareForTest,
    /// nnet3: turns each `RepeatedAffineComponent` into a `BlockAffineComponent`.
    RepeatedToBlock,
}

impl ModelFile {
    /// Changes the network. Fails, and changes nothing, if the family has no such edit or the edit does not fit.
    ///
    /// ```
    /// use jebena::{Edit, ModelFile};
    ///
    /// let mut file = ModelFile::read("testdata/nnet1/dnn.nnet")?;
    /// let before = file.components().len();
    /// file.edit(Edit::RemoveComponents { first: 0, last: 1 })?;
    /// assert_eq!(file.components().len(), before - 1);
    /// assert!(file.edit(Edit::PrepareForTest).is_err());
    /// # Ok::<(), jebena::Error>(())
    /// ```
    pub fn edit(&mut self, edit: Edit) -> Result<()> {
        // An error in directives or in a config names its line there. It should not also name the
        // model's file, which is not at fault.
        let is_text = matches!(edit, Edit::Directives(_) | Edit::Config { .. });
        let outcome = self.change(|model| {
            let AnyModel::Neural(NetworkFile { network, acoustic }) = model else {
                return Err(not_for(Family::Gmm));
            };
            match (edit, network) {
                (Edit::RemoveTransitions, _) => *acoustic = None,
                (edit, Network::Nnet1(nnet)) => edit_nnet1(nnet, edit)?,
                (Edit::SetTransitions(TransitionModel(transitions)), _) => {
                    *acoustic = Some(Acoustic::new(transitions, Vec::new()));
                }
                (edit, Network::Nnet2(nnet)) => edit_nnet2(nnet, acoustic, edit)?,
                (edit, Network::Nnet3(nnet)) => edit_nnet3(nnet, acoustic, edit)?,
            }
            Ok(())
        });
        outcome.map_err(|error| if is_text { error } else { self.blame(error) })
    }

    /// Hands this file's network to `work`, if it is of the family that `select` picks. Errors name this file, since
    /// it is the one that does not fit.
    fn lend<N>(
        self,
        select: fn(Network) -> Option<N>,
        work: impl FnOnce(N) -> Result<()>,
    ) -> Result<()> {
        let name = self.name.clone();
        work(self.into_network(select)?).map_err(|error| in_named_file(error, name.as_deref()))
    }
}

fn not_for(family: Family) -> Error {
    error!("this edit does not apply to {}", family.with_article())
}

fn edit_nnet1(nnet: &mut nnet1::Nnet, edit: Edit) -> Result<()> {
    match edit {
        Edit::Append(other) => other.lend(Network::into_nnet1, |other| {
            *nnet = mem::take(nnet).append(other)?;
            Ok(())
        })?,
        Edit::RemoveComponents { first, last } => nnet.remove(first, last)?,
        Edit::SelectBranch { component, branch } => {
            *nnet = nnet.parallel_branch(component, branch)?
        }
        Edit::SetDropoutRate(rate) => nnet.set_dropout_rate(rate)?,
        _ => return Err(not_for(Family::Nnet1)),
    }
    Ok(())
}

fn edit_nnet2(nnet: &mut nnet2::Nnet, acoustic: &mut Option<Acoustic>, edit: Edit) -> Result<()> {
    match edit {
        Edit::Append(other) => {
            other.lend(Network::into_nnet2, |other| {
                *nnet = nnet.clone().append(other)?;
                Ok(())
            })?;
            drop_unfit_priors(acoustic, nnet.output_dim()?);
        }
        Edit::Truncate(count) => {
            nnet.truncate(count)?;
            drop_unfit_priors(acoustic, nnet.output_dim()?);
        }
        Edit::SetLearningRate(rate) => nnet.set_learning_rates(|_, _, _| rate),
        Edit::SetLearningRates(rates) => {
            check_one_for_each(nnet, &rates, "learning rates")?;
            nnet.set_learning_rates(|_, index, _| rates[index]);
        }
        Edit::ScaleLearningRates { type_name, factor } => {
            nnet.set_learning_rates(|name, _, rate| {
                let is_chosen = type_name.as_deref().is_none_or(|chosen| chosen == name);
                if is_chosen { rate * factor } else { rate }
            });
        }
        Edit::ScaleComponents(factors) => {
            check_one_for_each(nnet, &factors, "scales")?;
            nnet.scale_parameters(&factors);
        }
        Edit::RemoveDropout => nnet.remove_dropout(),
        Edit::SetDropoutScale(scale) => nnet.set_dropout_scale(scale),
        Edit::RemovePreconditioning => nnet.remove_preconditioning(),
        Edit::CollapseAffine {
            match_updatableness,
        } => nnet.collapse(match_updatableness)?,
        Edit::CopyStatistics(other) => {
            other.lend(Network::into_nnet2, |other| nnet.copy_statistics(&other))?
        }
        _ => return Err(not_for(Family::Nnet2)),
    }
    Ok(())
}

fn edit_nnet3(nnet: &mut nnet3::Nnet, acoustic: &mut Option<Acoustic>, edit: Edit) -> Result<()> {
    let lines = |text: &str| text.lines().map(str::to_owned).collect::<Vec<_>>();
    match edit {
        Edit::SetLearningRate(rate) => nnet.set_learning_rate(rate),
        Edit::Directives(text) => nnet.apply_edits(&lines(&text))?,
        Edit::Config { text, context } => nnet.apply_config(&lines(&text), &context)?,
        Edit::ReplaceNetwork(other) => other.lend(Network::into_nnet3, |other| {
            if drop_unfit_priors(acoustic, other.output_dim()?) {
                warning!("Removing the priors, which do not fit the new network's output");
            }
            *nnet = other;
            Ok(())
        })?,
        Edit::Scale(factor) => nnet.scale(factor),
        Edit::AddScaled { weight, other } => {
            other.lend(Network::into_nnet3, |other| nnet.add(weight, &other))?
        }
        Edit::SetBatchNormTestMode(is_on) => nnet.set_batch_norm_test_mode(is_on),
        Edit::PrepareForTest => nnet.prepare_for_test()?,
        Edit::RepeatedToBlock => nnet.convert_repeated_to_block()?,
        _ => return Err(not_for(Family::Nnet3)),
    }
    Ok(())
}

fn check_one_for_each(nnet: &nnet2::Nnet, numbers: &[f32], what: &str) -> Result<()> {
    let updatable = nnet.learning_rates().len();
    ensure!(
        numbers.len() == updatable,
        "{} {what} were given, but the model has {updatable} updatable components",
        numbers.len()
    );
    Ok(())
}

/// Drops priors unless there is one for each output, and says whether it did.
fn drop_unfit_priors(acoustic: &mut Option<Acoustic>, outputs: usize) -> bool {
    let Some(Acoustic { priors, .. }) = acoustic else {
        return false;
    };
    let is_unfit = !priors.is_empty() && priors.len() != outputs;
    if is_unfit {
        priors.clear();
    }
    is_unfit
}
