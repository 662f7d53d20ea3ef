//! Replaces the nnet1 components that Kaldi has dropped by ones that it can read, and that compute
//! the same.

use super::layouts::{COLUMN_INDEXES, FRAME_OFFSETS};
use super::lower::{filter_axes, has_channels_last, pool_axes};
use super::recurrent::sums_directions;
use super::{Dims, INPUT, Nnet, OUTPUT, Type, new_component};
use crate::error::Result;
use crate::model::Component;
use crate::model::layers::{Slide, bounded_zeros, checked_dim};
use crate::model::upgrade::{Upgrade, upgrade_all};

/// The number of a network's first component.
const FIRST_NUMBER: usize = 1;

impl Nnet {
    /// Replaces each outdated component, and adds a line to `changes` for each.
    pub fn upgrade(&mut self, changes: &mut Vec<String>) -> Result<()> {
        upgrade_all(&mut self.components, FIRST_NUMBER, changes, upgrade)
    }
}

/// Whether today's Kaldi cannot read the component as it was stored, or one nested in it.
pub fn is_outdated(component: &Component) -> bool {
    if component.is_unreadable_by_kaldi {
        return true;
    }
    let trial = upgrade(&mut component.clone(), &mut Vec::new());
    let is_kept = matches!(trial, Ok(Upgrade::Keep));
    !is_kept || component.nested().any(is_outdated)
}

/// Upgrades the nested networks in place, and says what becomes of the component itself.
fn upgrade(component: &mut Component, changes: &mut Vec<String>) -> Result<Upgrade> {
    for network in component.networks_mut() {
        upgrade_all(network, FIRST_NUMBER, changes, upgrade)?;
    }
    let replacement = match Type::of(component) {
        Type::BiasedLinearity => vec![renamed(component, Type::AffineTransform)],
        Type::AffineTransformNobias => vec![renamed(component, Type::LinearTransform)],
        Type::Expand => vec![renamed(component, Type::Splice)],
        Type::Convolutional2D => vec![convolution_as_affine(component)?],
        Type::AveragePooling2D => pooling_along_one_axis(component, Type::AveragePooling)?,
        Type::MaxPooling2D => pooling_along_one_axis(component, Type::MaxPooling)?,
        Type::BlstmProjected if sums_directions(component) => blstm_then_sum(component)?,
        Type::AffineTransform
        | Type::LinearTransform
        | Type::Splice
        | Type::Convolutional
        | Type::LstmProjected
        | Type::BlstmProjected
        | Type::Recurrent
        | Type::Softmax
        | Type::HiddenSoftmax
        | Type::BlockSoftmax
        | Type::Sigmoid
        | Type::Tanh
        | Type::ParametricRelu
        | Type::Dropout
        | Type::LengthNorm
        | Type::Rbm
        | Type::Copy
        | Type::AddShift
        | Type::Rescale
        | Type::KlHmm
        | Type::AveragePooling
        | Type::MaxPooling
        | Type::SentenceAveraging
        | Type::SimpleSentenceAveraging
        | Type::FramePooling
        | Type::Parallel
        | Type::MultiBasis => return Ok(Upgrade::Keep),
    };
    Ok(Upgrade::Replace(replacement))
}

/// The same component under its type's present name.
fn renamed(component: &Component, kind: Type) -> Component {
    let fields = [
        INPUT,
        OUTPUT,
        "<LearnRateCoef>",
        "linearity",
        "bias",
        FRAME_OFFSETS,
    ];
    component.recast(kind, &fields)
}

/// Replaces a BLSTM that adds its directions by one that puts them side by side, and a fixed matrix
/// that adds the two halves.
fn blstm_then_sum(blstm: &Component) -> Result<Vec<Component>> {
    let dim = Dims::of(blstm).output;
    let both_dim = checked_dim(&[2, dim])?;
    let mut side_by_side = blstm.clone();
    side_by_side.set(OUTPUT, both_dim);

    let mut weights = bounded_zeros(dim, both_dim)?;
    for row in 0..dim {
        weights[(row, row)] = 1.0;
        weights[(row, dim + row)] = 1.0;
    }
    let dims = Dims {
        input: both_dim,
        output: dim,
    };
    let fields = [
        ("linearity", weights.into()),
        ("<LearnRateCoef>", 0f32.into()),
    ];
    let sum = new_component(Type::LinearTransform, dims, fields);
    Ok(vec![side_by_side, sum])
}

