//! The text of `nnet3-info` and `nnet3-am-info`.

use super::edit::is_learnt;
use super::factor::Svd;
use super::layouts::UNSET;
use super::statistics::{average, batch_moments};
use super::{Nnet, Type, components};
use crate::error::Result;
use crate::graph::Builder;
use crate::io::number::{show, show_digits};
use crate::log::verbosity;
use crate::matrix::Matrix;
use crate::model::summary::{self, listed, rms};
use crate::model::{Component, ModelFile};

impl ModelFile<Nnet> {
    pub fn acoustic_info(&self) -> Result<String> {
        let (nnet, priors) = (&self.network, self.priors());
        let [input, ivector] =
            ["input", "ivector"].map(|name| nnet.input_dim(name).map_or(-1, |dim| dim as i64));
        let mut text = format!(
            "input-dim: {input}\nivector-dim: {ivector}\nnum-pdfs: {}\nprior-dimension: {}\n",
            nnet.output_dim()?,
            priors.len()
        );
        if !priors.is_empty() {
            let (sum, min, max) = (
                show(summary::sum(priors)),
                show(summary::min(priors)),
                show(summary::max(priors)),
            );
            text += &format!("prior-sum: {sum}\nprior-min: {min}\nprior-max: {max}\n");
        }
        Ok(text + "# Nnet info follows.\n" + &nnet.info()?)
    }
}

impl Nnet {
    pub fn info(&self) -> Result<String> {
        let (index, mut text) = (self.index()?, String::new());
        if self.is_simple() {
            let (left, right) = self.context()?;
            text += &format!("left-context: {left}\nright-context: {right}\n");
        }
        let parameters: usize = self.components.iter().map(|(_, c)| parameters(c)).sum();
        text += &format!(
            "num-parameters: {parameters}\nmodulus: {}\n",
            self.modulus()
        );
        for node in &self.nodes {
            text += &(node.config_line(Some((
                index.input_dim(node)?,
                index.nodes[node.name.as_str()].1,
            ))) + "\n");
        }
        for (name, c) in &self.components {
            text += &format!("component name={name} type={}\n", describe(c)?);
        }
        Ok(text)
    }
}

fn parameters(c: &Component) -> usize {
    let own = c
        .fields
        .iter()
        .filter(|(name, _)| is_learnt(c, name))
        .filter_map(|(_, value)| value.floats());
    own.map(<[f32]>::len)
        .chain(c.nested().map(parameters))
        .sum()
}

/// With as few digits as still tell it from its neighbours.
fn succinct(value: f32) -> String {
    match value.abs() {
        10.0..10000.0 => format!("{value:.0}"),
        0.995.. => format!("{value:.1}"),
        0.01.. => format!("{value:.2}"),
        _ => show_digits(value, 1),
    }
}

fn summarize(values: &[f32]) -> String {
    if values.len() < 10 {
        return format!("[ {}]", listed(values.iter().copied(), " ", succinct));
    }
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    let groups: [&[usize]; 3] = [&[0, 1, 2, 5], &[10, 20, 50, 80, 90], &[95, 98, 99, 100]];
    let groups = groups.map(|group| {
        group
            .iter()
            .map(|percent| succinct(sorted[(sorted.len() - 1) * percent / 100]))
            .collect::<Vec<_>>()
            .join(",")
    });
    let (mean, deviation) = (
        show_digits(summary::mean(values), 3),
        show_digits(summary::deviation(values), 3),
    );
    format!(
        "[percentiles(0,1,2,5 10,20,50,80,90 95,98,99,100)=({}), mean={mean}, stddev={deviation}]",
        groups.join(" ")
    )
}

