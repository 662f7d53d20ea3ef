//! The convolutions and the max-pooling of nnet3.

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Term};
use crate::model::Component;
use crate::model::layers::{self, Pooling, Slide};

/// The `<InputVectorization>` of an input whose channel, z, changes fastest. With any other value, y does.
const CHANNELS_LAST: i32 = 1;

/// A ConvolutionComponent, whose row is a whole array with the axes x, y and z. The filters slide over x and y.
pub fn convolve_2d(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let axes = [
        Slide::new(component.sizes(["<InputXDim>", "<FiltXDim>", "<FiltXStep>"])?)?,
        Slide::new(component.sizes(["<InputYDim>", "<FiltYDim>", "<FiltYStep>"])?)?,
    ];
    let channels_last = component.int("<InputVectorization>") == CHANNELS_LAST;
    let filters = component.weights("<FilterParams>");
    let bias = component.weights("<BiasParams>");
    layers::convolve_2d(graph, input, axes, channels_last, filters, bias)
}

/// A MaxpoolingComponent. Its window slides over x, y and z, so no axis is left for channels.
pub fn max_pool(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let axes = [
        Slide::new(component.sizes(["<InputXDim>", "<PoolXSize>", "<PoolXStep>"])?)?,
        Slide::new(component.sizes(["<InputYDim>", "<PoolYSize>", "<PoolYStep>"])?)?,
        Slide::new(component.sizes(["<InputZDim>", "<PoolZSize>", "<PoolZStep>"])?)?,
    ];
    layers::pool(graph, input, &axes, 1, Pooling::Max)
}

/// A TimeHeightConvolutionComponent. Its *height* is usually frequency, and a row holds all channels at each height.
///
/// A *tap* here is one point that a filter covers. `<Offsets>` lists the taps as pairs of a time
/// offset and a height offset. A filter has a weight for each tap and channel. The output at time
/// `t` and height `h` reads, for each tap, the input at `t + time_offset` and
/// `h * step + height_offset`. Heights outside the input count as zeros.
pub fn convolve_time_and_height(
    component: &Component,
    graph: &mut Builder,
    input: &Expr,
) -> Result<Expr> {
    let channels = component.size("<NumFiltersIn>")?;
    let input_height = component.size("<HeightIn>")?;
    let output_height = component.size("<HeightOut>")?;
    let step = component.size("<HeightSubsampleOut>")?;
    let (taps, _) = component.offsets("<Offsets>")?.as_chunks::<2>();
    let required_times = component.offsets("<RequiredTimeOffsets>")?;

    let filters = component.weights("<LinearParams>");
    let filter_count = component.size("<NumFiltersOut>")?;
    let filter_len = taps.len() * channels;
    ensure!(
        filters.rows() == filter_count && filters.cols() == filter_len,
        "dimension mismatch: its filters are {}x{}, not {filter_count}x{filter_len}",
        filters.rows(),
        filters.cols()
    );
    graph.count_table(&[output_height, taps.len()])?;

    let mut times: Vec<i32> = taps.iter().map(|&[time_offset, _]| time_offset).collect();
    times.sort_unstable();
    times.dedup();
    let spliced = splice(graph, input, &times, required_times)?;

    // The columns of `spliced` that one tap reads for one output height, unless they lie outside the input.
    let term = |height: usize, tap: usize| {
        let [time_offset, height_offset] = taps[tap];
        let height_read = (height * step).checked_add_signed(height_offset as isize)?;
        if height_read >= input_height {
            return None;
        }
        let frame = times.partition_point(|&time| time < time_offset);
        Some(Term {
            column: (frame * input_height + height_read) * channels,
            width: channels,
            depth: tap * channels,
        })
    };
    let bias = component.weights("<BiasParams>");
    graph.convolve(spliced, filters, bias, output_height, |height| {
        (0..taps.len()).filter_map(move |tap| term(height, tap))
    })
}

/// The input at each of `offsets`, side by side. A frame that is not `required` gives zeros where it does not exist.
fn splice(graph: &mut Builder, input: &Expr, offsets: &[i32], required: &[i32]) -> Result<Expr> {
    let mut frames = Vec::new();
    for &offset in offsets {
        let frame = input.shifted(offset);
        if required.contains(&offset) {
            frames.push(frame);
        } else {
            frames.push(frame.or_zero());
        }
    }
    graph.append(frames)
}
