//! A model's parameters out to a safetensors file, and back in.

use std::collections::{HashMap, HashSet};

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::parameters::{Parameter, parameters};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::model::ModelFile;

fn shown(name: &str) -> String {
    excerpt(name.as_bytes())
}

/// The parameters, whose names all differ.
pub fn weights(model: &ModelFile) -> Result<Vec<Parameter<'_>>> {
    let (all, mut seen) = (parameters(model), HashSet::new());
    if let Some(twin) = all.iter().find(|parameter| !seen.insert(&parameter.name)) {
        bail!("two parameters would both be named {}", shown(&twin.name));
    }
    Ok(all)
}

pub fn to_safetensors(model: &ModelFile) -> Result<Vec<u8>> {
    let all = weights(model)?;
    let views = all.iter().map(
        |Parameter {
             name,
             shape,
             values,
             ..
         }| {
            Ok((
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
                    .map_err(Error::new)?,
            ))
        },
    );
    // Loaders for PyTorch look for this entry.
    let about = HashMap::from([("format".to_owned(), "pt".to_owned())]);
    safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(about)).map_err(Error::new)
}

/// Takes the parameters from the bytes of a safetensors file, which must hold all of them and no others.
/// Returns how many changed. A failure changes none.
pub fn load_weights(model: &mut ModelFile, bytes: &[u8]) -> Result<usize> {
    let file = SafeTensors::deserialize(bytes).map_err(|cause| {
        error!(
            "it is not a whole safetensors file: {}",
            shown(&cause.to_string())
        )
    })?;
    let (old, mut changes) = (weights(model)?, Vec::new());
    let known: HashSet<&str> = old
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    if let Some(stray) = file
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
    for Parameter {
        name,
        shape,
        values,
        place,
    } in &old
    {
        let tensor = file
            .tensor(name)
            .map_err(|_| error!("it lacks the model's parameter {}", shown(name)))?;
        let name = shown(name);
        ensure!(
            tensor.shape() == shape,
            "{name} has the shape {:?}, but the model's has {shape:?}",
            tensor.shape()
        );
        let new = as_floats(&tensor)
            .ok_or_else(|| error!("{name} holds {}, and not floats", tensor.dtype()))?;
        // Some values are stored in another form, so setting them anew would round them.
        if bytemuck::cast_slice::<f32, u32>(&new) != bytemuck::cast_slice::<f32, u32>(values) {
            ensure!(
                new.iter().all(|value| value.is_finite()),
                "{name} holds NaN or infinity"
            );
            changes.push((place.clone(), new));
        }
    }
    changes
        .iter()
        .for_each(|(place, values)| place.set(model, values));
    Ok(changes.len())
}

fn as_floats(tensor: &TensorView) -> Option<Vec<f32>> {
    fn each<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&value| read(value))
            .collect()
    }
    Some(match tensor.dtype() {
        Dtype::F32 => each(tensor.data(), f32::from_le_bytes),
        Dtype::F64 => each(tensor.data(), |bytes| f64::from_le_bytes(bytes) as f32),
        Dtype::F16 => each(tensor.data(), |bytes| f16::from_le_bytes(bytes).to_f32()),
        Dtype::BF16 => each(tensor.data(), |bytes| bf16::from_le_bytes(bytes).to_f32()),
        _ => return None,
    })
}
