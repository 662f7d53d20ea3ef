//! The types of nnet2 component, and the fields between the opening and closing tokens of each.

use crate::model::layout::component_types;
use crate::model::layout::fields::*;

// Fields that several types share.

const RATE: Item = float("<LearningRate>");
const IS_GRADIENT: Item = filled("<IsGradient>", Bool, 0.0);
const PARAMETERS: Item = Seq(&[matrix("<LinearParams>"), vector("<BiasParams>")]);
const DIMS: Item = Seq(&[int("<InputDim>"), int("<OutputDim>")]);
/// A nonlinearity's dimension, and the statistics of its outputs that training collects.
const NONLINEAR: [Item; 4] = [
    int("<Dim>"),
    filled("<ValueSum>", Vector, 0.0),
    filled("<DerivSum>", Vector, 0.0),
    filled("<Count>", Double, 0.0),
];
/// A splice's offsets in time. Old files give the two ends of a range in place of the list.
const CONTEXT: Item = Seq(&[
    Field("<LeftContext>", Int, Dropped),
    Field("<RightContext>", Int, Dropped),
    Field("<Context>", Ints, Optional),
]);

/// A symmetric or triangular matrix, of which the file holds the lower half.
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
    /// Scales each frame to a root mean square of 1.
    Normalize "NormalizeComponent" NONLINEAR;
    /// `log(1 + exp(x))`.
    SoftHinge "SoftHingeComponent" NONLINEAR;
    /// `|x|` to a power.
    Power "PowerComponent" [DIMS, float("<Power>")];
    /// The p-norm of each group of neighbouring columns.
    Pnorm "PnormComponent" [DIMS, float("<P>")];
    /// The largest of each group of neighbouring columns.
    Maxout "MaxoutComponent" [DIMS];
    /// Max-pooling along the positions of a convolution's output.
    Maxpooling "MaxpoolingComponent" [DIMS, int("<PoolSize>"), int("<PoolStride>")];
    Scale "ScaleComponent" [int("<Dim>"), float("<Scale>")];
    Affine "AffineComponent" [
        RATE,
        PARAMETERS,
        Field("<AvgInput>", Vector, Dropped),
        Field("<AvgInputCount>", Float, Dropped),
        IS_GRADIENT,
    ];
    AffinePreconditioned "AffineComponentPreconditioned" [
        RATE,
        PARAMETERS,
        float("<Alpha>"),
        filled("<MaxChange>", Float, 0.0),
    ];
    /// An affine layer trained with the natural gradient. An early form has `<Eta>`, and a later
    /// one has one `<Rank>` for both sides.
    AffinePreconditionedOnline "AffineComponentPreconditionedOnline" [
        RATE,
        PARAMETERS,
        Field("<Rank>", Int, Dropped),
        IfNext(
            "<Eta>",
            &[int("<Rank>"), float("<Eta>"), float("<MaxChange>")],
            &[
                Field("<RankIn>", Int, Filled(Like("<Rank>"))),
                Field("<RankOut>", Int, Filled(Like("<Rank>"))),
                filled("<UpdatePeriod>", Int, 1.0),
                float("<NumSamplesHistory>"),
                float("<Alpha>"),
                float("<MaxChangePerSample>"),
            ],
        ),
    ];
    /// A block-diagonal affine layer. Its equal blocks are stacked in one matrix.
    BlockAffine "BlockAffineComponent" [RATE, int("<NumBlocks>"), PARAMETERS];
    BlockAffinePreconditioned "BlockAffineComponentPreconditioned" [
        RATE,
        int("<NumBlocks>"),
        PARAMETERS,
        float("<Alpha>"),
        boolean("<IsGradient>"),
    ];
    /// The sum of each group of neighbouring columns.
    SumGroup "SumGroupComponent" [ints("<Sizes>")];
    /// Reorders the columns.
    Permute "PermuteComponent" [ints("<Reorder>")];
    /// A discrete cosine transform of each block of columns.
    Dct "DctComponent" [
        int("<Dim>"),
        int("<DctDim>"),
        boolean("<Reorder>"),
        Field("<DctKeepDim>", Int, Filled(Like("<DctDim>"))),
    ];
    FixedLinear "FixedLinearComponent" [
        Field("<Matrix>", Matrix, Renamed("<CuMatrix>")),
        matrix("<CuMatrix>"),
    ];
    FixedAffine "FixedAffineComponent" [PARAMETERS];
    FixedScale "FixedScaleComponent" [vector("<Scales>")];
    FixedBias "FixedBiasComponent" [vector("<Bias>")];
    /// Puts the frames at several offsets in time side by side.
    Splice "SpliceComponent" [int("<InputDim>"), CONTEXT, filled("<ConstComponentDim>", Int, 0.0)];
    /// The largest value of each column among the frames at several offsets.
    SpliceMax "SpliceMaxComponent" [int("<Dim>"), CONTEXT];
    /// Without `<DropoutScale>` it is the dropout of early 2013, whose proportion is the share that
    /// is kept.
    Dropout "DropoutComponent" [
        int("<Dim>"),
        Field("<DropoutScale>", Float, Optional),
        float("<DropoutProportion>"),
    ];
    AdditiveNoise "AdditiveNoiseComponent" [int("<Dim>"), float("<Stddev>")];
    /// Filters that slide along the frequency axis of spliced frames.
    Convolutional1d "Convolutional1dComponent" [
        RATE,
        int("<PatchDim>"),
        int("<PatchStep>"),
        int("<PatchStride>"),
        filled("<AppendedConv>", Bool, 0.0),
        matrix("<FilterParams>"),
        vector("<BiasParams>"),
        IS_GRADIENT,
    ];

    // Types that Kaldi has dropped. `upgrade.rs` replaces them.

    /// A block-diagonal matrix that turns the posteriors of mixtures into those of pdfs.
    MixtureProb "MixtureProbComponent" [
        RATE,
        Field("<L2Penalty>", Float, Optional),
        Field("<Params>", Blocks, Required),
        Field("<IsGradient>", Bool, Optional),
    ];
    AffineA "AffineComponentA" [
        RATE,
        PARAMETERS,
        boolean("<IsGradient>"),
        packed("<InputScatter>"),
        packed("<OutputScatter>"),
        packed("<InC>"),
        packed("<InCInv>"),
        packed("<OutC>"),
        packed("<OutCInv>"),
        packed("<InvFisherIn>"),
        packed("<InvFisherOut>"),
    ];
    AffineModified "AffineComponentModified" [
        RATE,
        PARAMETERS,
        float("<CutoffLength>"),
        float("<MaxChange>"),
    ];
    AffinePreconInput "AffinePreconInputComponent" [
        RATE,
        float("<AvgSamples>"),
        boolean("<IsGradient>"),
        PARAMETERS,
        vector("<InputPrecision>"),
    ];
    /// The input, followed by its higher powers.
    PowerExpand "PowerExpandComponent" [
        int("<InputDim>"),
        int("<MaxPower>"),
        float("<HigherPowerScale>"),
    ];
    /// A trained piecewise-linear function of each column.
    PiecewiseLinear "PiecewiseLinearComponent" [
        RATE,
        matrix("<Params>"),
        boolean("<IsGradient>"),
        float("<MaxChange>"),
    ];
    /// The sum of each `<N>` neighbouring columns.
    Reduce "ReduceComponent" [int("<Dim>"), int("<N>")];
    /// The square root of a soft hinge.
    SqrtSoftHinge "SqrtSoftHingeComponent" NONLINEAR;
    /// An affine layer that takes the largest of its terms in place of their sum.
    MaxAffine "MaxAffineComponent" [
        RATE,
        matrix("<LinearParams>"),
        matrix("<BiasParams>"),
        boolean("<IsGradient>"),
        float("<MaxChange>"),
    ];
    /// Adds noise in proportion to the size of the frame.
    InformationBottleneck "InformationBottleneckComponent" [
        int("<Dim>"),
        float("<NoiseProportion>"),
        vector("<Sumsq>"),
        float("<Count>"),
    ];
}
