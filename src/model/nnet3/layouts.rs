//! The types of nnet3 component, each with what stands between its two tokens in a file. `model/layout` explains the terms.
//!
//! A field's kind also decides how it is treated when models are averaged (see `parameters.rs`).
//! Doubles are statistics. The single-precision vectors and matrices of an updatable component are
//! its parameters.

use crate::error::Result;
use crate::io::{Reader, Writer};
use crate::model::layout::component_types;
use crate::model::layout::fields::*;
use crate::model::{Component, Value};

/// The field of a composite that holds the components inside it.
const INNER: &str = "components";

/// How every component that training can update begins.
const UPDATABLE: Item = Seq(&[
    omitted("<LearningRateFactor>", Float, 1.0),
    omitted("<IsGradient>", Bool, 0.0),
    omitted("<MaxChange>", Float, 0.0),
    omitted("<L2Regularize>", Float, 0.0),
    filled("<LearningRate>", Float, 0.001),
]);

/// Old files have this token after the parameters.
const LATE_IS_GRADIENT: Item = Field("<IsGradient>", Bool, Renamed("<IsGradient>"));
const ORTHONORMAL: Item = omitted("<OrthonormalConstraint>", Float, 0.0);
const PARAMETERS: Item = Seq(&[matrix("<LinearParams>"), vector("<BiasParams>")]);
const DIMS: Item = Seq(&[int("<InputDim>"), int("<OutputDim>")]);
/// One token, and then the ranks of the natural gradient for the input and for the output.
const RANKS: Item = Seq(&[int("<RankInOut>"), int("rank-out")]);
/// The average output of each unit, and its average derivative.
const AVERAGES: Item = Seq(&[
    Field("<ValueAvg>", DoubleVector, Required),
    Field("<DerivAvg>", DoubleVector, Required),
]);
const CONSTANT_OUTPUT: Item = Seq(&[
    vector("<Output>"),
    boolean("<IsUpdatable>"),
    boolean("<UseNaturalGradient>"),
]);
const REPEATED: [Item; 4] = [UPDATABLE, int("<NumRepeats>"), PARAMETERS, LATE_IS_GRADIENT];
const GRU_STATISTICS: Item = Seq(&[
    AVERAGES,
    double("<SelfRepairTotal>"),
    double("<Count>"),
    float("<SelfRepairThreshold>"),
    float("<SelfRepairScale>"),
    float("<Alpha>"),
]);

/// Kaldi's mark of a self-repair threshold that was not given.
pub const UNSET_THRESHOLD: f64 = -1000.0;

/// The sigmoids and tanhs in an LSTM, in the order of its statistics, as the info tools name them.
pub const LSTM_NONLINEARITIES: [&str; 5] = [
    "i_t_sigmoid",
    "f_t_sigmoid",
    "c_t_tanh",
    "o_t_sigmoid",
    "m_t_tanh",
];

const NONLINEAR: [Item; 11] = [
    int("<Dim>"),
    Field("<BlockDim>", Int, Omitted(Like("<Dim>"))),
    AVERAGES,
    double("<Count>"),
    filled("<OderivRms>", DoubleVector, 0.0),
    filled("<OderivCount>", Double, 0.0),
    filled("<NumDimsSelfRepaired>", Double, 0.0),
    filled("<NumDimsProcessed>", Double, 0.0),
    omitted("<SelfRepairLowerThreshold>", Float, UNSET_THRESHOLD),
    omitted("<SelfRepairUpperThreshold>", Float, UNSET_THRESHOLD),
    omitted("<SelfRepairScale>", Float, 0.0),
];

/// In old files, NoOp and Normalize have the statistics of a nonlinearity.
const OLD_STATISTICS: Item = Seq(&[
    Field("<ValueAvg>", Vector, Dropped),
    Field("<DerivAvg>", Vector, Dropped),
    Field("<Count>", Float, Dropped),
    Field("<OderivRms>", Vector, Dropped),
    Field("<OderivCount>", Float, Dropped),
    Field("<NumDimsSelfRepaired>", Float, Dropped),
    Field("<NumDimsProcessed>", Float, Dropped),
]);

