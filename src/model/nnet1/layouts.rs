//! The types of nnet1 component, and the fields that follow the header of each.
//!
//! Most weights stand in the file without a token. They are named here as `nnet-info` shows them.

use super::{read_components, write_components};
use crate::error::Result;
use crate::io::{Reader, Writer};
use crate::model::layout::component_types;
use crate::model::layout::fields::*;
use crate::model::{Component, Value};

// Names of fields that have no token. An error about such a field shows its name.

/// The networks nested in a component.
pub const NETWORKS: &str = "networks";
/// The network that weights the bases of a `MultiBasisComponent`.
pub const SELECTOR: &str = "selector";
/// For each pool of a `FramePoolingComponent`, the weight of each of its frames.
pub const POOL_WEIGHTS: &str = "weights";
pub const FRAME_OFFSETS: &str = "the frame offsets";
/// For each output of a `Copy`, the input column that it takes, counted from 1.
pub const COLUMN_INDEXES: &str = "a column index";
pub const BLOCK_SIZES: &str = "the block sizes";

// Fields that several types share.

const RATE: Item = filled("<LearnRateCoef>", Float, 1.0);
const BIAS_RATE: Item = filled("<BiasLearnRateCoef>", Float, 1.0);
const AFFINE_RATES: Item = AnyOrder(&[RATE, BIAS_RATE, filled("<MaxNorm>", Float, 0.0)]);
const POOL: [Item; 3] = [int("<PoolSize>"), int("<PoolStep>"), int("<PoolStride>")];
const POOL_2D: [Item; 6] = [
    int("<FmapXLen>"),
    int("<FmapYLen>"),
    int("<PoolXLen>"),
    int("<PoolYLen>"),
    int("<PoolXStep>"),
    int("<PoolYStep>"),
];

const LSTM_SETTINGS: Item = AnyOrder(&[
    int("<CellDim>"),
    RATE,
    BIAS_RATE,
    filled("<CellClip>", Float, 50.0),
    filled("<DiffClip>", Float, 1.0),
    filled("<CellDiffClip>", Float, 0.0),
    filled("<GradClip>", Float, 250.0),
    Field("<ClipGradient>", Float, Renamed("<GradClip>")),
    Field("<NumStream>", Int, Dropped),
]);

/// The field names of one direction of an LSTM.
///
/// The weights and the bias have four blocks of rows, `gifo`: the candidate for the cell, and the
/// input, forget and output gates. A peephole scales the cell's value into one gate.
#[derive(Clone, Copy)]
pub struct LstmNames {
    pub input_weights: &'static str,
    pub recurrent_weights: &'static str,
    pub bias: &'static str,
    pub input_peephole: &'static str,
    pub forget_peephole: &'static str,
    pub output_peephole: &'static str,
    pub projection: &'static str,
}

impl LstmNames {
    pub fn in_file_order(self) -> [&'static str; 7] {
        [
            self.input_weights,
            self.recurrent_weights,
            self.bias,
            self.input_peephole,
            self.forget_peephole,
            self.output_peephole,
            self.projection,
        ]
    }
}

pub const LSTM_NAMES: LstmNames = LstmNames {
    input_weights: "w_gifo_x_",
    recurrent_weights: "w_gifo_r_",
    bias: "bias_",
    input_peephole: "peephole_i_c_",
    forget_peephole: "peephole_f_c_",
    output_peephole: "peephole_o_c_",
    projection: "w_r_m_",
};
pub const FORWARD_NAMES: LstmNames = LstmNames {
    input_weights: "f_w_gifo_x_",
    recurrent_weights: "f_w_gifo_r_",
    bias: "f_bias_",
    input_peephole: "f_peephole_i_c_",
    forget_peephole: "f_peephole_f_c_",
    output_peephole: "f_peephole_o_c_",
    projection: "f_w_r_m_",
};
pub const BACKWARD_NAMES: LstmNames = LstmNames {
    input_weights: "b_w_gifo_x_",
    recurrent_weights: "b_w_gifo_r_",
    bias: "b_bias_",
    input_peephole: "b_peephole_i_c_",
    forget_peephole: "b_peephole_f_c_",
    output_peephole: "b_peephole_o_c_",
    projection: "b_w_r_m_",
};

/// The parameters of one direction of an LSTM.
const fn lstm(names: LstmNames) -> [Item; 8] {
    [
        Newline,
        matrix(names.input_weights),
        matrix(names.recurrent_weights),
        vector(names.bias),
        vector(names.input_peephole),
        vector(names.forget_peephole),
        vector(names.output_peephole),
        matrix(names.projection),
    ]
}

