//! Builds the line that describes one component, and formats the numbers in it as Kaldi does.

use crate::io::number::{show, show_digits};
use crate::matrix::Matrix;
use crate::model::Component;
use crate::model::nnet3::Dims;
use crate::model::nnet3::statistics::average;
use crate::model::nnet3::svd::Svd;
use crate::model::summary::{self, listed, rms};
use crate::real::convert;

/// The verbosity from which a matrix's singular values are shown. They take long to compute.
const SINGULAR_VALUES_VERBOSITY: i32 = 2;

/// The significant digits of a statistic of parameters.
const PARAMETER_DIGITS: usize = 4;
/// The significant digits of a count of frames, and of the mean and deviation in a summary.
const SHORT_DIGITS: usize = 3;

/// A vector of this many values or more is summarised by percentiles, and a shorter one is shown in full.
const LEAST_SUMMARIZED: usize = 10;
/// The percentiles of a summary. Spaces set the three groups apart.
const PERCENTILES: [&[usize]; 3] = [&[0, 1, 2, 5], &[10, 20, 50, 80, 90], &[95, 98, 99, 100]];

/// The text so far. It begins with the component's type, and each `add` method appends `, key=value` items.
pub struct Line<'a> {
    pub component: &'a Component,
    pub dims: Dims,
    verbosity: i32,
    pub text: String,
}

impl<'a> Line<'a> {
    pub fn new(component: &'a Component, dims: Dims, verbosity: i32) -> Self {
        Self {
            component,
            dims,
            verbosity,
            text: component.name().to_owned(),
        }
    }

    /// Appends a template, filled in by `Component::render`. These styles are known besides its own:
    ///
    /// ```text
    /// {<Count>:short}             a number, to three digits
    /// {<Scales>:length}           the length of a vector
    /// {<FilterParams>:rows}       the rows of a matrix
    /// {<ValueAvg>:average}        a summary of sums, each divided by <Count>
    /// ```
    pub fn add(&mut self, template: &str) {
        let component = self.component;
        self.text += &component.render(template, |field, style| match style {
            "short" => show_digits(component.number(field), SHORT_DIGITS),
            "length" => component.floats(field).len().to_string(),
            "rows" => component.matrix(field).rows().to_string(),
            "average" => summarize(&average(
                component.double_vector(field),
                component.number("<Count>"),
            )),
            _ => unreachable!("a template has the unknown style {style}"),
        });
    }

    pub fn add_value(&mut self, key: &str, value: impl std::fmt::Display) {
        self.text += &format!(", {key}={value}");
    }

    pub fn add_dims(&mut self) {
        self.add_value("input-dim", self.dims.input);
        self.add_value("output-dim", self.dims.output);
    }

    /// Adds `key=` with the number in `field`, unless that equals `default`.
    pub fn add_unless(&mut self, key: &str, field: &str, default: f64) {
        let value = self.component.number(field);
        if value != default {
            self.add_value(key, show(value));
        }
    }

    /// Adds `key=` with the field `part` divided by the field `total`, or with 0 if the total is 0.
    pub fn add_proportion(&mut self, key: &str, part: &str, total: &str) {
        let total = self.component.number(total);
        let proportion = if total > 0.0 {
            self.component.number(part) / total
        } else {
            0.0
        };
        self.add_value(key, show(proportion));
    }

    /// `NAME-rms=` of a field that is a vector or a matrix.
    pub fn add_rms(&mut self, name: &str, field: &str) {
        self.add_rms_of(name, self.component.floats(field));
    }

    pub fn add_rms_of(&mut self, name: &str, values: &[f32]) {
        self.add_value(
            &format!("{name}-rms"),
            show_digits(rms(values), PARAMETER_DIGITS),
        );
    }

    /// `NAME-{mean,stddev}=` of a field that is a vector.
    pub fn add_moments(&mut self, name: &str, field: &str) {
        let values = self.component.floats(field);
        let mean = show_digits(summary::mean(values), PARAMETER_DIGITS);
        let deviation = show_digits(summary::deviation(values), PARAMETER_DIGITS);
        self.text += &format!(", {name}-{{mean,stddev}}={mean},{deviation}");
    }

    /// `NAME-min=` and `NAME-max=` of a field that is a vector.
    pub fn add_range(&mut self, name: &str, field: &str) {
        let values = self.component.floats(field);
        self.add_value(&format!("{name}-min"), show(summary::min(values)));
        self.add_value(&format!("{name}-max"), show(summary::max(values)));
    }

    /// The rms of a field that is a matrix, and summaries of the norms of its rows and of its columns.
    pub fn add_norms(&mut self, name: &str, field: &str) {
        let matrix = self.component.matrix(field);
        self.add_rms(name, field);
        self.add_value(&format!("{name}-row-norms"), summarize(&row_norms(matrix)));
        self.add_value(
            &format!("{name}-col-norms"),
            summarize(&row_norms(&matrix.transposed())),
        );
        if self.verbosity >= SINGULAR_VALUES_VERBOSITY
            && let Ok(svd) = Svd::of(matrix)
        {
            self.add_value(
                &format!("{name}-singular-values"),
                summarize(&convert(&svd.values)),
            );
        }
    }
}

fn row_norms(matrix: &Matrix) -> Vec<f32> {
    let root_of_length = (matrix.cols() as f64).sqrt();
    (0..matrix.rows())
        .map(|row| (rms(matrix.row(row)) * root_of_length) as f32)
        .collect()
}

/// A short vector in full, and a long one as its percentiles, mean and deviation.
pub fn summarize(values: &[f32]) -> String {
    if values.len() < LEAST_SUMMARIZED {
        return format!("[ {}]", listed(values.iter().copied(), " ", succinct));
    }
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    let last = sorted.len() - 1;
    let percents = for_each_percentile(|percent| percent.to_string());
    let percentiles = for_each_percentile(|percent| succinct(sorted[last * percent / 100]));
    let mean = show_digits(summary::mean(values), SHORT_DIGITS);
    let deviation = show_digits(summary::deviation(values), SHORT_DIGITS);
    format!("[percentiles({percents})=({percentiles}), mean={mean}, stddev={deviation}]")
}

/// What `show` makes of each of [`PERCENTILES`], with commas within a group and spaces between groups.
fn for_each_percentile(show: impl Fn(usize) -> String) -> String {
    let groups = PERCENTILES.map(|group| {
        let texts: Vec<String> = group.iter().copied().map(&show).collect();
        texts.join(",")
    });
    groups.join(" ")
}

/// A number with about two significant digits, as in `123`, `4.5`, `0.67` and `0.008`.
fn succinct(value: f32) -> String {
    match value.abs() {
        10.0..10000.0 => format!("{value:.0}"),
        0.995.. => format!("{value:.1}"),
        0.01.. => format!("{value:.2}"),
        _ => show_digits(value, 1),
    }
}

/// The items with commas between them, and no spaces.
pub fn joined(items: &[i32]) -> String {
    let texts: Vec<String> = items.iter().map(i32::to_string).collect();
    texts.join(",")
}
