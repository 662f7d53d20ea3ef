//! What stands between the two tokens of each nnet3 component.
//!
//! Doubles are statistics, and single-precision vectors and matrices of an updatable component are parameters.

use crate::error::Result;
use crate::io::{Reader, Writer};
use crate::model::layout::fields::*;
use crate::model::layout::specs;
use crate::model::{Component, Value};

pub const INNER: &str = "components";

const UPDATABLE: Item = Seq(&[
    omitted("<LearningRateFactor>", Float, 1.0),
    omitted("<IsGradient>", Bool, 0.0),
    omitted("<MaxChange>", Float, 0.0),
    omitted("<L2Regularize>", Float, 0.0),
    filled("<LearningRate>", Float, 0.001),
]);
const LATE_IS_GRADIENT: Item = Field("<IsGradient>", Bool, Renamed("<IsGradient>"));
const ORTHONORMAL: Item = omitted("<OrthonormalConstraint>", Float, 0.0);
const PARAMETERS: Item = Seq(&[matrix("<LinearParams>"), vector("<BiasParams>")]);
const DIMS: Item = Seq(&[int("<InputDim>"), int("<OutputDim>")]);
const RANKS: Item = Seq(&[int("<RankInOut>"), int("rank-out")]);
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
const GRU_STATE: Item = Seq(&[
    AVERAGES,
    double("<SelfRepairTotal>"),
    double("<Count>"),
    float("<SelfRepairThreshold>"),
    float("<SelfRepairScale>"),
    float("<Alpha>"),
]);

/// Kaldi's mark of a self-repair threshold that was not given.
pub const UNSET: f64 = -1000.0;

const NONLINEAR: [Item; 11] = [
    int("<Dim>"),
    Field("<BlockDim>", Int, Omitted(Like("<Dim>"))),
    AVERAGES,
    double("<Count>"),
    filled("<OderivRms>", DoubleVector, 0.0),
    filled("<OderivCount>", Double, 0.0),
    filled("<NumDimsSelfRepaired>", Double, 0.0),
    filled("<NumDimsProcessed>", Double, 0.0),
    omitted("<SelfRepairLowerThreshold>", Float, UNSET),
    omitted("<SelfRepairUpperThreshold>", Float, UNSET),
    omitted("<SelfRepairScale>", Float, 0.0),
];

/// NoOp and Normalize once kept the statistics of a nonlinearity.
const OLD_STATISTICS: Item = Seq(&[
    Field("<ValueAvg>", Vector, Dropped),
    Field("<DerivAvg>", Vector, Dropped),
    Field("<Count>", Float, Dropped),
    Field("<OderivRms>", Vector, Dropped),
    Field("<OderivCount>", Float, Dropped),
    Field("<NumDimsSelfRepaired>", Float, Dropped),
    Field("<NumDimsProcessed>", Float, Dropped),
]);

