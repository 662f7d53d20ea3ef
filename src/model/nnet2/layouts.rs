//! What stands between the two tokens of each nnet2 component.

use crate::model::layout::component_types;
use crate::model::layout::fields::*;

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

component_types! {
    family: Nnet2;

    Sigmoid "SigmoidComponent" NONLINEAR;
    Tanh "TanhComponent" NONLINEAR;
    Softmax "SoftmaxComponent" NONLINEAR;
    LogSoftmax "LogSoftmaxComponent" NONLINEAR;
    RectifiedLinear "RectifiedLinearComponent" NONLINEAR;
    Normalize "NormalizeComponent" NONLINEAR;
    SoftHinge "SoftHingeComponent" NONLINEAR;
    Power "PowerComponent" [DIMS, float("<Power>")];
    Pnorm "PnormComponent" [DIMS, float("<P>")];
    Maxout "MaxoutComponent" [DIMS];
    Maxpooling "MaxpoolingComponent" [DIMS, int("<PoolSize>"), int("<PoolStride>")];
    Scale "ScaleComponent" [int("<Dim>"), float("<Scale>")];
    Affine "AffineComponent" [RATE, PARAMETERS, Field("<AvgInput>", Vector, Dropped), Field("<AvgInputCount>", Float, Dropped), IS_GRADIENT];
    AffinePreconditioned "AffineComponentPreconditioned" [RATE, PARAMETERS, float("<Alpha>"), filled("<MaxChange>", Float, 0.0)];
    AffinePreconditionedOnline "AffineComponentPreconditionedOnline" [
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
    BlockAffine "BlockAffineComponent" [RATE, int("<NumBlocks>"), PARAMETERS];
    BlockAffinePreconditioned "BlockAffineComponentPreconditioned" [RATE, int("<NumBlocks>"), PARAMETERS, float("<Alpha>"), boolean("<IsGradient>")];
    SumGroup "SumGroupComponent" [ints("<Sizes>")];
    Permute "PermuteComponent" [ints("<Reorder>")];
    Dct "DctComponent" [int("<Dim>"), int("<DctDim>"), boolean("<Reorder>"), Field("<DctKeepDim>", Int, Filled(Like("<DctDim>")))];
    FixedLinear "FixedLinearComponent" [Field("<Matrix>", Matrix, Renamed("<CuMatrix>")), matrix("<CuMatrix>")];
    FixedAffine "FixedAffineComponent" [PARAMETERS];
    FixedScale "FixedScaleComponent" [vector("<Scales>")];
    FixedBias "FixedBiasComponent" [vector("<Bias>")];
    Splice "SpliceComponent" [int("<InputDim>"), CONTEXT, filled("<ConstComponentDim>", Int, 0.0)];
    SpliceMax "SpliceMaxComponent" [int("<Dim>"), CONTEXT];
    /// Without a scale it is the dropout of early 2013, whose proportion is the share that is kept.
    Dropout "DropoutComponent" [int("<Dim>"), Field("<DropoutScale>", Float, Optional), float("<DropoutProportion>")];
    AdditiveNoise "AdditiveNoiseComponent" [int("<Dim>"), float("<Stddev>")];
    Convolutional1d "Convolutional1dComponent" [
        RATE, int("<PatchDim>"), int("<PatchStep>"), int("<PatchStride>"), filled("<AppendedConv>", Bool, 0.0),
        matrix("<FilterParams>"), vector("<BiasParams>"), IS_GRADIENT,
    ];

    // Those that Kaldi has dropped.
    MixtureProb "MixtureProbComponent" [RATE, Field("<L2Penalty>", Float, Optional), Field("<Params>", Blocks, Required), Field("<IsGradient>", Bool, Optional)];
    AffineA "AffineComponentA" [
        RATE, PARAMETERS, boolean("<IsGradient>"), packed("<InputScatter>"), packed("<OutputScatter>"), packed("<InC>"), packed("<InCInv>"),
        packed("<OutC>"), packed("<OutCInv>"), packed("<InvFisherIn>"), packed("<InvFisherOut>"),
    ];
    AffineModified "AffineComponentModified" [RATE, PARAMETERS, float("<CutoffLength>"), float("<MaxChange>")];
    AffinePreconInput "AffinePreconInputComponent" [RATE, float("<AvgSamples>"), boolean("<IsGradient>"), PARAMETERS, vector("<InputPrecision>")];
    PowerExpand "PowerExpandComponent" [int("<InputDim>"), int("<MaxPower>"), float("<HigherPowerScale>")];
    PiecewiseLinear "PiecewiseLinearComponent" [RATE, matrix("<Params>"), boolean("<IsGradient>"), float("<MaxChange>")];
    Reduce "ReduceComponent" [int("<Dim>"), int("<N>")];
    SqrtSoftHinge "SqrtSoftHingeComponent" NONLINEAR;
    MaxAffine "MaxAffineComponent" [RATE, matrix("<LinearParams>"), matrix("<BiasParams>"), boolean("<IsGradient>"), float("<MaxChange>")];
    InformationBottleneck "InformationBottleneckComponent" [int("<Dim>"), float("<NoiseProportion>"), vector("<Sumsq>"), float("<Count>")];
}
