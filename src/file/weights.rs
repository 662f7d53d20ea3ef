//! A network's parameters, by name.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::ModelFile;
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::model::AnyModel;
use crate::model::parameters::{Parameter, parameters};

/// One parameter of a network, named and laid out as in PyTorch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Weight<'a> {
    /// The component's name or number, and then the parameter's role, as in `tdnn1.affine.weight` or `3.bias`.
    pub name: String,
    /// One size for a vector, and two for a matrix, which has a row for each output.
    pub shape: Vec<usize>,
    /// Row by row. They are borrowed from the model, unless its file stores them in another form.
    pub values: Cow<'a, [f32]>,
}

impl ModelFile {
    /// Every parameter, in the order of the components, and last the priors. Fails for a GMM.
    pub fn weights(&self) -> Result<Vec<Weight<'_>>> {
        Ok(self.parameters()?.into_iter().map(Weight::of).collect())
    }

    /// The parameter of this name.
    pub fn weight(&self, name: &str) -> Result<Weight<'_>> {
        self.parameter(name).map(Weight::of)
    }

    /// Replaces the values of a parameter, whose shape stays. Fails unless `values` has the
    /// parameter's length, and all are finite.
    ///
    /// ```
    /// let mut file = jebena::ModelFile::read("testdata/nnet1/dnn.nnet")?;
    /// let first = &file.weights()?[0];
    /// let name = first.name.clone();
    /// let halved: Vec<f32> = first.values.iter().map(|value| value / 2.0).collect();
    /// file.set_weight(&name, &halved)?;
    /// assert_eq!(file.weight(&name)?.values, halved);
    /// # Ok::<(), jebena::Error>(())
    /// ```
    pub fn set_weight(&mut self, name: &str, values: &[f32]) -> Result<()> {
        let parameter = self.parameter(name)?;
        check_new_values(&parameter, values)?;
        let place = parameter.place;
        if let AnyModel::Neural(file) = &mut self.model {
            place.set(file, values);
        }
        Ok(())
    }

    /// Replaces some parameters, and returns how many of them changed. A failure changes none.
    pub(crate) fn set_weights(&mut self, weights: &[Weight]) -> Result<usize> {
        let parameters = self.parameters()?;
        let by_name: HashMap<&str, &Parameter> = parameters
            .iter()
            .map(|parameter| (parameter.name.as_str(), parameter))
            .collect();
        let mut changes = Vec::new();
        for weight in weights {
            let Some(parameter) = by_name.get(weight.name.as_str()) else {
                return Err(no_such_parameter(&weight.name));
            };
            parameter.check_shape(&weight.shape)?;
            // Some parameters are stored in another form, so setting the same values anew would round them.
            if bits(&weight.values) != bits(&parameter.values) {
                check_new_values(parameter, &weight.values)?;
                changes.push((parameter.place.clone(), &weight.values));
            }
        }
        if let AnyModel::Neural(file) = &mut self.model {
            for (place, values) in &changes {
                place.set(file, values);
            }
        }
        Ok(changes.len())
    }

    /// The parameters, whose names are checked to differ.
    pub(crate) fn parameters(&self) -> Result<Vec<Parameter<'_>>> {
        let all = parameters(self.neural()?);
        let mut seen = HashSet::new();
        if let Some(twin) = all.iter().find(|parameter| !seen.insert(&parameter.name)) {
            bail!(
                "two parameters would both be named {}",
                excerpt(twin.name.as_bytes())
            );
        }
        Ok(all)
    }

    fn parameter(&self, name: &str) -> Result<Parameter<'_>> {
        match self
            .parameters()?
            .into_iter()
            .find(|parameter| parameter.name == name)
        {
            Some(parameter) => Ok(parameter),
            None => Err(no_such_parameter(name)),
        }
    }
}

fn no_such_parameter(name: &str) -> Error {
    error!(
        "the model has no parameter named {}",
        excerpt(name.as_bytes())
    )
}

/// The values' bit patterns, for a comparison in which NaN equals itself.
fn bits(values: &[f32]) -> &[u32] {
    bytemuck::cast_slice(values)
}

/// Fails unless `values` can take the place of the parameter's.
fn check_new_values(parameter: &Parameter, values: &[f32]) -> Result<()> {
    let name = excerpt(parameter.name.as_bytes());
    ensure!(
        values.len() == parameter.values.len(),
        "{name} has the shape {:?}, but {} values were given",
        parameter.shape,
        values.len()
    );
    ensure!(
        values.iter().all(|value| value.is_finite()),
        "{name} holds NaN or infinity"
    );
    Ok(())
}

impl<'a> Weight<'a> {
    fn of(parameter: Parameter<'a>) -> Self {
        Self {
            name: parameter.name,
            shape: parameter.shape,
            values: parameter.values,
        }
    }
}