component_types! {
    family: Nnet1;

    AffineTransform "AffineTransform" [AFFINE_RATES, Newline, matrix("linearity"), vector("bias")];
    LinearTransform "LinearTransform" [RATE, Newline, matrix("linearity")];
    /// Filters that slide along the frequency axis of spliced frames.
    Convolutional "ConvolutionalComponent" [
        int("<PatchDim>"),
        int("<PatchStep>"),
        int("<PatchStride>"),
        Newline,
        AFFINE_RATES,
        Newline,
        Token("<Filters>"),
        Newline,
        matrix("filters"),
        Token("<Bias>"),
        Newline,
        vector("bias"),
    ];
    /// An LSTM whose output is projected to a smaller dimension.
    LstmProjected "LstmProjected" [LSTM_SETTINGS, Seq(&lstm(LSTM_NAMES))];
    /// Two such LSTMs, which run forward and backward in time.
    BlstmProjected "BlstmProjected" [
        LSTM_SETTINGS,
        Seq(&lstm(FORWARD_NAMES)),
        Seq(&lstm(BACKWARD_NAMES)),
    ];
    /// A simple recurrent layer with a tanh.
    Recurrent "RecurrentComponent" [
        AnyOrder(&[
            filled("<GradClip>", Float, 0.0),
            filled("<DiffClip>", Float, 0.0),
            RATE,
            BIAS_RATE,
        ]),
        Newline,
        matrix("w_forward_"),
        matrix("w_recurrent_"),
        vector("bias_"),
    ];
    Softmax "Softmax" [];
    /// A softmax that differs only in training.
    HiddenSoftmax "HiddenSoftmax" [];
    /// A separate softmax over each block of columns.
    BlockSoftmax "BlockSoftmax" [ints(BLOCK_SIZES)];
    Sigmoid "Sigmoid" [];
    Tanh "Tanh" [];
    /// Scales positive values by `alpha` and negative ones by `beta`.
    ParametricRelu "ParametricRelu" [
        AnyOrder(&[
            filled("<AlphaLearnRateCoef>", Float, 0.0),
            filled("<BetaLearnRateCoef>", Float, 0.0),
        ]),
        Newline,
        vector("alpha"),
        vector("beta"),
    ];
    Dropout "Dropout" [
        AnyOrder(&[
            filled("<DropoutRate>", Float, 0.5),
            Field("<DropoutRetention>", Float, Dropped),
        ]),
    ];
    /// Scales each frame to a Euclidean length of 1.
    LengthNorm "LengthNormComponent" [];
    /// A restricted Boltzmann machine, from pre-training.
    Rbm "Rbm" [
        Field("visible type", Word, Required),
        Field("hidden type", Word, Required),
        matrix("linearity"),
        vector("visible bias"),
        vector("bias"),
    ];
    /// Puts the frames at several offsets in time side by side.
    Splice "Splice" [Field(FRAME_OFFSETS, IntsOrReals, Required)];
    /// Selects, repeats or reorders columns.
    Copy "Copy" [Field(COLUMN_INDEXES, IntsOrReals, Required)];
    AddShift "AddShift" [RATE, vector("shift_data")];
    Rescale "Rescale" [RATE, vector("scale_data")];
    /// Scores posteriors by their Kullback-Leibler divergence from those of each HMM state.
    KlHmm "KlHmm" [Field("statistics", DoubleMatrix, Required)];
    AveragePooling "AveragePoolingComponent" POOL;
    MaxPooling "MaxPoolingComponent" POOL;
    /// Puts a nested network's mean output over the utterance in front of each frame.
    SentenceAveraging "SentenceAveragingComponent" [Custom(read_nested, write_nested)];
    /// Replaces each frame by the mean or the sum over the utterance.
    SimpleSentenceAveraging "SimpleSentenceAveragingComponent" [
        AnyOrder(&[
            filled("<GradientBoost>", Float, 100.0),
            filled("<Shrinkage>", Float, 0.0),
            filled("<OnlySumming>", BoolOrNumber, 0.0),
        ]),
    ];
    /// Weighted sums of runs of spliced frames.
    FramePooling "FramePoolingComponent" [
        int("<FeatureDim>"),
        float("<LearnRateCoef>"),
        boolean("<Normalize>"),
        ints("<FrameOffset>"),
        Token("<FrameWeight>"),
        Custom(read_frame_weights, write_frame_weights),
    ];
    /// Nested networks side by side, each on its own part of the columns.
    Parallel "ParallelComponent" [
        Custom(read_branches, write_branches),
        Token("</ParallelComponent>"),
    ];
    /// A sum of nested networks, the bases, weighted by the output of one more, the selector.
    MultiBasis "MultiBasisComponent" [
        filled("<SelectorLearnRateCoef>", Float, 1.0),
        Custom(read_bases, write_bases),
    ];

    // Types that Kaldi has dropped. `upgrade.rs` replaces them.

    /// An early `AffineTransform`.
    BiasedLinearity "biasedlinearity" [matrix("linearity"), vector("bias")];
    /// An early `Splice`.
    Expand "expand" [Field(FRAME_OFFSETS, IntsOrReals, Required)];
    /// An early `LinearTransform`.
    AffineTransformNobias "AffineTransformNobias" [RATE, matrix("linearity")];
    Convolutional2D "Convolutional2DComponent" [
        Field("<LearnRateCoef>", Float, Optional),
        Field("<BiasLearnRateCoef>", Float, Optional),
        int("<FmapXLen>"),
        int("<FmapYLen>"),
        int("<FiltXLen>"),
        int("<FiltYLen>"),
        int("<FiltXStep>"),
        int("<FiltYStep>"),
        int("<ConnectFmap>"),
        matrix("<Filters>"),
        vector("<Bias>"),
    ];
    AveragePooling2D "AveragePooling2DComponent" POOL_2D;
    MaxPooling2D "MaxPooling2DComponent" POOL_2D;
}