specs! {
    SIGMOID "SigmoidComponent" NONLINEAR;
    TANH "TanhComponent" NONLINEAR;
    SOFTMAX "SoftmaxComponent" NONLINEAR;
    LOG_SOFTMAX "LogSoftmaxComponent" NONLINEAR;
    RECTIFIED_LINEAR "RectifiedLinearComponent" NONLINEAR;
    NORMALIZE "NormalizeComponent" [
        Field("<Dim>", Int, Renamed("<InputDim>")), int("<InputDim>"), Field("<BlockDim>", Int, Omitted(Like("<InputDim>"))),
        filled("<TargetRms>", Float, 1.0), filled("<AddLogStddev>", Bool, 0.0), OLD_STATISTICS,
    ];
    BATCH_NORM "BatchNormComponent" [
        int("<Dim>"), int("<BlockDim>"), float("<Epsilon>"), float("<TargetRms>"), boolean("<TestMode>"),
        double("<Count>"), Field("<StatsMean>", DoubleVector, Required), Field("<StatsVar>", DoubleVector, Required),
    ];
    PNORM "PnormComponent" [DIMS];
    ELEMENTWISE_PRODUCT "ElementwiseProductComponent" [DIMS];
    DISTRIBUTE "DistributeComponent" [DIMS];
    SUM_BLOCK "SumBlockComponent" [DIMS, float("<Scale>")];
    SUM_GROUP "SumGroupComponent" [ints("<Sizes>")];
    PERMUTE "PermuteComponent" [Field("<ColumnMap>", IntsOrReals, Required)];
    NO_OP "NoOpComponent" [int("<Dim>"), OLD_STATISTICS, filled("<BackpropScale>", Float, 1.0)];
    CLIP_GRADIENT "ClipGradientComponent" [
        int("<Dim>"), float("<ClippingThreshold>"), boolean("<NormBasedClipping>"),
        filled("<SelfRepairClippedProportionThreshold>", Float, 1.0), filled("<SelfRepairTarget>", Float, 0.0),
        filled("<SelfRepairScale>", Float, 0.0), int("<NumElementsClipped>"), int("<NumElementsProcessed>"),
        filled("<NumSelfRepaired>", Int, 0.0), filled("<NumBackpropped>", Int, 0.0),
    ];
    BACKPROP_TRUNCATION "BackpropTruncationComponent" [
        int("<Dim>"), filled("<Scale>", Float, 1.0), float("<ClippingThreshold>"), float("<ZeroingThreshold>"),
        int("<ZeroingInterval>"), int("<RecurrenceInterval>"), double("<NumElementsClipped>"), double("<NumElementsZeroed>"),
        double("<NumElementsProcessed>"), double("<NumZeroingBoundaries>"),
    ];
    DROPOUT "DropoutComponent" [int("<Dim>"), float("<DropoutProportion>"), filled("<DropoutPerFrame>", Bool, 0.0), filled("<TestMode>", Bool, 0.0)];
    DROPOUT_MASK "DropoutMaskComponent" [int("<OutputDim>"), float("<DropoutProportion>"), filled("<TestMode>", Bool, 0.0), omitted("<Continuous>", Flag, 0.0)];
    GENERAL_DROPOUT "GeneralDropoutComponent" [
        int("<Dim>"), int("<BlockDim>"), int("<TimePeriod>"), float("<DropoutProportion>"), omitted("<SpecAugmentMaxProportion>", Float, 0.0),
        omitted("<SpecAugmentMaxRegions>", Int, 1.0), omitted("<TestMode>", Flag, 0.0), omitted("<Continuous>", Flag, 0.0),
    ];
    TIME_MASK "SpecAugmentTimeMaskComponent" [int("<Dim>"), float("<ZeroedProportion>"), int("<TimeMaskMaxFrames>"), omitted("<TestMode>", Flag, 0.0)];
    AFFINE "AffineComponent" [UPDATABLE, PARAMETERS, LATE_IS_GRADIENT, ORTHONORMAL];
    NATURAL_AFFINE "NaturalGradientAffineComponent" [
        UPDATABLE, PARAMETERS, int("<RankIn>"), int("<RankOut>"), ORTHONORMAL, int("<UpdatePeriod>"), float("<NumSamplesHistory>"), float("<Alpha>"),
        Field("<MaxChangePerSample>", Float, Dropped), LATE_IS_GRADIENT, Field("<UpdateCount>", Float, Dropped),
        Field("<ActiveScalingCount>", Float, Dropped), Field("<MaxChangeScaleStats>", Float, Dropped),
    ];
    LINEAR "LinearComponent" [
        UPDATABLE, matrix("<Params>"), ORTHONORMAL, boolean("<UseNaturalGradient>"), RANKS,
        float("<Alpha>"), float("<NumSamplesHistory>"), int("<UpdatePeriod>"),
    ];
    TDNN "TdnnComponent" [
        UPDATABLE, ints("<TimeOffsets>"), PARAMETERS, float("<OrthonormalConstraint>"), boolean("<UseNaturalGradient>"), float("<NumSamplesHistory>"),
        IfNext(
            "<AlphaInOut>",
            &[float("<AlphaInOut>"), Field("alpha-out", Float, Filled(Like("<AlphaInOut>")))],
            &[Field("<Alpha>", Float, Renamed("<AlphaInOut>")), float("<AlphaInOut>")],
        ),
        RANKS,
    ];
    FIXED_AFFINE "FixedAffineComponent" [PARAMETERS];
    REPEATED_AFFINE "RepeatedAffineComponent" REPEATED;
    NATURAL_REPEATED_AFFINE "NaturalGradientRepeatedAffineComponent" REPEATED;
    BLOCK_AFFINE "BlockAffineComponent" [UPDATABLE, int("<NumBlocks>"), PARAMETERS, LATE_IS_GRADIENT];
    FIXED_SCALE "FixedScaleComponent" [vector("<Scales>")];
    FIXED_BIAS "FixedBiasComponent" [vector("<Bias>")];
    PER_ELEMENT_SCALE "PerElementScaleComponent" [UPDATABLE, vector("<Params>"), LATE_IS_GRADIENT];
    NATURAL_PER_ELEMENT_SCALE "NaturalGradientPerElementScaleComponent" [
        UPDATABLE, vector("<Params>"), filled("<IsGradient>", Bool, 0.0), int("<Rank>"), int("<UpdatePeriod>"),
        float("<NumSamplesHistory>"), float("<Alpha>"), Field("<MaxChangePerMinibatch>", Float, Dropped),
    ];
    PER_ELEMENT_OFFSET "PerElementOffsetComponent" [
        UPDATABLE, vector("<Offsets>"), LATE_IS_GRADIENT, Field("<Dim>", Int, Filled(LengthOf("<Offsets>"))), filled("<UseNaturalGradient>", Bool, 1.0),
    ];
    SCALE_AND_OFFSET "ScaleAndOffsetComponent" [
        UPDATABLE, int("<Dim>"), vector("<Scales>"), vector("<Offsets>"), boolean("<UseNaturalGradient>"), int("<Rank>"),
    ];
    CONSTANT_FUNCTION "ConstantFunctionComponent" [UPDATABLE, int("<InputDim>"), CONSTANT_OUTPUT];
    CONSTANT "ConstantComponent" [UPDATABLE, CONSTANT_OUTPUT];
    COMPOSITE "CompositeComponent" [UPDATABLE, int("<MaxRowsProcess>"), Token("<NumComponents>"), Custom(read_inner, write_inner)];
    CONVOLUTION "ConvolutionComponent" [
        UPDATABLE, int("<InputXDim>"), int("<InputYDim>"), int("<InputZDim>"), int("<FiltXDim>"), int("<FiltYDim>"), int("<FiltXStep>"),
        int("<FiltYStep>"), int("<InputVectorization>"), matrix("<FilterParams>"), vector("<BiasParams>"), filled("<IsGradient>", Bool, 0.0),
    ];
    TIME_HEIGHT_CONVOLUTION "TimeHeightConvolutionComponent" [
        UPDATABLE, Token("<Model>"), Token("<ConvolutionModel>"), int("<NumFiltersIn>"), int("<NumFiltersOut>"), int("<HeightIn>"),
        int("<HeightOut>"), int("<HeightSubsampleOut>"), Field("<Offsets>", Pairs, Required), ints("<RequiredTimeOffsets>"),
        Token("</ConvolutionModel>"), PARAMETERS, float("<MaxMemoryMb>"), boolean("<UseNaturalGradient>"),
        float("<NumMinibatchesHistory>"), float("<AlphaInOut>"), float("alpha-out"), RANKS,
    ];
    MAXPOOLING "MaxpoolingComponent" [
        int("<InputXDim>"), int("<InputYDim>"), int("<InputZDim>"), int("<PoolXSize>"), int("<PoolYSize>"), int("<PoolZSize>"),
        int("<PoolXStep>"), int("<PoolYStep>"), int("<PoolZStep>"),
    ];
    LSTM "LstmNonlinearityComponent" [
        UPDATABLE, matrix("<Params>"), Field("<ValueAvg>", DoubleMatrix, Required), Field("<DerivAvg>", DoubleMatrix, Required),
        vector("<SelfRepairConfig>"), Field("<SelfRepairProb>", DoubleVector, Required), omitted("<UseDropout>", Bool, 0.0), double("<Count>"),
    ];
    GRU "GruNonlinearityComponent" [UPDATABLE, int("<CellDim>"), int("<RecurrentDim>"), matrix("<w_h>"), GRU_STATE, RANKS, int("<UpdatePeriod>")];
    OUTPUT_GRU "OutputGruNonlinearityComponent" [UPDATABLE, int("<CellDim>"), vector("<w_h>"), GRU_STATE, int("<Rank>"), int("<UpdatePeriod>")];
    ATTENTION "RestrictedAttentionComponent" [
        int("<NumHeads>"), int("<KeyDim>"), int("<ValueDim>"), int("<NumLeftInputs>"), int("<NumRightInputs>"), int("<TimeStride>"),
        int("<NumLeftInputsRequired>"), int("<NumRightInputsRequired>"), boolean("<OutputContext>"), float("<KeyScale>"), double("<StatsCount>"),
        Field("<EntropyStats>", DoubleVector, Required), Field("<PosteriorStats>", DoubleMatrix, Required),
    ];
    STATISTICS_EXTRACTION "StatisticsExtractionComponent" [int("<InputDim>"), int("<InputPeriod>"), int("<OutputPeriod>"), boolean("<IncludeVarinance>")];
    STATISTICS_POOLING "StatisticsPoolingComponent" [
        int("<InputDim>"), int("<InputPeriod>"), int("<LeftContext>"), int("<RightContext>"), int("<NumLogCountFeatures>"),
        boolean("<OutputStddevs>"), float("<VarianceFloor>"),
    ];
}

fn read_inner(reader: &mut Reader, composite: &mut Component) -> Result<()> {
    let count = reader.count()?;
    let inner = reader.nested(|reader| {
        reader.repeat(count, |reader| {
            Component::read_bracketed(reader, ALL, "nnet3", str::to_owned)
        })
    })?;
    composite.set(INNER, Value::Networks(vec![inner]));
    Ok(())
}

fn write_inner(composite: &Component, writer: &mut Writer) {
    writer.count(composite.nested().count());
    composite
        .nested()
        .for_each(|inner| inner.write_bracketed(writer));
}
