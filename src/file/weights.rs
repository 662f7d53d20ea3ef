//! A network's parameters, by name.

use std::borrow::Cow;
use std::collections::HashSet;

use super::ModelFile;
use crate::error::{Result, bail, ensure, excerpt};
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
            None => bail!(
                "the model has no parameter named {}",
                excerpt(name.as_bytes())
            ),
        }
    }
}

/// Fails unless `values` can take the place of the parameter's.
pub(crate) fn check_new_values(parameter: &Parameter, values: &[f32]) -> Result<()> {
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
