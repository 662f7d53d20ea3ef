//! Writes a model's parameters as a safetensors file, and loads them from one.

use std::collections::{HashMap, HashSet};

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::error::{Error, Result, bail, error, excerpt};
use crate::file::{ModelFile, Weight};

impl ModelFile {
    /// The bytes of a safetensors file with all the [`weights`](Self::weights).
    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        let parameters = self.parameters()?;
        let mut tensors = Vec::new();
        for parameter in &parameters {
            let bytes = bytemuck::cast_slice(&parameter.values);
            let tensor =
                TensorView::new(Dtype::F32, parameter.shape.clone(), bytes).map_err(Error::new)?;
            tensors.push((&parameter.name, tensor));
        }
        // Loaders for PyTorch look for this entry.
        let metadata = HashMap::from([("format".to_owned(), "pt".to_owned())]);
        safetensors::serialize(tensors, Some(metadata)).map_err(Error::new)
    }

    /// Takes the parameters from the bytes of a safetensors file, which must hold all of them and no others.
    ///
    /// Returns how many changed. A failure changes none.
    pub fn load_safetensors(&mut self, bytes: &[u8]) -> Result<usize> {
        let tensors = parse(bytes)?;
        let parameters = self.parameters()?;
        let known: HashSet<&str> = parameters
            .iter()
            .map(|parameter| parameter.name.as_str())
            .collect();
        if let Some(stray) = tensors
            .names()
            .into_iter()
            .filter(|name| !known.contains(name))
            .min()
        {
            bail!(
                "it holds {}, but the model has no parameter of that name",
                shown(stray)
            );
        }

        let mut weights = Vec::new();
        for parameter in &parameters {
            let name = &parameter.name;
            let tensor = tensors
                .tensor(name)
                .map_err(|_| error!("it lacks the model's parameter {}", shown(name)))?;
            parameter.check_shape(tensor.shape())?;
            weights.push(to_weight(name, &tensor)?);
        }
        self.set_weights(&weights)
    }
}

/// Every tensor of a safetensors file, as f32.
pub fn read_weights(bytes: &[u8]) -> Result<Vec<Weight<'static>>> {
    let tensors = parse(bytes)?;
    let weights = tensors
        .iter()
        .map(|(name, tensor)| to_weight(name, &tensor));
    weights.collect()
}

fn parse(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    SafeTensors::deserialize(bytes).map_err(|cause| {
        error!(
            "it is not a whole safetensors file: {}",
            shown(&cause.to_string())
        )
    })
}

fn to_weight(name: &str, tensor: &TensorView) -> Result<Weight<'static>> {
    let data = tensor.data();
    let values = match tensor.dtype() {
        Dtype::F32 => decode_each(data, f32::from_le_bytes),
        Dtype::F64 => decode_each(data, |bytes| f64::from_le_bytes(bytes) as f32),
        Dtype::F16 => decode_each(data, |bytes| f16::from_le_bytes(bytes).to_f32()),
        Dtype::BF16 => decode_each(data, |bytes| bf16::from_le_bytes(bytes).to_f32()),
        other => bail!("{} holds {other}, and not floats", shown(name)),
    };
    Ok(Weight {
        name: name.to_owned(),
        shape: tensor.shape().to_vec(),
        values: values.into(),
    })
}

/// Decodes values of `N` bytes each.
fn decode_each<const N: usize>(data: &[u8], decode: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    let (values, _) = data.as_chunks();
    values.iter().map(|&bytes| decode(bytes)).collect()
}

fn shown(name: &str) -> String {
    excerpt(name.as_bytes())
}