// The readers and writers of the fields that the table cannot describe.

/// Reads one nested network into the field `name`.
fn read_one_network(
    reader: &mut Reader,
    component: &mut Component,
    name: &'static str,
) -> Result<()> {
    let network = reader.nested(read_components)?;
    component.set(name, Value::Networks(vec![network]));
    Ok(())
}

fn read_nested(reader: &mut Reader, component: &mut Component) -> Result<()> {
    read_one_network(reader, component, NETWORKS)
}

fn write_nested(component: &Component, writer: &mut Writer) {
    write_components(&component.networks(NETWORKS)[0], writer);
}

/// Reads a vector of weights for each pool. There are as many pools as offsets.
fn read_frame_weights(reader: &mut Reader, component: &mut Component) -> Result<()> {
    let pools = component.ints("<FrameOffset>").len();
    let weights = reader.repeat(pools, Reader::vector)?;
    component.set(POOL_WEIGHTS, Value::Vectors(weights));
    Ok(())
}

fn write_frame_weights(component: &Component, writer: &mut Writer) {
    for weights in component.vectors(POOL_WEIGHTS) {
        writer.vector(weights);
    }
}

/// The tokens of a list of networks, as in `<NumBasis> 2 <Basis> 1 NETWORK <Basis> 2 NETWORK`.
struct NetworkList {
    count_token: &'static str,
    item_token: &'static str,
}

const BRANCHES: NetworkList = NetworkList {
    count_token: "<NestedNnetCount>",
    item_token: "<NestedNnet>",
};
const BASES: NetworkList = NetworkList {
    count_token: "<NumBasis>",
    item_token: "<Basis>",
};

impl NetworkList {
    fn read(&self, reader: &mut Reader, component: &mut Component) -> Result<()> {
        reader.expect(self.count_token)?;
        let count = reader.count()?;
        let networks = reader.repeat(count, |reader| {
            reader.expect(self.item_token)?;
            let _number = reader.int()?;
            reader.nested(read_components)
        })?;
        component.set(NETWORKS, Value::Networks(networks));
        Ok(())
    }

    fn write(&self, component: &Component, writer: &mut Writer) {
        let networks = component.networks(NETWORKS);
        writer.token(self.count_token);
        writer.count(networks.len());
        writer.newline();
        for (index, network) in networks.iter().enumerate() {
            writer.token(self.item_token);
            writer.count(index + 1);
            writer.newline();
            write_components(network, writer);
        }
    }
}

fn read_branches(reader: &mut Reader, component: &mut Component) -> Result<()> {
    BRANCHES.read(reader, component)
}

fn write_branches(component: &Component, writer: &mut Writer) {
    BRANCHES.write(component, writer);
}

/// Reads the selector, and then the bases.
fn read_bases(reader: &mut Reader, component: &mut Component) -> Result<()> {
    reader.expect("<Selector>")?;
    read_one_network(reader, component, SELECTOR)?;
    BASES.read(reader, component)
}

fn write_bases(component: &Component, writer: &mut Writer) {
    writer.newline();
    writer.newline();
    writer.token("<Selector>");
    writer.newline();
    write_components(&component.networks(SELECTOR)[0], writer);
    writer.newline();
    BASES.write(component, writer);
}
