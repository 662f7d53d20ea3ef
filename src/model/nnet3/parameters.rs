//! Says which of a component's values training learns. Also scales and adds networks, which is how
//! models are averaged.
//!
//! Scaling and adding reach three kinds of field: the learnt parameters, the statistics (every double-precision field;
//! see `statistics.rs`), and two integer counters. Settings and fixed parameters stay as they are.

use super::statistics::blas_scale;
use super::{Nnet, Type};
use crate::error::{Result, ensure};
use crate::model::{Component, Value};

pub const LEARNING_RATE: &str = "<LearningRate>";

/// The statistics that a ClipGradientComponent keeps as integers.
const COUNTERS: [&str; 2] = ["<NumElementsClipped>", "<NumElementsProcessed>"];

/// Whether training changes its parameters, or those of a component inside it.
pub fn is_updatable(component: &Component) -> bool {
    match Type::of(component) {
        Type::Composite => component.nested().any(is_updatable),
        Type::Constant | Type::ConstantFunction => component.flag("<IsUpdatable>"),
        _ => component.has(LEARNING_RATE),
    }
}

/// Whether a single-precision vector or matrix of an updatable component is learnt. Only an LSTM has one that is not.
fn is_learnt(field: &str) -> bool {
    field != "<SelfRepairConfig>"
}

/// The number of learnt values in a component and in those inside it.
pub fn parameter_count(component: &Component) -> usize {
    if !is_updatable(component) {
        return 0;
    }
    let mut count = component.nested().map(parameter_count).sum();
    for (name, value) in component.fields() {
        if is_learnt(name) {
            count += value.floats().map_or(0, <[f32]>::len);
        }
    }
    count
}

impl Nnet {
    /// `self *= factor`
    pub fn scale(&mut self, factor: f32) {
        if factor != 1.0 {
            self.for_each_component(|component| scale_own_fields(component, factor));
        }
    }

    /// `self += weight * other`. Fails unless the components agree in type and size, in order.
    pub fn add(&mut self, weight: f32, other: &Self) -> Result<()> {
        ensure!(
            self.components.len() == other.components.len(),
            "the networks differ: one has {} components and another {}",
            self.components.len(),
            other.components.len()
        );
        for ((name, ours), (_, theirs)) in self.components.iter_mut().zip(&other.components) {
            add_component(ours, weight, theirs).map_err(|error| error.in_component(name))?;
        }
        Ok(())
    }
}

/// Multiplies a component's learnt parameters, statistics and counters by `factor`. Those of the
/// components inside it are left alone.
fn scale_own_fields(component: &mut Component, factor: f32) {
    let is_updatable = is_updatable(component);
    for (name, value) in &mut component.fields {
        match value {
            Value::Int(count) if COUNTERS.contains(name) => {
                *count = (*count as f32 * factor) as i32
            }
            Value::Vector(_) | Value::Matrix(_) if is_updatable && is_learnt(name) => {
                for parameter in value.floats_mut().unwrap_or_default() {
                    *parameter = blas_scale(*parameter, factor);
                }
            }
            _ => {
                for sum in value.doubles_mut().unwrap_or_default() {
                    *sum = blas_scale(*sum, factor.into());
                }
            }
        }
    }
}

/// `component += weight * other`, and the same for the components inside them.
fn add_component(component: &mut Component, weight: f32, other: &Component) -> Result<()> {
    ensure!(
        component.kind() == other.kind(),
        "the networks differ: one has a {} where another has a {}",
        component.name(),
        other.name()
    );
    let is_updatable = is_updatable(component);
    for (name, theirs) in other.fields() {
        let Some(ours) = component.get_mut(name) else {
            continue;
        };
        match (ours, theirs) {
            (Value::Int(ours), Value::Int(theirs)) if COUNTERS.contains(&name) => {
                *ours = (*ours as f32 + weight * *theirs as f32) as i32;
            }
            // A composite has exactly one network.
            (Value::Networks(ours), Value::Networks(theirs)) => {
                check_lengths(name, ours[0].len(), theirs[0].len())?;
                for (ours, theirs) in ours[0].iter_mut().zip(&theirs[0]) {
                    add_component(ours, weight, theirs)?;
                }
            }
            (ours @ (Value::Vector(_) | Value::Matrix(_)), _)
                if is_updatable && is_learnt(name) =>
            {
                let ours = ours.floats_mut().unwrap_or_default();
                let theirs = theirs.floats().unwrap_or_default();
                check_lengths(name, ours.len(), theirs.len())?;
                for (ours, theirs) in ours.iter_mut().zip(theirs) {
                    *ours += weight * theirs;
                }
            }
            (ours, _) => add_statistics(name, ours, weight, theirs)?,
        }
    }
    Ok(())
}

/// `ours += weight * theirs`, if the field holds statistics. Those that were never gathered are empty, and count as zeros.
fn add_statistics(name: &str, ours: &mut Value, weight: f32, theirs: &Value) -> Result<()> {
    let mut weighted = theirs.clone();
    let terms = weighted.doubles_mut().unwrap_or_default();
    if terms.is_empty() {
        return Ok(());
    }
    for term in terms.iter_mut() {
        *term *= f64::from(weight);
    }
    let sums = ours.doubles_mut().unwrap_or_default();
    if sums.is_empty() {
        *ours = weighted;
        return Ok(());
    }
    check_lengths(name, sums.len(), terms.len())?;
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += *term;
    }
    Ok(())
}

fn check_lengths(field: &str, ours: usize, theirs: usize) -> Result<()> {
    ensure!(
        ours == theirs,
        "the networks differ: {field} has {ours} values in one and {theirs} in another"
    );
    Ok(())
}
