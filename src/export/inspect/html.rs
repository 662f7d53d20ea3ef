//! Shows a report as one HTML page, which has no script and needs no other file.
//!
//! All text that comes from the inspected file goes through [`escaped`]. The classes are styled by
//! `page.css`. Closing tags and quotes that HTML makes optional are left out.

use super::heat_map::HeatMap;
use super::layers::Layer;
use super::picture::{self, ROW_HEIGHT};
use super::text::HEADINGS;
use super::values::TensorSummary;
use super::{Fact, Report, printable};
use crate::io::number::show_digits;

/// A layer's row shows at most this many histograms, and only counts its other tensors.
const MAX_HISTOGRAMS: usize = 14;

/// The significant digits of the ends of a range.
const RANGE_DIGITS: usize = 3;

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn range_in_words(min: f32, max: f32) -> String {
    if min > max {
        return "no finite value".into();
    }
    let min = show_digits(min, RANGE_DIGITS);
    let max = show_digits(max, RANGE_DIGITS);
    format!("{min} to {max}")
}

fn fact_item(fact: &Fact) -> String {
    // The command is long, so it gets a line to itself.
    let class = if fact.name == "command" {
        " class=wide"
    } else {
        ""
    };
    let label = fact.label();
    let value = escaped(&fact.value_in_words());
    format!("<div{class}><dt>{label}<dd>{value}</div>")
}

/// A tensor's histogram, beside its role and range. The tooltip has its full name and shape.
fn tensor_figure(tensor: &TensorSummary) -> String {
    let class = if tensor.nan_or_infinite > 0 {
        "spoilt"
    } else {
        "sound"
    };
    let tooltip = format!("{} {:?}", escaped(&printable(&tensor.name)), tensor.shape);
    let histogram = picture::histogram(&tensor.histogram);
    let role = escaped(tensor.name.rsplit('.').next().unwrap_or_default());
    let range = range_in_words(tensor.min, tensor.max);
    format!(
        "<figure class={class} title=\"{tooltip}\">{histogram}\
         <figcaption>{role}<br>{range}</figcaption></figure>"
    )
}

/// One row of the table. Behind the layer's cost is a bar, which is full at `highest_cost`.
fn layer_row(layer: &Layer, highest_cost: u64) -> String {
    let [name, kind, input_dim, output_dim, parameters, cost] =
        layer.cells().map(|cell| escaped(&cell));
    let descriptor = escaped(&layer.input);
    let percent = 100.0 * layer.multiply_adds_per_second as f64 / highest_cost as f64;

    let shown_tensors = layer.tensors.iter().take(MAX_HISTOGRAMS);
    let mut figures: String = shown_tensors.map(tensor_figure).collect();
    if layer.tensors.len() > MAX_HISTOGRAMS {
        figures += &format!("and {} more", layer.tensors.len() - MAX_HISTOGRAMS);
    }
    format!(
        "<tr><td title=\"{descriptor}\">{name}<td>{kind}<td>{input_dim}<td>{output_dim}\
         <td>{parameters}<td class=work style=--share:{percent:.0}%>{cost}\
         <td><div>{figures}</div>\n"
    )
}

/// The drawing of the graph, and beside it the table of layers.
fn layers_section(layers: &[Layer]) -> String {
    let highest_cost = layers
        .iter()
        .map(|layer| layer.multiply_adds_per_second)
        .fold(1, u64::max);
    let graph = picture::graph(layers);
    let headings = HEADINGS.join("<th>");
    let rows: String = layers
        .iter()
        .map(|layer| layer_row(layer, highest_cost))
        .collect();
    format!(
        "<h2>Layers</h2><p>Data flows down the graph. Blue arcs skip layers, and orange ones lead \
         back up, as a recurrence does.<div class=layers>{graph}\
         <table><tr><th>{headings}<th>histograms\n{rows}</table></div>\n"
    )
}

fn heat_map_section(map: &HeatMap) -> String {
    let HeatMap { rows, cols, .. } = map;
    let title = escaped(&map.title);
    let range = range_in_words(map.statistics.min, map.statistics.max);
    let picture = map.svg();
    format!(
        "<h2>{title}</h2><p>{rows} rows, to the right, of {cols} columns, upwards; {range}.</p>\
         {picture}\n"
    )
}

impl Report {
    /// The whole page. Its security policy forbids scripts and the loading of any other file.
    pub fn html(&self) -> String {
        let title = escaped(&self.file);
        let style = include_str!("page.css");
        let facts: String = self.facts.iter().map(fact_item).collect();
        let mut page = format!(
            "<!doctype html><html lang=en><meta charset=utf-8>\n\
             <meta http-equiv=Content-Security-Policy \
             content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title><style>:root{{--row:{ROW_HEIGHT}px}}\n{style}</style>\n\
             <h1>{title}</h1><dl>{facts}</dl>\n"
        );
        for note in &self.notes {
            page += &format!("<p class=note>{}</p>\n", escaped(note));
        }
        if !self.layers.is_empty() {
            page += &layers_section(&self.layers);
        }
        for map in &self.heat_maps {
            page += &heat_map_section(map);
        }
        for picture in &self.lattice_pictures {
            page += &picture.html();
        }
        page
    }
}
