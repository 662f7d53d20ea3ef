//! A report as one page, with no script and no other file.

use super::layers::Layer;
use super::picture::{self, HeatMap};
use super::text::HEADINGS;
use super::values::Tensor;
use super::{Report, shown};
use crate::io::number::show_digits;

/// A layer's further tensors are only counted.
const HISTOGRAMS: usize = 14;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn range(min: f32, max: f32) -> String {
    if min <= max {
        format!("{} to {}", show_digits(min, 3), show_digits(max, 3))
    } else {
        "no finite value".into()
    }
}

fn tensor(tensor: &Tensor) -> String {
    let role = tensor.name.rsplit('.').next().unwrap_or_default();
    format!(
        "<figure class={} title=\"{} {:?}\">{}<figcaption>{}<br>{}</figcaption></figure>",
        if tensor.nan_or_infinite > 0 {
            "spoilt"
        } else {
            "sound"
        },
        escaped(&shown(&tensor.name)),
        tensor.shape,
        picture::histogram(tensor),
        escaped(role),
        range(tensor.min, tensor.max)
    )
}

fn row(layer: &Layer, most_work: u64) -> String {
    let [name, kind, input, output, parameters, work] = layer.cells().map(|cell| escaped(&cell));
    let mut figures: String = layer.tensors.iter().take(HISTOGRAMS).map(tensor).collect();
    if layer.tensors.len() > HISTOGRAMS {
        figures += &format!("and {} more", layer.tensors.len() - HISTOGRAMS);
    }
    format!(
        "<tr><td title=\"{}\">{name}<td>{kind}<td>{input}<td>{output}<td>{parameters}\
         <td class=work style=--share:{:.0}%>{work}<td><div>{figures}</div>\n",
        escaped(&layer.input),
        100.0 * layer.multiply_adds_per_second as f64 / most_work as f64
    )
}

fn layers(layers: &[Layer]) -> String {
    let most_work = layers
        .iter()
        .map(|layer| layer.multiply_adds_per_second)
        .fold(1, u64::max);
    format!(
        "<h2>Layers</h2><p>Data flows down the graph. Blue arcs skip layers, and orange ones lead back up, as a \
         recurrence does.<div class=layers>{}<table><tr><th>{}<th>histograms\n{}</table></div>\n",
        picture::graph(layers),
        HEADINGS.join("<th>"),
        layers
            .iter()
            .map(|layer| row(layer, most_work))
            .collect::<String>()
    )
}

fn heat_map(map: &HeatMap) -> String {
    let ([rows, cols], range, title) = (
        map.shape,
        range(map.tally.min, map.tally.max),
        escaped(&map.title),
    );
    format!(
        "<h2>{title}</h2><p>{rows} rows, to the right, of {cols} columns, upwards; {range}.</p>{}\n",
        map.svg()
    )
}

impl Report {
    pub fn html(&self) -> String {
        let fact = |(name, value): (String, String)| {
            format!(
                "<div{}><dt>{name}<dd>{}</div>",
                if name == "command" { " class=wide" } else { "" },
                escaped(&value)
            )
        };
        let (title, facts) = (
            escaped(&self.file),
            self.facts_in_words().map(fact).collect::<String>(),
        );
        let mut page = format!(
            "<!doctype html><html lang=en><meta charset=utf-8>\n\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title><style>:root{{--row:{}px}}\n{}</style>\n<h1>{title}</h1><dl>{facts}</dl>\n",
            picture::ROW,
            include_str!("page.css")
        );
        page.extend(
            self.notes
                .iter()
                .map(|note| format!("<p class=note>{}</p>\n", escaped(note))),
        );
        page.extend((!self.layers.is_empty()).then(|| layers(&self.layers)));
        page.extend(self.heat_maps.iter().map(heat_map));
        page
    }
}