/// A place in an image.
struct Pixel {
    x: usize,
    y: usize,
}

/// Where one pixel of a sliding window lies in the image.
///
/// `position` numbers the places of the window, and `member` the pixels in it. In both, y changes
/// fastest.
fn pixel_in_window([x_axis, y_axis]: [Slide; 2], position: usize, member: usize) -> Pixel {
    let window_x = position / y_axis.positions() * x_axis.step;
    let window_y = position % y_axis.positions() * y_axis.step;
    Pixel {
        x: window_x + member / y_axis.size,
        y: window_y + member % y_axis.size,
    }
}

/// Writes out a 2-D convolution as a dense matrix, with a row for each filter at each position.
fn convolution_as_affine(convolution: &Component) -> Result<Component> {
    let dims = Dims::of(convolution);
    let axes = filter_axes(convolution)?;
    let [x_axis, y_axis] = axes;
    let channels = dims.input / (x_axis.len * y_axis.len);
    let channels_last = has_channels_last(convolution);
    let filters = convolution.matrix("<Filters>");
    let filter_bias = convolution.vector("<Bias>");

    let mut weights = bounded_zeros(dims.output, dims.input)?;
    let mut bias = Vec::new();
    for row in 0..dims.output {
        let position = row / filters.rows();
        let filter = row % filters.rows();
        // A filter's weights are ordered by pixel, and then by channel.
        for (index, &weight) in filters.row(filter).iter().enumerate() {
            let pixel = pixel_in_window(axes, position, index / channels);
            let channel = index % channels;
            let column = if channels_last {
                (pixel.x * y_axis.len + pixel.y) * channels + channel
            } else {
                (pixel.x * channels + channel) * y_axis.len + pixel.y
            };
            weights[(row, column)] = weight;
        }
        // The file's bias may be empty.
        bias.push(filter_bias.get(filter).copied().unwrap_or(0.0));
    }
    let fields = [("linearity", weights.into()), ("bias", bias.into())];
    Ok(new_component(Type::AffineTransform, dims, fields))
}

/// Replaces a 2-D pooling by a `Copy` that lists the pixels of each window one after another, and a
/// pooling of type `kind` along that list.
fn pooling_along_one_axis(pooling: &Component, kind: Type) -> Result<Vec<Component>> {
    let dims = Dims::of(pooling);
    let axes = pool_axes(pooling)?;
    let [x_axis, y_axis] = axes;
    let channels = dims.input / (x_axis.len * y_axis.len);
    let window_area = x_axis.size * y_axis.size;
    let listed_dim = checked_dim(&[dims.output, window_area])?;

    let mut indexes = Vec::new();
    for position in 0..x_axis.positions() * y_axis.positions() {
        for member in 0..window_area {
            let pixel = pixel_in_window(axes, position, member);
            for channel in 0..channels {
                let column = (pixel.x * y_axis.len + pixel.y) * channels + channel;
                // `Copy` counts columns from 1.
                indexes.push(column as i32 + 1);
            }
        }
    }
    let copy_dims = Dims {
        input: dims.input,
        output: listed_dim,
    };
    let copy = new_component(Type::Copy, copy_dims, [(COLUMN_INDEXES, indexes.into())]);

    let pool_dims = Dims {
        input: listed_dim,
        output: dims.output,
    };
    let pool_fields = [
        ("<PoolSize>", window_area.into()),
        ("<PoolStep>", window_area.into()),
        ("<PoolStride>", channels.into()),
    ];
    Ok(vec![copy, new_component(kind, pool_dims, pool_fields)])
}
