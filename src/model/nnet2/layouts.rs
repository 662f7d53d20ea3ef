//! What stands between the two tokens of each nnet2 component.

use crate::model::layout::fields::*;
use crate::model::layout::specs;

const RATE: Item = float("<LearningRate>");
const IS_GRADIENT: Item = filled("<IsGradient>", Bool, 0.0);
const PARAMETERS: Item = Seq(&[matrix("<LinearParams>"), vector("<BiasParams>")]);
const DIMS: Item = Seq(&[int("<InputDim>"), int("<OutputDim>")]);
const NONLINEAR: [Item; 4] = [
    int("<Dim>"),
    filled("<ValueSum>", Vector, 0.0),
    filled("<DerivSum>", Vector, 0.0),
    filled("<Count>", Double, 0.0),
];
const CONTEXT: Item = Seq(&[
    Field("<LeftContext>", Int, Dropped),
    Field("<RightContext>", Int, Dropped),
    Field("<Context>", Ints, Optional),
]);

const fn packed(name: &'static str) -> Item {
    Field(name, Packed, Required)
}

specs! {
    SIGMOID "SigmoidComponent" NONLINEAR;
    TANH "TanhComponent" NONLINEAR;
    SOFTMAX "SoftmaxComponent" NONLINEAR;
    LOG_SOFTMAX "LogSoftmaxComponent" NONLINEAR;
    RECTIFIED_LINEAR "RectifiedLinearComponent" NONLINEAR;
    NORMALIZE "NormalizeComponent" NONLINEAR;
    SOFT_HINGE "SoftHingeComponent" NONLINEAR;
    POWER "PowerComponent" [DIMS, float("<Power>")];
    PNORM "PnormComponent" [DIMS, float("<P>")];
    MAXOUT "MaxoutComponent" [DIMS];
    MAXPOOLING "MaxpoolingComponent" [DIMS, int("<PoolSize>"), int("<PoolStride>")];
    SCALE "ScaleComponent" [int("<Dim>"), float("<Scale>")];
    AFFINE "AffineComponent" [RATE, PARAMETERS, Field("<AvgInput>", Vector, Dropped), Field("<AvgInputCount>", Float, Dropped), IS_GRADIENT];
    PRECONDITIONED "AffineComponentPreconditioned" [RATE, PARAMETERS, float("<Alpha>"), filled("<MaxChange>", Float, 0.0)];
    ONLINE "AffineComponentPreconditionedOnline" [
        RATE, PARAMETERS, Field("<Rank>", Int, Dropped),
        IfNext(
            "<Eta>",
            &[int("<Rank>"), float("<Eta>"), float("<MaxChange>")],
            &[
                Field("<RankIn>", Int, Filled(Like("<Rank>"))), Field("<RankOut>", Int, Filled(Like("<Rank>"))),
                filled("<UpdatePeriod>", Int, 1.0), float("<NumSamplesHistory>"), float("<Alpha>"), float("<MaxChangePerSample>"),
            ],
        ),
    ];
    BLOCK_AFFINE "BlockAffineComponent" [RATE, int("<NumBlocks>"), PARAMETERS];
    BLOCK_PRECONDITIONED "BlockAffineComponentPreconditioned" [RATE, int("<NumBlocks>"), PARAMETERS, float("<Alpha>"), boolean("<IsGradient>")];
    SUM_GROUP "SumGroupComponent" [ints("<Sizes>")];
    PERMUTE "PermuteComponent" [ints("<Reorder>")];
    DCT "DctComponent" [int("<Dim>"), int("<DctDim>"), boolean("<Reorder>"), Field("<DctKeepDim>", Int, Filled(Like("<DctDim>")))];
    FIXED_LINEAR "FixedLinearComponent" [Field("<Matrix>", Matrix, Renamed("<CuMatrix>")), matrix("<CuMatrix>")];
    FIXED_AFFINE "FixedAffineComponent" [PARAMETERS];
    FIXED_SCALE "FixedScaleComponent" [vector("<Scales>")];
    FIXED_BIAS "FixedBiasComponent" [vector("<Bias>")];
    SPLICE "SpliceComponent" [int("<InputDim>"), CONTEXT, filled("<ConstComponentDim>", Int, 0.0)];
    SPLICE_MAX "SpliceMaxComponent" [int("<Dim>"), CONTEXT];
    /// Without a scale it is the dropout of early 2013, whose proportion is the share that is kept.
    DROPOUT "DropoutComponent" [int("<Dim>"), Field("<DropoutScale>", Float, Optional), float("<DropoutProportion>")];
    ADDITIVE_NOISE "AdditiveNoiseComponent" [int("<Dim>"), float("<Stddev>")];
    CONVOLUTION "Convolutional1dComponent" [
        RATE, int("<PatchDim>"), int("<PatchStep>"), int("<PatchStride>"), filled("<AppendedConv>", Bool, 0.0),
        matrix("<FilterParams>"), vector("<BiasParams>"), IS_GRADIENT,
    ];

    // Those that Kaldi has dropped.
    MIXTURE "MixtureProbComponent" [RATE, Field("<L2Penalty>", Float, Optional), Field("<Params>", Blocks, Required), Field("<IsGradient>", Bool, Optional)];
    AFFINE_A "AffineComponentA" [
        RATE, PARAMETERS, boolean("<IsGradient>"), packed("<InputScatter>"), packed("<OutputScatter>"), packed("<InC>"), packed("<InCInv>"),
        packed("<OutC>"), packed("<OutCInv>"), packed("<InvFisherIn>"), packed("<InvFisherOut>"),
    ];
    MODIFIED "AffineComponentModified" [RATE, PARAMETERS, float("<CutoffLength>"), float("<MaxChange>")];
    PRECON_INPUT "AffinePreconInputComponent" [RATE, float("<AvgSamples>"), boolean("<IsGradient>"), PARAMETERS, vector("<InputPrecision>")];
    POWER_EXPAND "PowerExpandComponent" [int("<InputDim>"), int("<MaxPower>"), float("<HigherPowerScale>")];
    PIECEWISE_LINEAR "PiecewiseLinearComponent" [RATE, matrix("<Params>"), boolean("<IsGradient>"), float("<MaxChange>")];
    REDUCE "ReduceComponent" [int("<Dim>"), int("<N>")];
    SQRT_SOFT_HINGE "SqrtSoftHingeComponent" NONLINEAR;
    MAX_AFFINE "MaxAffineComponent" [RATE, matrix("<LinearParams>"), matrix("<BiasParams>"), boolean("<IsGradient>"), float("<MaxChange>")];
    BOTTLENECK "InformationBottleneckComponent" [int("<Dim>"), float("<NoiseProportion>"), vector("<Sumsq>"), float("<Count>")];
}
