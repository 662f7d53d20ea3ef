//! The info lines of the components that keep statistics from training. Statistics show only if any were gathered.
//!
//! *Self-repair* is a small term that Kaldi's training adds to the gradient of a saturated unit, to
//! bring it back into its useful range.

use super::components::{block_dim, updatable};
use super::line::{Line, summarize};
use crate::io::number::show;
use crate::model::nnet3::Type;
use crate::model::nnet3::layouts::{LSTM_NONLINEARITIES, UNSET_THRESHOLD};
use crate::model::nnet3::statistics::{BatchMoments, average, batch_moments};
use crate::model::summary::listed;

/// The heads of an attention component whose average weights are shown.
const SHOWN_HEADS: usize = 5;

pub fn nonlinearity(line: &mut Line) {
    let component = line.component;
    line.add(", dim={<Dim>}");
    block_dim(line);
    line.add_unless(
        "self-repair-lower-threshold",
        "<SelfRepairLowerThreshold>",
        UNSET_THRESHOLD,
    );
    line.add_unless(
        "self-repair-upper-threshold",
        "<SelfRepairUpperThreshold>",
        UNSET_THRESHOLD,
    );
    line.add_unless("self-repair-scale", "<SelfRepairScale>", 0.0);

    let dim = line.dims.input;
    let was_gathered =
        |sums, count| component.number(count) > 0.0 && component.double_vector(sums).len() == dim;
    if was_gathered("<ValueAvg>", "<Count>") {
        line.add(", count={<Count>:short}");
        line.add_proportion(
            "self-repaired-proportion",
            "<NumDimsSelfRepaired>",
            "<NumDimsProcessed>",
        );
        line.add(", value-avg={<ValueAvg>:average}");
        if was_gathered("<DerivAvg>", "<Count>") {
            line.add(", deriv-avg={<DerivAvg>:average}");
        }
    }
    if was_gathered("<OderivRms>", "<OderivCount>") {
        let count = component.number("<OderivCount>");
        let roots: Vec<f32> = component
            .double_vector("<OderivRms>")
            .iter()
            .map(|sum_of_squares| (sum_of_squares / count).max(0.0).sqrt() as f32)
            .collect();
        line.add_value("oderiv-rms", summarize(&roots));
        line.add(", oderiv-count={<OderivCount>}");
    }
}

pub fn batch_norm(line: &mut Line) {
    line.add(", dim={<Dim>}, block-dim={<BlockDim>}, epsilon={<Epsilon>}");
    line.add(", target-rms={<TargetRms>}, count={<Count>}, test-mode={<TestMode>:word}");
    if line.component.number("<Count>") > 0.0 {
        let BatchMoments { means, variances } = batch_moments(line.component);
        let deviations: Vec<f32> = variances
            .iter()
            .map(|variance| variance.max(0.0).sqrt())
            .collect();
        line.add_value("data-mean", summarize(&means));
        line.add_value("data-stddev", summarize(&deviations));
    }
}

fn clipping(line: &mut Line) {
    line.add(", clipping-threshold={<ClippingThreshold>}");
    line.add_proportion(
        "clipped-proportion",
        "<NumElementsClipped>",
        "<NumElementsProcessed>",
    );
}

pub fn clip_gradient(line: &mut Line) {
    line.add(", dim={<Dim>}, norm-based-clipping={<NormBasedClipping>:word}");
    clipping(line);
    if line.component.number("<SelfRepairScale>") != 0.0 {
        line.add(
            ", self-repair-clipped-proportion-threshold={<SelfRepairClippedProportionThreshold>}",
        );
        line.add(
            ", self-repair-target={<SelfRepairTarget>}, self-repair-scale={<SelfRepairScale>}",
        );
    }
}

pub fn backprop_truncation(line: &mut Line) {
    line.add(", dim={<Dim>}, scale={<Scale>}, count={<NumElementsProcessed>:short}");
    line.add(", recurrence-interval={<RecurrenceInterval>}");
    clipping(line);
    line.add(", zeroing-threshold={<ZeroingThreshold>}, zeroing-interval={<ZeroingInterval>}");
    line.add_proportion(
        "zeroed-proportion",
        "<NumElementsZeroed>",
        "<NumZeroingBoundaries>",
    );
    let boundaries = line.component.number("<NumZeroingBoundaries>") as i32;
    line.add_value("count-zeroing-boundaries", boundaries);
}