fn norms(name: &str, matrix: &Matrix) -> String {
    let of_rows = |matrix: &Matrix| {
        summarize(
            &(0..matrix.rows())
                .map(|row| (rms(matrix.row(row)) * (matrix.cols() as f64).sqrt()) as f32)
                .collect::<Vec<_>>(),
        )
    };
    let mut text = format!(
        ", {name}-row-norms={}, {name}-col-norms={}",
        of_rows(matrix),
        of_rows(&matrix.transposed())
    );
    if let Some(Ok(svd)) = (verbosity() >= 2).then(|| Svd::of(matrix)) {
        text += &format!(
            ", {name}-singular-values={}",
            summarize(&crate::real::convert(&svd.values))
        );
    }
    text
}

/// A template's style is a statistic and the name to give it, as in `{<BiasParams>:moments bias}`.
fn render(c: &Component, template: &str) -> String {
    c.render(template, |field, style| {
        let of_rms = |name| format!(", {name}-rms={}", show_digits(rms(c.floats(field)), 4));
        match style.split_once(' ').unwrap_or((style, "")) {
            ("rms", name) => of_rms(name),
            ("norms", name) => of_rms(name) + &norms(name, c.matrix(field)),
            ("moments", name) => {
                let (mean, deviation) = (
                    summary::mean(c.floats(field)),
                    summary::deviation(c.floats(field)),
                );
                format!(
                    ", {name}-{{mean,stddev}}={},{}",
                    show_digits(mean, 4),
                    show_digits(deviation, 4)
                )
            }
            ("range", name) => format!(
                ", {name}-min={}, {name}-max={}",
                show(summary::min(c.floats(field))),
                show(summary::max(c.floats(field)))
            ),
            ("length", _) => c.floats(field).len().to_string(),
            ("rows", _) => c.matrix(field).rows().to_string(),
            ("average", _) => summarize(&average(c.double_vector(field), c.number("<Count>"))),
            ("over", total) => show(if c.number(total) > 0.0 {
                c.number(field) / c.number(total)
            } else {
                0.0
            }),
            // With the name of its key, and only if it is not this number.
            ("unless", default) => {
                let (default, key) = default.split_once(' ').unwrap_or_default();
                if default.parse() == Ok(c.number(field)) {
                    String::new()
                } else {
                    format!(", {key}={}", show(c.number(field)))
                }
            }
            _ => show_digits(c.number(field), 3),
        }
    })
}