component_types! {
    family: Nnet3;

    // Nonlinearities and normalisations.
    Sigmoid "SigmoidComponent" NONLINEAR;
    Tanh "TanhComponent" NONLINEAR;
    Softmax "SoftmaxComponent" NONLINEAR;
    LogSoftmax "LogSoftmaxComponent" NONLINEAR;
    RectifiedLinear "RectifiedLinearComponent" NONLINEAR;
    Normalize "NormalizeComponent" [
        Field("<Dim>", Int, Renamed("<InputDim>")),
        int("<InputDim>"),
        Field("<BlockDim>", Int, Omitted(Like("<InputDim>"))),
        filled("<TargetRms>", Float, 1.0),
        filled("<AddLogStddev>", Bool, 0.0),
        OLD_STATISTICS,
    ];
    BatchNorm "BatchNormComponent" [
        int("<Dim>"),
        int("<BlockDim>"),
        float("<Epsilon>"),
        float("<TargetRms>"),
        boolean("<TestMode>"),
        double("<Count>"),
        Field("<StatsMean>", DoubleVector, Required),
        Field("<StatsVar>", DoubleVector, Required),
    ];

    // Those that combine or reorder columns.
    Pnorm "PnormComponent" [DIMS];
    ElementwiseProduct "ElementwiseProductComponent" [DIMS];
    Distribute "DistributeComponent" [DIMS];
    SumBlock "SumBlockComponent" [DIMS, float("<Scale>")];
    SumGroup "SumGroupComponent" [ints("<Sizes>")];
    Permute "PermuteComponent" [Field("<ColumnMap>", IntsOrReals, Required)];

    // Aids to training.
    NoOp "NoOpComponent" [int("<Dim>"), OLD_STATISTICS, filled("<BackpropScale>", Float, 1.0)];
    ClipGradient "ClipGradientComponent" [
        int("<Dim>"),
        float("<ClippingThreshold>"),
        boolean("<NormBasedClipping>"),
        filled("<SelfRepairClippedProportionThreshold>", Float, 1.0),
        filled("<SelfRepairTarget>", Float, 0.0),
        filled("<SelfRepairScale>", Float, 0.0),
        int("<NumElementsClipped>"),
        int("<NumElementsProcessed>"),
        filled("<NumSelfRepaired>", Int, 0.0),
        filled("<NumBackpropped>", Int, 0.0),
    ];
    BackpropTruncation "BackpropTruncationComponent" [
        int("<Dim>"),
        filled("<Scale>", Float, 1.0),
        float("<ClippingThreshold>"),
        float("<ZeroingThreshold>"),
        int("<ZeroingInterval>"),
        int("<RecurrenceInterval>"),
        double("<NumElementsClipped>"),
        double("<NumElementsZeroed>"),
        double("<NumElementsProcessed>"),
        double("<NumZeroingBoundaries>"),
    ];
    Dropout "DropoutComponent" [
        int("<Dim>"),
        float("<DropoutProportion>"),
        filled("<DropoutPerFrame>", Bool, 0.0),
        filled("<TestMode>", Bool, 0.0),
    ];
    DropoutMask "DropoutMaskComponent" [
        int("<OutputDim>"),
        float("<DropoutProportion>"),
        filled("<TestMode>", Bool, 0.0),
        omitted("<Continuous>", Flag, 0.0),
    ];
    GeneralDropout "GeneralDropoutComponent" [
        int("<Dim>"),
        int("<BlockDim>"),
        int("<TimePeriod>"),
        float("<DropoutProportion>"),
        omitted("<SpecAugmentMaxProportion>", Float, 0.0),
        omitted("<SpecAugmentMaxRegions>", Int, 1.0),
        omitted("<TestMode>", Flag, 0.0),
        omitted("<Continuous>", Flag, 0.0),
    ];
    SpecAugmentTimeMask "SpecAugmentTimeMaskComponent" [
        int("<Dim>"),
        float("<ZeroedProportion>"),
        int("<TimeMaskMaxFrames>"),
        omitted("<TestMode>", Flag, 0.0),
    ];

    // Multiplies by a matrix.
    Affine "AffineComponent" [UPDATABLE, PARAMETERS, LATE_IS_GRADIENT, ORTHONORMAL];
    NaturalGradientAffine "NaturalGradientAffineComponent" [
        UPDATABLE,
        PARAMETERS,
        int("<RankIn>"),
        int("<RankOut>"),
        ORTHONORMAL,
        int("<UpdatePeriod>"),
        float("<NumSamplesHistory>"),
        float("<Alpha>"),
        Field("<MaxChangePerSample>", Float, Dropped),
        LATE_IS_GRADIENT,
        Field("<UpdateCount>", Float, Dropped),
        Field("<ActiveScalingCount>", Float, Dropped),
        Field("<MaxChangeScaleStats>", Float, Dropped),
    ];
    Linear "LinearComponent" [
        UPDATABLE,
        matrix("<Params>"),
        ORTHONORMAL,
        boolean("<UseNaturalGradient>"),
        RANKS,
        float("<Alpha>"),
        float("<NumSamplesHistory>"),
        int("<UpdatePeriod>"),
    ];
    Tdnn "TdnnComponent" [
        UPDATABLE,
        ints("<TimeOffsets>"),
        PARAMETERS,
        float("<OrthonormalConstraint>"),
        boolean("<UseNaturalGradient>"),
        float("<NumSamplesHistory>"),
        IfNext(
            "<AlphaInOut>",
            &[float("<AlphaInOut>"), Field("alpha-out", Float, Filled(Like("<AlphaInOut>")))],
            // An old file has one alpha for both sides.
            &[Field("<Alpha>", Float, Renamed("<AlphaInOut>")), float("<AlphaInOut>")],
        ),
        RANKS,
    ];
    FixedAffine "FixedAffineComponent" [PARAMETERS];
    RepeatedAffine "RepeatedAffineComponent" REPEATED;
    NaturalGradientRepeatedAffine "NaturalGradientRepeatedAffineComponent" REPEATED;
    BlockAffine "BlockAffineComponent" [
        UPDATABLE,
        int("<NumBlocks>"),
        PARAMETERS,
        LATE_IS_GRADIENT,
    ];

    // Scales, offsets and constants.
    FixedScale "FixedScaleComponent" [vector("<Scales>")];
    FixedBias "FixedBiasComponent" [vector("<Bias>")];
    PerElementScale "PerElementScaleComponent" [UPDATABLE, vector("<Params>"), LATE_IS_GRADIENT];
    NaturalGradientPerElementScale "NaturalGradientPerElementScaleComponent" [
        UPDATABLE,
        vector("<Params>"),
        filled("<IsGradient>", Bool, 0.0),
        int("<Rank>"),
        int("<UpdatePeriod>"),
        float("<NumSamplesHistory>"),
        float("<Alpha>"),
        Field("<MaxChangePerMinibatch>", Float, Dropped),
    ];
    PerElementOffset "PerElementOffsetComponent" [
        UPDATABLE,
        vector("<Offsets>"),
        LATE_IS_GRADIENT,
        Field("<Dim>", Int, Filled(LengthOf("<Offsets>"))),
        filled("<UseNaturalGradient>", Bool, 1.0),
    ];
    ScaleAndOffset "ScaleAndOffsetComponent" [
        UPDATABLE,
        int("<Dim>"),
        vector("<Scales>"),
        vector("<Offsets>"),
        boolean("<UseNaturalGradient>"),
        int("<Rank>"),
    ];
    ConstantFunction "ConstantFunctionComponent" [UPDATABLE, int("<InputDim>"), CONSTANT_OUTPUT];
    Constant "ConstantComponent" [UPDATABLE, CONSTANT_OUTPUT];

    // A chain of other components.
    Composite "CompositeComponent" [
        UPDATABLE,
        int("<MaxRowsProcess>"),
        Token("<NumComponents>"),
        Custom(read_inner, write_inner),
    ];

    // Convolutions and pooling.
    Convolution "ConvolutionComponent" [
        UPDATABLE,
        int("<InputXDim>"),
        int("<InputYDim>"),
        int("<InputZDim>"),
        int("<FiltXDim>"),
        int("<FiltYDim>"),
        int("<FiltXStep>"),
        int("<FiltYStep>"),
        int("<InputVectorization>"),
        matrix("<FilterParams>"),
        vector("<BiasParams>"),
        filled("<IsGradient>", Bool, 0.0),
    ];
    TimeHeightConvolution "TimeHeightConvolutionComponent" [
        UPDATABLE,
        Token("<Model>"),
        Token("<ConvolutionModel>"),
        int("<NumFiltersIn>"),
        int("<NumFiltersOut>"),
        int("<HeightIn>"),
        int("<HeightOut>"),
        int("<HeightSubsampleOut>"),
        Field("<Offsets>", Pairs, Required),
        ints("<RequiredTimeOffsets>"),
        Token("</ConvolutionModel>"),
        PARAMETERS,
        float("<MaxMemoryMb>"),
        boolean("<UseNaturalGradient>"),
        float("<NumMinibatchesHistory>"),
        float("<AlphaInOut>"),
        float("alpha-out"),
        RANKS,
    ];
    Maxpooling "MaxpoolingComponent" [
        int("<InputXDim>"),
        int("<InputYDim>"),
        int("<InputZDim>"),
        int("<PoolXSize>"),
        int("<PoolYSize>"),
        int("<PoolZSize>"),
        int("<PoolXStep>"),
        int("<PoolYStep>"),
        int("<PoolZStep>"),
    ];

    // Recurrent cells, attention, and statistics over time.
    LstmNonlinearity "LstmNonlinearityComponent" [
        UPDATABLE,
        matrix("<Params>"),
        Field("<ValueAvg>", DoubleMatrix, Required),
        Field("<DerivAvg>", DoubleMatrix, Required),
        vector("<SelfRepairConfig>"),
        Field("<SelfRepairProb>", DoubleVector, Required),
        omitted("<UseDropout>", Bool, 0.0),
        double("<Count>"),
    ];
    GruNonlinearity "GruNonlinearityComponent" [
        UPDATABLE,
        int("<CellDim>"),
        int("<RecurrentDim>"),
        matrix("<w_h>"),
        GRU_STATISTICS,
        RANKS,
        int("<UpdatePeriod>"),
    ];
    OutputGruNonlinearity "OutputGruNonlinearityComponent" [
        UPDATABLE,
        int("<CellDim>"),
        vector("<w_h>"),
        GRU_STATISTICS,
        int("<Rank>"),
        int("<UpdatePeriod>"),
    ];
    RestrictedAttention "RestrictedAttentionComponent" [
        int("<NumHeads>"),
        int("<KeyDim>"),
        int("<ValueDim>"),
        int("<NumLeftInputs>"),
        int("<NumRightInputs>"),
        int("<TimeStride>"),
        int("<NumLeftInputsRequired>"),
        int("<NumRightInputsRequired>"),
        boolean("<OutputContext>"),
        float("<KeyScale>"),
        double("<StatsCount>"),
        Field("<EntropyStats>", DoubleVector, Required),
        Field("<PosteriorStats>", DoubleMatrix, Required),
    ];
    StatisticsExtraction "StatisticsExtractionComponent" [
        int("<InputDim>"),
        int("<InputPeriod>"),
        int("<OutputPeriod>"),
        boolean("<IncludeVarinance>"),
    ];
    StatisticsPooling "StatisticsPoolingComponent" [
        int("<InputDim>"),
        int("<InputPeriod>"),
        int("<LeftContext>"),
        int("<RightContext>"),
        int("<NumLogCountFeatures>"),
        boolean("<OutputStddevs>"),
        float("<VarianceFloor>"),
    ];
}

/// A count, and then that many components.
fn read_inner(reader: &mut Reader, composite: &mut Component) -> Result<()> {
    let count = reader.count()?;
    let inner = reader.nested(|reader| {
        reader.repeat(count, |reader| {
            Component::read_bracketed(reader, Type::from_name, "nnet3", str::to_owned)
        })
    })?;
    composite.set(INNER, Value::Networks(vec![inner]));
    Ok(())
}

fn write_inner(composite: &Component, writer: &mut Writer) {
    writer.count(composite.nested().count());
    for inner in composite.nested() {
        inner.write_bracketed(writer);
    }
}
