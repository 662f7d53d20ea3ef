//! Makes and changes nnet2 networks.
//!
//! A component is *updatable* if training changes it. Those are the ones with a learning rate.

use super::{Nnet, Type};
use crate::error::{Result, bail, ensure};
use crate::model::layers::{Composed, compose_affine};
use crate::model::{Component, Value, nnet1};

const LEARNING_RATE: &str = "<LearningRate>";

// The settings for training that Kaldi's `nnet1-to-raw-nnet` gives an affine layer.
const CONVERTED_LEARNING_RATE: f32 = 1e-5;
const CONVERTED_PRECONDITIONING: [(&str, Value); 6] = [
    ("<RankIn>", Value::Int(20)),
    ("<RankOut>", Value::Int(80)),
    ("<UpdatePeriod>", Value::Int(4)),
    ("<NumSamplesHistory>", Value::Float(2000.0)),
    ("<Alpha>", Value::Float(4.0)),
    ("<MaxChangePerSample>", Value::Float(0.1)),
];

pub fn is_updatable(component: &Component) -> bool {
    component.has(LEARNING_RATE)
}

/// Any updatable affine layer as an `AffineComponent`, without the fields that only its training
/// method uses.
pub(super) fn plain_affine(affine: &Component) -> Component {
    affine.recast(
        Type::Affine,
        &[LEARNING_RATE, "<LinearParams>", "<BiasParams>"],
    )
}

impl Nnet {
    /// Converts an nnet1 network, or fails at a component that Kaldi does not convert either.
    ///
    /// With `preconditioned`, affine layers become `AffineComponentPreconditionedOnline`.
    pub fn from_nnet1(nnet1: &nnet1::Nnet, preconditioned: bool) -> Result<Self> {
        let mut components = Vec::new();
        for (index, original) in nnet1.components().iter().enumerate() {
            let Some(converted) = convert_from_nnet1(original, preconditioned) else {
                bail!("component {} has no nnet2 form", original.label(index + 1));
            };
            components.push(converted);
        }
        Self::new(components)
    }

    /// This network followed by `other`, which must take as many columns as this one gives.
    pub fn append(mut self, other: Self) -> Result<Self> {
        self.components.extend(other.components);
        Self::new(self.components)
    }

    /// Keeps the first `count` components.
    pub fn truncate(&mut self, count: usize) -> Result<()> {
        ensure!(
            count <= self.components.len(),
            "cannot truncate a network of {} components to {count}",
            self.components.len()
        );
        self.components.truncate(count);
        Ok(())
    }

    fn updatable_mut(&mut self) -> impl Iterator<Item = &mut Component> {
        self.components
            .iter_mut()
            .filter(|component| is_updatable(component))
    }

    /// The learning rate of each updatable component.
    pub fn learning_rates(&self) -> Vec<f32> {
        self.components
            .iter()
            .filter(|component| is_updatable(component))
            .map(|component| component.float(LEARNING_RATE))
            .collect()
    }

    /// Sets the learning rate of each updatable component to what `new_rate` returns.
    ///
    /// `new_rate` is given the name of the component's type, its index among the updatable
    /// components, and its present rate.
    pub fn set_learning_rates(&mut self, new_rate: impl Fn(&str, usize, f32) -> f32) {
        for (index, component) in self.updatable_mut().enumerate() {
            let rate = new_rate(component.name(), index, component.float(LEARNING_RATE));
            component.set(LEARNING_RATE, rate);
        }
    }

    /// Multiplies the weights and bias of each updatable component by its own one of `factors`.
    pub fn scale_parameters(&mut self, factors: &[f32]) {
        for (component, &factor) in self.updatable_mut().zip(factors) {
            for (name, value) in &mut component.fields {
                // Such as <LinearParams>, <FilterParams> and <BiasParams>.
                if name.ends_with("Params>") {
                    scale_value(value, factor);
                }
            }
        }
    }

    /// Removes dropout, and also added noise, as `nnet-am-copy --remove-dropout` does.
    pub fn remove_dropout(&mut self) {
        self.components.retain(|component| {
            !matches!(Type::of(component), Type::Dropout | Type::AdditiveNoise)
        });
    }

    /// Sets the factor by which dropout multiplies the values that it drops.
    pub fn set_dropout_scale(&mut self, scale: f32) {
        for component in &mut self.components {
            if component.has("<DropoutScale>") {
                component.set("<DropoutScale>", scale);
            }
        }
    }

    /// Makes each preconditioned affine layer a plain one. The network's output does not change.
    pub fn remove_preconditioning(&mut self) {
        for component in &mut self.components {
            let kind = Type::of(component);
            if matches!(
                kind,
                Type::AffinePreconditioned | Type::AffinePreconditionedOnline
            ) {
                *component = plain_affine(component);
            }
        }
    }

