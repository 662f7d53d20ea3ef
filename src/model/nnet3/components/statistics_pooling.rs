//! The two components that give the mean and standard deviation of a stretch of frames, as x-vector networks use them.
//!
//! Extraction sums short runs of frames. Pooling sums those sums over a long window, and divides by the count.
//!
//! ```text
//! extraction gives    count | sums | sums of squares, if it includes the variance
//! pooling gives       copies of log(count) | means | standard deviations, if it outputs them
//! ```

use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr, Time, Window};
use crate::model::Component;
use crate::ops::{Moments, Unary};

/// Cuts time into runs of `<OutputPeriod>` frames. Each time gets the sums over every `<InputPeriod>`th frame of its run.
pub fn extract(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let input_period = component.frames("<InputPeriod>", 1)?;
    let output_period = component.frames("<OutputPeriod>", 1)?;
    let window = Window {
        first: 0,
        last: output_period - 1,
        step: input_period,
        period: 1,
        moments: Moments {
            count: true,
            // The token is misspelt in Kaldi's files.
            squares: component.flag("<IncludeVarinance>"),
        },
    };
    Ok(graph.window(input, window)?.at(Time::Floor(output_period)))
}

/// Adds up the counts and sums of [`extract`] over a window, and turns them into means and, if
/// asked, standard deviations.
pub fn pool(component: &Component, graph: &mut Builder, input: Expr) -> Result<Expr> {
    let sums_dim = input.dim() - 1;
    let totals = graph.window(input, pooling_window(component)?)?;
    let [count, sums] = totals.split([1, sums_dim])?;

    let mut parts = Vec::new();
    let log_count_copies = component.size_or_zero("<NumLogCountFeatures>")?;
    if log_count_copies > 0 {
        let log_count = graph.map(count.clone(), &[Unary::Log])?;
        parts.push(graph.stretch(log_count, log_count_copies)?);
    }

    let reciprocal = graph.map(count, &[Unary::AbsPow(-1.0)])?;
    let reciprocals = graph.stretch(reciprocal, sums_dim)?;
    let averages = graph.mul(reciprocals, sums)?;
    if component.flag("<OutputStddevs>") {
        let [mean, mean_square] = averages.split([sums_dim / 2; 2])?;
        let minus_squared_mean = graph.mul(mean.clone().scaled(-1.0), mean.clone())?;
        let variance = graph.add(minus_squared_mean, mean_square)?;
        let floor = Unary::floor(component.float("<VarianceFloor>"));
        let deviation = graph.map(variance, &[floor, Unary::AbsPow(0.5)])?;
        parts.extend([mean, deviation]);
    } else {
        parts.push(averages);
    }
    graph.append(parts)
}

fn pooling_window(component: &Component) -> Result<Window> {
    let period = component.frames("<InputPeriod>", 1)?;
    // A window that is too wide just takes the whole chunk, so it is narrowed and not refused.
    let widest = Window::UTTERANCE.last / period * period;
    let left = component.int("<LeftContext>").min(widest);
    let right = component.int("<RightContext>").min(widest);
    ensure!(left >= 0 && right >= 0, "its contexts cannot be negative");
    Ok(Window {
        first: -left,
        last: right,
        step: period,
        period,
        moments: Moments::default(),
    })
}
