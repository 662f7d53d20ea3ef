//! Makes and changes nnet2 networks.

use super::{Nnet, Type};
use crate::error::{Result, bail, ensure};
use crate::model::layers::{Composed, compose_affine};
use crate::model::{Component, Value, nnet1};

const RATE: &str = "<LearningRate>";

fn is_affine(c: &Component) -> bool {
    Type::of(c).is_affine()
}

/// Without whatever else its training needed.
pub(super) fn plain_affine(c: &Component) -> Component {
    c.recast(Type::Affine, &[RATE, "<LinearParams>", "<BiasParams>"])
}

impl Nnet {
    pub fn from_nnet1(old: &nnet1::Nnet, preconditioned: bool) -> Result<Self> {
        let convert = |(c, number): (&Component, usize)| {
            let field = |new, old| (new, c.get(old).cloned().expect("a field of its layout"));
            let input: Value = nnet1::dims(c).0.into();
            Ok(match nnet1::Type::of(c) {
                nnet1::Type::AffineTransform | nnet1::Type::BiasedLinearity => {
                    let affine = [
                        (RATE, 1e-5f32.into()),
                        field("<LinearParams>", "linearity"),
                        field("<BiasParams>", "bias"),
                    ];
                    let online = [
                        ("<RankIn>", 20.into()),
                        ("<RankOut>", 80.into()),
                        ("<UpdatePeriod>", 4.into()),
                        ("<NumSamplesHistory>", 2000f32.into()),
                        ("<Alpha>", 4f32.into()),
                        ("<MaxChangePerSample>", 0.1f32.into()),
                    ];
                    if preconditioned {
                        Component::new(
                            Type::AffinePreconditionedOnline,
                            affine.into_iter().chain(online),
                        )
                    } else {
                        Component::new(Type::Affine, affine)
                    }
                }
                nnet1::Type::Softmax => Component::new(Type::Softmax, [("<Dim>", input)]),
                nnet1::Type::Sigmoid => Component::new(Type::Sigmoid, [("<Dim>", input)]),
                nnet1::Type::Splice | nnet1::Type::Expand => Component::new(
                    Type::Splice,
                    [
                        ("<InputDim>", input),
                        field("<Context>", "the frame offsets"),
                    ],
                ),
                nnet1::Type::AddShift => {
                    Component::new(Type::FixedBias, [field("<Bias>", "shift_data")])
                }
                nnet1::Type::Rescale => {
                    Component::new(Type::FixedScale, [field("<Scales>", "scale_data")])
                }
                _ => bail!("component {} has no nnet2 form", c.label(number)),
            })
        };
        Self::new(
            old.components()
                .iter()
                .zip(1..)
                .map(convert)
                .collect::<Result<_>>()?,
        )
    }

    pub fn append(mut self, other: Self) -> Result<Self> {
        self.components.extend(other.components);
        Self::new(self.components)
    }

    pub fn truncate(&mut self, count: usize) -> Result<()> {
        ensure!(
            count <= self.components.len(),
            "cannot truncate a network of {} components to {count}",
            self.components.len()
        );
        self.components.truncate(count);
        Ok(())
    }

    fn updatable(&mut self) -> impl Iterator<Item = &mut Component> {
        self.components.iter_mut().filter(|c| c.has(RATE))
    }

    pub fn learning_rates(&self) -> Vec<f32> {
        self.components
            .iter()
            .filter(|c| c.has(RATE))
            .map(|c| c.float(RATE))
            .collect()
    }

    /// `new` gets the type, the place among the updatable components, and the old rate.
    pub fn set_learning_rates(&mut self, new: impl Fn(&str, usize, f32) -> f32) {
        self.updatable()
            .enumerate()
            .for_each(|(index, c)| c.set(RATE, new(c.name(), index, c.float(RATE))));
    }

    /// One factor for each updatable component.
    pub fn scale_parameters(&mut self, factors: &[f32]) {
        for (c, factor) in self.updatable().zip(factors) {
            for (_, value) in c
                .fields
                .iter_mut()
                .filter(|(name, _)| name.ends_with("Params>"))
            {
                if let Value::Blocks(file) = value {
                    file.blocks
                        .iter_mut()
                        .flat_map(|block| block.as_mut_slice())
                        .for_each(|weight| *weight *= factor);
                }
                value
                    .floats_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|weight| *weight *= factor);
            }
        }
    }

    pub fn remove_dropout(&mut self) {
        self.components
            .retain(|c| !matches!(Type::of(c), Type::Dropout | Type::AdditiveNoise));
    }

    pub fn set_dropout_scale(&mut self, scale: f32) {
        self.components
            .iter_mut()
            .filter(|c| c.has("<DropoutScale>"))
            .for_each(|c| c.set("<DropoutScale>", scale));
    }

    pub fn remove_preconditioning(&mut self) {
        for c in self.components.iter_mut().filter(|c| {
            matches!(
                Type::of(c),
                Type::AffinePreconditioned | Type::AffinePreconditionedOnline
            )
        }) {
            *c = plain_affine(c);
        }
    }

    /// Merges neighbouring affine components, in Kaldi's order: the rounding depends on it.
    pub fn collapse(&mut self, match_updatableness: bool) -> Result<()> {
        let is_fixed = |c: &Component| Type::of(c) == Type::FixedAffine && !match_updatableness;
        loop {
            let (count, mut index) = (self.components.len(), 0);
            while let Some([first, second]) = self.components.get(index..index + 2) {
                if is_affine(first) && (is_affine(second) || is_fixed(second))
                    || is_fixed(first) && is_affine(second)
                {
                    let Composed { weights, bias } = compose_affine(first, second)?;
                    let mut merged = if is_fixed(second) { second } else { first }.clone();
                    merged.set("<LinearParams>", weights);
                    merged.set("<BiasParams>", bias);
                    self.components.splice(index..index + 2, [merged]);
                }
                index += 1;
            }
            if self.components.len() == count {
                return Ok(());
            }
        }
    }

    pub fn copy_statistics(&mut self, other: &Self) -> Result<()> {
        let (count, other_count) = (self.components.len(), other.components.len());
        ensure!(
            count == other_count,
            "a network of {count} components cannot take statistics from one of {other_count}"
        );
        for (number, (c, from)) in self
            .components
            .iter_mut()
            .zip(&other.components)
            .enumerate()
            .filter(|(_, (c, _))| c.has("<ValueSum>"))
        {
            ensure!(
                from.has("<ValueSum>"),
                "component {} has no statistics to give",
                from.label(number)
            );
            for name in ["<ValueSum>", "<DerivSum>"] {
                let mut sums = from.vector(name).to_vec();
                if sums.is_empty() {
                    sums.resize(c.vector(name).len(), 0.0);
                }
                c.set(name, sums);
            }
            c.set("<Count>", Value::Double(from.number("<Count>")));
        }
        Ok(())
    }
}