pub fn lstm(line: &mut Line) {
    let component = line.component;
    let peepholes = component.matrix("<Params>");
    updatable(line);
    line.add_value("cell-dim", peepholes.cols());
    line.add(", use-dropout={<UseDropout>:word}");
    for (gate, name) in ["w_ic", "w_fc", "w_oc"].into_iter().enumerate() {
        line.add_rms_of(name, peepholes.row(gate));
    }
    if component.number("<Count>") > 0.0 {
        line.add(", count={<Count>:short}");
    }
    for function in 0..LSTM_NONLINEARITIES.len() {
        lstm_nonlinearity(line, function);
    }
}

/// The settings and statistics of one of an LSTM's sigmoids and tanhs, between braces.
fn lstm_nonlinearity(line: &mut Line, function: usize) {
    let component = line.component;
    let (thresholds, scales) = component
        .vector("<SelfRepairConfig>")
        .split_at(LSTM_NONLINEARITIES.len());
    let name = LSTM_NONLINEARITIES[function];
    let threshold = show(thresholds[function]);
    line.text += &format!(", {name}={{ self-repair-lower-threshold={threshold}");
    line.add_value("self-repair-scale", show(scales[function]));

    let count = component.number("<Count>");
    if count != 0.0 {
        let cells = component.matrix("<Params>").cols();
        let repaired = component.double_vector("<SelfRepairProb>")[function];
        line.add_value(
            "self-repaired-proportion",
            show(repaired / (count * cells as f64)),
        );
        let summary = |field| {
            summarize(&average(
                component.double_matrix(field).row(function),
                count,
            ))
        };
        line.add_value("value-avg", summary("<ValueAvg>"));
        line.add_value("deriv-avg", summary("<DerivAvg>"));
    }
    line.text += " }";
}

/// For both kinds of GRU.
pub fn gru(line: &mut Line) {
    let component = line.component;
    let has_recurrent_matrix = Type::of(component) == Type::GruNonlinearity;
    updatable(line);
    line.add(", cell-dim={<CellDim>}");
    if has_recurrent_matrix {
        line.add(", recurrent-dim={<RecurrentDim>}");
    }
    line.add_rms("w_h", "<w_h>");
    line.add(", self-repair-threshold={<SelfRepairThreshold>}");
    line.add(", self-repair-scale={<SelfRepairScale>}");
    let count = component.number("<Count>");
    if count > 0.0 {
        line.add(", count={<Count>:short}");
        let repaired =
            component.number("<SelfRepairTotal>") / (count * component.number("<CellDim>"));
        line.add_value("self-repaired-proportion", show(repaired));
        line.add(", value-avg={<ValueAvg>:average}, deriv-avg={<DerivAvg>:average}");
    }
    line.add(", alpha={<Alpha>}");
    if has_recurrent_matrix {
        line.add(", rank-in={<RankInOut>}, rank-out={rank-out}");
    } else {
        line.add(", rank={<Rank>}");
    }
    line.add(", update-period={<UpdatePeriod>}");
}

pub fn attention(line: &mut Line) {
    let component = line.component;
    line.add_dims();
    line.add(", num-heads={<NumHeads>}, time-stride={<TimeStride>}");
    line.add(", key-dim={<KeyDim>}, value-dim={<ValueDim>}");
    line.add(", num-left-inputs={<NumLeftInputs>}, num-right-inputs={<NumRightInputs>}");
    let frames = component.int("<NumLeftInputs>") + 1 + component.int("<NumRightInputs>");
    line.add_value("context-dim", frames);
    line.add(", num-left-inputs-required={<NumLeftInputsRequired>}");
    line.add(", num-right-inputs-required={<NumRightInputsRequired>}");
    line.add(", output-context={<OutputContext>:word}, key-scale={<KeyScale>}");

    let count = component.number("<StatsCount>");
    if count == 0.0 {
        return;
    }
    // Each of these lists ends in a comma, so the item after it begins with only a space.
    let averages = |sums: &[f64]| listed(sums, ",", |sum| show(sum / count));
    line.add_value(
        "entropy",
        averages(component.double_vector("<EntropyStats>")),
    );
    let weights = component.double_matrix("<PosteriorStats>");
    for head in 0..weights.rows().min(SHOWN_HEADS) {
        line.text += &format!(" posterior-stats[{head}]={}", averages(weights.row(head)));
    }
    line.add(" stats-count={<StatsCount>}");
}