fn describe(c: &Component) -> Result<String> {
    let (input, output) = components::dims(c, &mut Builder::default())?;
    let (text, dims) = (
        |template: &str| render(c, template),
        format!(", input-dim={input}, output-dim={output}"),
    );
    let when = |holds: bool, template: &str| if holds { text(template) } else { String::new() };
    let block_dim = || {
        when(
            c.int("<BlockDim>") as usize != input,
            ", block-dim={<BlockDim>}",
        )
    };
    let own = match Type::of(c) {
        Type::Sigmoid | Type::Tanh | Type::Softmax | Type::LogSoftmax | Type::RectifiedLinear => {
            text(", dim={<Dim>}") + &block_dim() + &nonlinear(c, input)
        }
        Type::Composite => {
            let inner = c.nested().zip(1..).map(|(inner, number)| {
                Ok(format!(
                    "sub-component{number} = {{ {} }}",
                    describe(inner)?
                ))
            });
            format!(" {}", inner.collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ if c.has("<LearningRate>") => {
            let settings = "{<L2Regularize>:unless 0 l2-regularize}{<LearningRateFactor>:unless 1 learning-rate-factor}{<MaxChange>:unless 0 max-change}";
            dims.clone()
                + &text(", learning-rate={<LearningRate>}")
                + &when(c.flag("<IsGradient>"), ", is-gradient=true")
                + &text(settings)
                + &updatable(c, &dims)
        }
        Type::Normalize => {
            dims + &text(", target-rms={<TargetRms>}, add-log-stddev={<AddLogStddev>:word}")
                + &block_dim()
        }
        Type::BatchNorm => {
            let (means, variances) = batch_moments(c);
            let deviations: Vec<f32> = variances
                .iter()
                .map(|variance| variance.max(0.0).sqrt())
                .collect();
            let data = format!(
                ", data-mean={}, data-stddev={}",
                summarize(&means),
                summarize(&deviations)
            );
            text(
                ", dim={<Dim>}, block-dim={<BlockDim>}, epsilon={<Epsilon>}, target-rms={<TargetRms>}, count={<Count>}, test-mode={<TestMode>:word}",
            ) + if c.number("<Count>") > 0.0 { &data } else { "" }
        }
        Type::NoOp => text(", dim={<Dim>}{<BackpropScale>:unless 1 backprop-scale}"),
        Type::Dropout => text(
            ", dim={<Dim>}, dropout-proportion={<DropoutProportion>}, dropout-per-frame={<DropoutPerFrame>:word}",
        ),
        Type::DropoutMask => {
            text(", output-dim={<OutputDim>}, dropout-proportion={<DropoutProportion>}")
                + &when(c.flag("<Continuous>"), ", continuous=true")
        }
        Type::GeneralDropout => {
            let masking = ", specaugment-max-proportion={<SpecAugmentMaxProportion>}, specaugment-max-regions={<SpecAugmentMaxRegions>}";
            text(", dim={<Dim>}, block-dim={<BlockDim>}, dropout-proportion={<DropoutProportion>}")
                + &when(c.flag("<Continuous>"), ", continuous=true")
                + &when(c.number("<SpecAugmentMaxProportion>") != 0.0, masking)
                + &text("{<TimePeriod>:unless 0 time-period}")
        }
        Type::SpecAugmentTimeMask => text(
            ", dim={<Dim>}, zeroed-proportion={<ZeroedProportion>}, time-mask-max-frames={<TimeMaskMaxFrames>}",
        ),
        Type::ClipGradient => {
            let repair = ", self-repair-clipped-proportion-threshold={<SelfRepairClippedProportionThreshold>}, \
                          self-repair-target={<SelfRepairTarget>}, self-repair-scale={<SelfRepairScale>}";
            text(
                ", dim={<Dim>}, norm-based-clipping={<NormBasedClipping>:word}, clipping-threshold={<ClippingThreshold>}",
            ) + &text(", clipped-proportion={<NumElementsClipped>:over <NumElementsProcessed>}")
                + &when(c.number("<SelfRepairScale>") != 0.0, repair)
        }
        Type::BackpropTruncation => {
            let settings = ", dim={<Dim>}, scale={<Scale>}, count={<NumElementsProcessed>:short}, recurrence-interval={<RecurrenceInterval>}, \
                            clipping-threshold={<ClippingThreshold>}, clipped-proportion={<NumElementsClipped>:over <NumElementsProcessed>}, \
                            zeroing-threshold={<ZeroingThreshold>}, zeroing-interval={<ZeroingInterval>}, \
                            zeroed-proportion={<NumElementsZeroed>:over <NumZeroingBoundaries>}";
            format!(
                "{}, count-zeroing-boundaries={}",
                text(settings),
                c.number("<NumZeroingBoundaries>") as i32
            )
        }
        Type::FixedAffine => {
            dims + &text("{<LinearParams>:rms linear-params}{<BiasParams>:moments bias}")
        }
        Type::FixedScale => dims + &text("{<Scales>:moments scales}"),
        Type::FixedBias => dims + &text("{<Bias>:moments bias}"),
        Type::SumBlock => dims + &text(", scale={<Scale>}"),
        Type::Permute => {
            let first = listed(c.ints("<ColumnMap>").iter().take(5), " ", i32::to_string);
            format!(
                ", dim={input} , column-map=[ {first}{}]",
                if input > 5 { "... " } else { "" }
            )
        }
        Type::Maxpooling => text(
            ", input-x-dim={<InputXDim>}, input-y-dim={<InputYDim>}, input-z-dim={<InputZDim>}, pool-x-size={<PoolXSize>}, \
             pool-y-size={<PoolYSize>}, pool-z-size={<PoolZSize>}, pool-x-step={<PoolXStep>}, pool-y-step={<PoolYStep>}, pool-z-step={<PoolZStep>}",
        ),
        Type::RestrictedAttention => dims + &attention(c),
        _ => dims,
    };
    Ok(c.name().to_owned() + &own)
}

fn nonlinear(c: &Component, dim: usize) -> String {
    let mut template = format!(
        "{{<SelfRepairLowerThreshold>:unless {UNSET} self-repair-lower-threshold}}{{<SelfRepairUpperThreshold>:unless {UNSET} \
         self-repair-upper-threshold}}{{<SelfRepairScale>:unless 0 self-repair-scale}}"
    );
    let has = |field, count| c.number(count) > 0.0 && c.double_vector(field).len() == dim;
    if has("<ValueAvg>", "<Count>") {
        template += ", count={<Count>:short}, self-repaired-proportion={<NumDimsSelfRepaired>:over <NumDimsProcessed>}, value-avg={<ValueAvg>:average}";
        template += if has("<DerivAvg>", "<Count>") {
            ", deriv-avg={<DerivAvg>:average}"
        } else {
            ""
        };
    }
    if has("<OderivRms>", "<OderivCount>") {
        let roots: Vec<f32> = c
            .double_vector("<OderivRms>")
            .iter()
            .map(|sum| (sum / c.number("<OderivCount>")).max(0.0).sqrt() as f32)
            .collect();
        template += &format!(
            ", oderiv-rms={}, oderiv-count={{<OderivCount>}}",
            summarize(&roots)
        );
    }
    render(c, &template)
}

fn updatable(c: &Component, dims: &str) -> String {
    const ORTHONORMAL: &str = "{<OrthonormalConstraint>:unless 0 orthonormal-constraint}";
    const NORMS: &str = "{<LinearParams>:norms linear-params}";
    const BIAS: &str = "{<BiasParams>:moments bias}";
    const HISTORY: &str = ", num-samples-history={<NumSamplesHistory>}, update-period={<UpdatePeriod>}, alpha={<Alpha>}";
    const RANKS: &str = ", rank-in={<RankInOut>}, rank-out={rank-out}";
    const NATURAL: &str = ", use-natural-gradient={<UseNaturalGradient>:word}";
    const SCALES: &str = "{<Params>:range scales}{<Params>:moments scales}";
    let pieces: &[&str] = match Type::of(c) {
        Type::Affine => &[ORTHONORMAL, NORMS, BIAS],
        Type::NaturalGradientAffine => &[
            ORTHONORMAL,
            NORMS,
            BIAS,
            ", rank-in={<RankIn>}, rank-out={<RankOut>}",
            HISTORY,
        ],
        Type::Linear => &[
            "{<Params>:norms params}",
            ORTHONORMAL,
            NATURAL,
            RANKS,
            HISTORY,
        ],
        Type::Tdnn => {
            let offsets = format!(
                ", time-offsets={}",
                listed(c.ints("<TimeOffsets>"), ",", i32::to_string).trim_end_matches(',')
            );
            let bias = if c.vector("<BiasParams>").is_empty() {
                ", has-bias=false"
            } else {
                BIAS
            };
            let natural = RANKS.to_owned()
                + ", num-samples-history={<NumSamplesHistory>}, update-period=4, alpha-in={<AlphaInOut>}, alpha-out={alpha-out}";
            return render(
                c,
                &[
                    ORTHONORMAL,
                    &offsets,
                    NORMS,
                    bias,
                    if c.flag("<UseNaturalGradient>") {
                        &natural
                    } else {
                        NATURAL
                    },
                ]
                .concat(),
            );
        }
        Type::BlockAffine => &[
            ", num-blocks={<NumBlocks>}{<LinearParams>:rms linear-params}",
            BIAS,
        ],
        Type::RepeatedAffine | Type::NaturalGradientRepeatedAffine => &[
            ", num-repeats={<NumRepeats>}{<LinearParams>:rms linear-params}",
            BIAS,
        ],
        Type::PerElementScale => &[SCALES],
        Type::NaturalGradientPerElementScale => &[
            SCALES,
            ", rank={<Rank>}, update-period={<UpdatePeriod>}, num-samples-history={<NumSamplesHistory>}, alpha={<Alpha>}",
        ],
        Type::PerElementOffset => &[
            "{<Offsets>:range offsets}, block-dim={<Offsets>:length}",
            NATURAL,
            "{<Offsets>:moments offsets}",
        ],
        Type::ScaleAndOffset => {
            let block = if c.int("<Dim>") as usize == c.vector("<Scales>").len() {
                ""
            } else {
                ", block-size={<Scales>:length}"
            };
            &[
                ", rank={<Rank>}",
                block,
                "{<Scales>:moments scales}{<Offsets>:moments offsets}",
            ]
        }
        Type::ConstantFunction | Type::Constant => {
            let dims = if c.has("<InputDim>") {
                dims
            } else {
                ", output-dim={<Output>:length}"
            };
            &[
                ", ",
                c.name(),
                dims,
                ", is-updatable={<IsUpdatable>:word}",
                NATURAL,
                "{<Output>:moments output}",
            ]
        }
        Type::Convolution => &[
            ", input-x-dim={<InputXDim>}, input-y-dim={<InputYDim>}, input-z-dim={<InputZDim>}, filt-x-dim={<FiltXDim>}, filt-y-dim={<FiltYDim>}, \
             filt-x-step={<FiltXStep>}, filt-y-step={<FiltYStep>}, input-vectorization={<InputVectorization>}, num-filters={<FilterParams>:rows}",
            "{<FilterParams>:rms filter-params}{<BiasParams>:moments bias-params}",
        ],
        Type::TimeHeightConvolution => return time_height_convolution(c, dims),
        Type::LstmNonlinearity => return lstm(c),
        _ => return gru(c),
    };
    render(c, &pieces.concat())
}

fn time_height_convolution(c: &Component, dims: &str) -> String {
    let offsets = listed(c.ints("<Offsets>").chunks(2), " ", |pair| {
        format!("{},{}", pair[0], pair[1])
    });
    let required = listed(c.ints("<RequiredTimeOffsets>"), ",", i32::to_string);
    let shape = " num-filters-in={<NumFiltersIn>}, num-filters-out={<NumFiltersOut>}, height-in={<HeightIn>}, height-out={<HeightOut>}, \
                 height-subsample-out={<HeightSubsampleOut>}";
    let natural = ", num-minibatches-history={<NumMinibatchesHistory>}, rank-in={<RankInOut>}, rank-out={rank-out}, alpha={<AlphaInOut>}";
    render(c, shape)
        + &format!(
            ", {{time,height}}-offsets=[{}], required-time-offsets=[{}]{dims}",
            offsets.trim_end(),
            required.trim_end_matches(',')
        )
        + &render(
            c,
            "{<LinearParams>:rms filter-params}{<BiasParams>:moments bias-params}",
        )
        + &format!(", num-params={}", parameters(c))
        + &render(
            c,
            ", max-memory-mb={<MaxMemoryMb>}, use-natural-gradient={<UseNaturalGradient>}",
        )
        + &render(
            c,
            if c.flag("<UseNaturalGradient>") {
                natural
            } else {
                ""
            },
        )
}

fn lstm(c: &Component) -> String {
    let (peepholes, repair, count) = (
        c.matrix("<Params>"),
        c.vector("<SelfRepairConfig>"),
        c.number("<Count>"),
    );
    let mut text = format!(
        ", cell-dim={}, use-dropout={}",
        peepholes.cols(),
        c.flag("<UseDropout>")
    );
    for (row, name) in ["w_ic", "w_fc", "w_oc"].into_iter().enumerate() {
        text += &format!(", {name}-rms={}", show_digits(rms(peepholes.row(row)), 4));
    }
    text += &render(
        c,
        if count > 0.0 {
            ", count={<Count>:short}"
        } else {
            ""
        },
    );
    for (row, name) in [
        "i_t_sigmoid",
        "f_t_sigmoid",
        "c_t_tanh",
        "o_t_sigmoid",
        "m_t_tanh",
    ]
    .into_iter()
    .enumerate()
    {
        text += &format!(
            ", {name}={{ self-repair-lower-threshold={}, self-repair-scale={}",
            show(repair[row]),
            show(repair[row + 5])
        );
        if count != 0.0 {
            let [values, derivatives] = ["<ValueAvg>", "<DerivAvg>"]
                .map(|name| summarize(&average(c.double_matrix(name).row(row), count)));
            let repaired =
                show(c.double_vector("<SelfRepairProb>")[row] / (count * peepholes.cols() as f64));
            text += &format!(
                ", self-repaired-proportion={repaired}, value-avg={values}, deriv-avg={derivatives}"
            );
        }
        text += " }";
    }
    text
}

fn gru(c: &Component) -> String {
    let (dims, ranks) = match c.has("<RecurrentDim>") {
        true => (
            ", cell-dim={<CellDim>}, recurrent-dim={<RecurrentDim>}",
            ", rank-in={<RankInOut>}, rank-out={rank-out}",
        ),
        false => (", cell-dim={<CellDim>}", ", rank={<Rank>}"),
    };
    let repaired =
        show(c.number("<SelfRepairTotal>") / (c.number("<Count>") * c.number("<CellDim>")));
    let seen = format!(
        ", count={{<Count>:short}}, self-repaired-proportion={repaired}, value-avg={{<ValueAvg>:average}}, deriv-avg={{<DerivAvg>:average}}"
    );
    let repair = "{<w_h>:rms w_h}, self-repair-threshold={<SelfRepairThreshold>}, self-repair-scale={<SelfRepairScale>}";
    render(
        c,
        &[
            dims,
            repair,
            if c.number("<Count>") > 0.0 { &seen } else { "" },
            ", alpha={<Alpha>}",
            ranks,
            ", update-period={<UpdatePeriod>}",
        ]
        .concat(),
    )
}

fn attention(c: &Component) -> String {
    let (frames, count) = (
        c.int("<NumLeftInputs>") + 1 + c.int("<NumRightInputs>"),
        c.number("<StatsCount>"),
    );
    let mut text = render(
        c,
        ", num-heads={<NumHeads>}, time-stride={<TimeStride>}, key-dim={<KeyDim>}, value-dim={<ValueDim>}",
    );
    text += &render(
        c,
        &format!(
            ", num-left-inputs={{<NumLeftInputs>}}, num-right-inputs={{<NumRightInputs>}}, context-dim={frames}"
        ),
    );
    text += &render(
        c,
        ", num-left-inputs-required={<NumLeftInputsRequired>}, num-right-inputs-required={<NumRightInputsRequired>}",
    );
    text += &render(
        c,
        ", output-context={<OutputContext>:word}, key-scale={<KeyScale>}",
    );
    if count != 0.0 {
        let (averages, posteriors) = (
            |sums: &[f64]| listed(sums, ",", |sum| show(sum / count)),
            c.double_matrix("<PosteriorStats>"),
        );
        text += &format!(", entropy={}", averages(c.double_vector("<EntropyStats>")));
        text += &listed(0..posteriors.rows().min(5), "", |head| {
            format!(
                " posterior-stats[{head}]={}",
                averages(posteriors.row(head))
            )
        });
        text += &format!(" stats-count={}", show(count));
    }
    text
}
