//! What follows the header of each nnet1 component.

use super::{read_components, write_components};
use crate::error::Result;
use crate::io::{Reader, Writer};
use crate::model::layout::component_types;
use crate::model::layout::fields::*;
use crate::model::{Component, Value};

pub const NETWORKS: &str = "networks";
pub const SELECTOR: &str = "selector";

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

/// The names of one direction's parameters, in the order of the file.
pub type LstmNames = [&'static str; 7];
pub const LSTM_NAMES: LstmNames = [
    "w_gifo_x_",
    "w_gifo_r_",
    "bias_",
    "peephole_i_c_",
    "peephole_f_c_",
    "peephole_o_c_",
    "w_r_m_",
];
pub const FORWARD_NAMES: LstmNames = [
    "f_w_gifo_x_",
    "f_w_gifo_r_",
    "f_bias_",
    "f_peephole_i_c_",
    "f_peephole_f_c_",
    "f_peephole_o_c_",
    "f_w_r_m_",
];
pub const BACKWARD_NAMES: LstmNames = [
    "b_w_gifo_x_",
    "b_w_gifo_r_",
    "b_bias_",
    "b_peephole_i_c_",
    "b_peephole_f_c_",
    "b_peephole_o_c_",
    "b_w_r_m_",
];

const fn lstm(
    [
        input,
        recurrent,
        bias,
        to_input,
        to_forget,
        to_output,
        projection,
    ]: LstmNames,
) -> [Item; 8] {
    [
        Newline,
        matrix(input),
        matrix(recurrent),
        vector(bias),
        vector(to_input),
        vector(to_forget),
        vector(to_output),
        matrix(projection),
    ]
}

component_types! {
    family: Nnet1;

    AffineTransform "AffineTransform" [AFFINE_RATES, Newline, matrix("linearity"), vector("bias")];
    LinearTransform "LinearTransform" [RATE, Newline, matrix("linearity")];
    Convolutional "ConvolutionalComponent" [
        int("<PatchDim>"), int("<PatchStep>"), int("<PatchStride>"), Newline, AFFINE_RATES, Newline,
        Token("<Filters>"), Newline, matrix("filters"), Token("<Bias>"), Newline, vector("bias"),
    ];
    LstmProjected "LstmProjected" [LSTM_SETTINGS, Seq(&lstm(LSTM_NAMES))];
    BlstmProjected "BlstmProjected" [LSTM_SETTINGS, Seq(&lstm(FORWARD_NAMES)), Seq(&lstm(BACKWARD_NAMES))];
    Recurrent "RecurrentComponent" [
        AnyOrder(&[filled("<GradClip>", Float, 0.0), filled("<DiffClip>", Float, 0.0), RATE, BIAS_RATE]), Newline,
        matrix("w_forward_"), matrix("w_recurrent_"), vector("bias_"),
    ];
    Softmax "Softmax" [];
    HiddenSoftmax "HiddenSoftmax" [];
    BlockSoftmax "BlockSoftmax" [ints("the block sizes")];
    Sigmoid "Sigmoid" [];
    Tanh "Tanh" [];
    ParametricRelu "ParametricRelu" [
        AnyOrder(&[filled("<AlphaLearnRateCoef>", Float, 0.0), filled("<BetaLearnRateCoef>", Float, 0.0)]), Newline,
        vector("alpha"), vector("beta"),
    ];
    Dropout "Dropout" [AnyOrder(&[filled("<DropoutRate>", Float, 0.5), Field("<DropoutRetention>", Float, Dropped)])];
    LengthNorm "LengthNormComponent" [];
    Rbm "Rbm" [
        Field("visible type", Word, Required), Field("hidden type", Word, Required),
        matrix("linearity"), vector("visible bias"), vector("bias"),
    ];
    Splice "Splice" [Field("the frame offsets", IntsOrReals, Required)];
    Copy "Copy" [Field("a column index", IntsOrReals, Required)];
    AddShift "AddShift" [RATE, vector("shift_data")];
    Rescale "Rescale" [RATE, vector("scale_data")];
    KlHmm "KlHmm" [Field("statistics", DoubleMatrix, Required)];
    AveragePooling "AveragePoolingComponent" POOL;
    MaxPooling "MaxPoolingComponent" POOL;
    SentenceAveraging "SentenceAveragingComponent" [Custom(read_single, write_single)];
    SimpleSentenceAveraging "SimpleSentenceAveragingComponent" [
        AnyOrder(&[filled("<GradientBoost>", Float, 100.0), filled("<Shrinkage>", Float, 0.0), filled("<OnlySumming>", BoolOrNumber, 0.0)]),
    ];
    FramePooling "FramePoolingComponent" [
        int("<FeatureDim>"), float("<LearnRateCoef>"), boolean("<Normalize>"), ints("<FrameOffset>"),
        Token("<FrameWeight>"), Custom(read_frame_weights, write_frame_weights),
    ];
    Parallel "ParallelComponent" [Custom(read_branches, write_branches), Token("</ParallelComponent>")];
    MultiBasis "MultiBasisComponent" [filled("<SelectorLearnRateCoef>", Float, 1.0), Custom(read_bases, write_bases)];

    // Those that Kaldi has dropped.
    BiasedLinearity "biasedlinearity" [matrix("linearity"), vector("bias")];
    Expand "expand" [Field("the frame offsets", IntsOrReals, Required)];
    AffineTransformNobias "AffineTransformNobias" [RATE, matrix("linearity")];
    Convolutional2D "Convolutional2DComponent" [
        Field("<LearnRateCoef>", Float, Optional), Field("<BiasLearnRateCoef>", Float, Optional),
        int("<FmapXLen>"), int("<FmapYLen>"), int("<FiltXLen>"), int("<FiltYLen>"), int("<FiltXStep>"), int("<FiltYStep>"),
        int("<ConnectFmap>"), matrix("<Filters>"), vector("<Bias>"),
    ];
    AveragePooling2D "AveragePooling2DComponent" POOL_2D;
    MaxPooling2D "MaxPooling2DComponent" POOL_2D;
}

fn read_single(reader: &mut Reader, component: &mut Component) -> Result<()> {
    component.set(
        NETWORKS,
        Value::Networks(vec![reader.nested(read_components)?]),
    );
    Ok(())
}

fn write_single(component: &Component, writer: &mut Writer) {
    write_components(&component.networks(NETWORKS)[0], writer);
}

fn read_frame_weights(reader: &mut Reader, component: &mut Component) -> Result<()> {
    component.set(
        "weights",
        Value::Vectors(reader.repeat(component.ints("<FrameOffset>").len(), Reader::vector)?),
    );
    Ok(())
}

fn write_frame_weights(component: &Component, writer: &mut Writer) {
    component
        .vectors("weights")
        .iter()
        .for_each(|weights| writer.vector(weights));
}

/// A count of networks, and then each after its number.
fn read_numbered(
    reader: &mut Reader,
    component: &mut Component,
    [count, each]: [&str; 2],
) -> Result<()> {
    reader.expect(count)?;
    let count = reader.count()?;
    let networks = reader.repeat(count, |reader| {
        reader.expect(each)?;
        reader.int()?;
        reader.nested(read_components)
    })?;
    component.set(NETWORKS, Value::Networks(networks));
    Ok(())
}

fn write_numbered(component: &Component, writer: &mut Writer, [count, each]: [&str; 2]) {
    let line = |writer: &mut Writer, token, number| {
        writer.token(token);
        writer.count(number);
        writer.newline();
    };
    line(writer, count, component.networks(NETWORKS).len());
    for (index, network) in component.networks(NETWORKS).iter().enumerate() {
        line(writer, each, index + 1);
        write_components(network, writer);
    }
}

const BRANCHES: [&str; 2] = ["<NestedNnetCount>", "<NestedNnet>"];
const BASES: [&str; 2] = ["<NumBasis>", "<Basis>"];

fn read_branches(reader: &mut Reader, component: &mut Component) -> Result<()> {
    read_numbered(reader, component, BRANCHES)
}

fn write_branches(component: &Component, writer: &mut Writer) {
    write_numbered(component, writer, BRANCHES);
}

fn read_bases(reader: &mut Reader, component: &mut Component) -> Result<()> {
    reader.expect("<Selector>")?;
    component.set(
        SELECTOR,
        Value::Networks(vec![reader.nested(read_components)?]),
    );
    read_numbered(reader, component, BASES)
}

fn write_bases(component: &Component, writer: &mut Writer) {
    writer.newline();
    writer.newline();
    writer.token("<Selector>");
    writer.newline();
    write_components(&component.networks(SELECTOR)[0], writer);
    writer.newline();
    write_numbered(component, writer, BASES);
}