    /// Merges neighbouring affine layers into one, until no more can be merged.
    ///
    /// With `match_updatableness`, a fixed layer is not merged with an updatable one.
    ///
    /// Each pass merges pairs, so four layers become `(ab)(cd)` and not `((ab)c)d`. That is Kaldi's
    /// order, and the rounding depends on it.
    pub fn collapse(&mut self, match_updatableness: bool) -> Result<()> {
        loop {
            let count_before = self.components.len();
            let mut index = 0;
            while let Some([first, second]) = self.components.get(index..index + 2) {
                if can_merge(Type::of(first), Type::of(second), match_updatableness) {
                    self.components[index] = merge_affine(first, second)?;
                    self.components.remove(index + 1);
                }
                index += 1;
            }
            if self.components.len() == count_before {
                return Ok(());
            }
        }
    }

    /// Gives each nonlinearity the training statistics of the component at the same place in
    /// `source`.
    pub fn copy_statistics(&mut self, source: &Self) -> Result<()> {
        let count = self.components.len();
        let source_count = source.components.len();
        ensure!(
            count == source_count,
            "a network of {count} components cannot take statistics from one of {source_count}"
        );
        for (number, target) in self.components.iter_mut().enumerate() {
            if !target.has("<ValueSum>") {
                continue;
            }
            let source = &source.components[number];
            ensure!(
                source.has("<ValueSum>"),
                "component {} has no statistics to give",
                source.label(number)
            );
            for name in ["<ValueSum>", "<DerivSum>"] {
                let mut sums = source.vector(name).to_vec();
                // If the source has gathered no sums, the target's become zeros of the length they
                // had.
                if sums.is_empty() {
                    sums.resize(target.vector(name).len(), 0.0);
                }
                target.set(name, sums);
            }
            target.set("<Count>", Value::Double(source.number("<Count>")));
        }
        Ok(())
    }
}

/// The nnet2 component that computes the same as an nnet1 one, for the types that Kaldi converts.
fn convert_from_nnet1(original: &Component, preconditioned: bool) -> Option<Component> {
    let (input_dim, _) = nnet1::dims(original);
    let copy_of = |name| original.get(name).cloned();
    let converted = match nnet1::Type::of(original) {
        nnet1::Type::AffineTransform | nnet1::Type::BiasedLinearity => {
            let mut fields = vec![
                (LEARNING_RATE, CONVERTED_LEARNING_RATE.into()),
                ("<LinearParams>", copy_of("linearity")?),
                ("<BiasParams>", copy_of("bias")?),
            ];
            if preconditioned {
                fields.extend(CONVERTED_PRECONDITIONING);
                Component::new(Type::AffinePreconditionedOnline, fields)
            } else {
                Component::new(Type::Affine, fields)
            }
        }
        nnet1::Type::Softmax => Component::new(Type::Softmax, [("<Dim>", input_dim.into())]),
        nnet1::Type::Sigmoid => Component::new(Type::Sigmoid, [("<Dim>", input_dim.into())]),
        nnet1::Type::Splice | nnet1::Type::Expand => {
            let offsets = copy_of(nnet1::FRAME_OFFSETS)?;
            let fields = [("<InputDim>", input_dim.into()), ("<Context>", offsets)];
            Component::new(Type::Splice, fields)
        }
        nnet1::Type::AddShift => {
            Component::new(Type::FixedBias, [("<Bias>", copy_of("shift_data")?)])
        }
        nnet1::Type::Rescale => {
            Component::new(Type::FixedScale, [("<Scales>", copy_of("scale_data")?)])
        }
        _ => return None,
    };
    Some(converted)
}

/// Multiplies a vector, a matrix or a list of blocks by `factor`.
fn scale_value(value: &mut Value, factor: f32) {
    let scale = |weights: &mut [f32]| {
        for weight in weights {
            *weight *= factor;
        }
    };
    if let Value::Blocks(file) = value {
        for block in &mut file.blocks {
            scale(block.as_mut_slice());
        }
    } else if let Some(weights) = value.floats_mut() {
        scale(weights);
    }
}

/// Whether [`Nnet::collapse`] merges these neighbours. As in Kaldi, two fixed layers stay apart.
fn can_merge(first: Type, second: Type, match_updatableness: bool) -> bool {
    if first.is_affine() && second.is_affine() {
        return true;
    }
    let one_is_updatable = first.is_affine() || second.is_affine();
    let one_is_fixed = first == Type::FixedAffine || second == Type::FixedAffine;
    one_is_updatable && one_is_fixed && !match_updatableness
}

/// One affine layer that computes `second` applied to the output of `first`. It is fixed if either
/// of them is, and otherwise has the type and the settings of `first`.
fn merge_affine(first: &Component, second: &Component) -> Result<Component> {
    let Composed { weights, bias } = compose_affine(first, second)?;
    let mut merged = if Type::of(second) == Type::FixedAffine {
        second.clone()
    } else {
        first.clone()
    };
    merged.set("<LinearParams>", weights);
    merged.set("<BiasParams>", bias);
    Ok(merged)
}
