//! Draws a small lattice from left to right, as SVG. All lengths are in pixels.
//!
//! States stand in the even columns, each as far left as its arcs allow. An arc's label takes a
//! place in the column after its state. A longer arc also takes one in each column that it passes,
//! so that no line runs through a label or a state:
//!
//! ```text
//! column   0     1      2     3     4
//!          o -- ice --- o - cream - o
//!           \                      /
//!            - scream ---------- -
//! ```

use super::html::escaped;
use crate::fst::{EPSILON, SymbolTable};
use crate::io::number::show_digits;
use crate::lattice::{Costs, Lattice};

const ROW_HEIGHT: f32 = 40.0;
const COLUMN_GAP: f32 = 30.0;
const STATE_RADIUS: f32 = 13.0;
/// Of the fixed-width fonts that `page.css` gives to words and to costs.
const WORD_CHARACTER_WIDTH: f32 = 8.0;
const COST_CHARACTER_WIDTH: f32 = 5.6;
/// How far a word's baseline is above its arc, and that of its costs below.
const WORD_RISE: f32 = 5.0;
const COSTS_DROP: f32 = 12.0;

const COST_DIGITS: usize = 4;
/// A longer word is cut short.
const MAX_WORD_CHARACTERS: usize = 40;

/// A sorted, connected lattice, and the names of its words.
pub struct LatticePicture {
    title: String,
    lattice: Lattice,
    /// A word that it lacks shows as its number.
    pub symbols: SymbolTable,
}

enum Shape {
    State {
        frame: Option<usize>,
        is_final: bool,
    },
    Label {
        word: String,
        costs: String,
    },
    /// An arc passes through the column.
    Line,
}

/// What takes one place in a column.
struct Item {
    shape: Shape,
    column: usize,
    /// The items of the column before, from which lines lead here.
    sources: Vec<usize>,
    /// How far it is below the middle of the picture.
    y: f32,
}

/// Where a column is.
#[derive(Clone, Copy, Default)]
struct Column {
    left: f32,
    width: f32,
}

impl Shape {
    fn width(&self) -> f32 {
        match self {
            Self::State { .. } => 2.0 * STATE_RADIUS,
            Self::Label { word, costs } => {
                // Many scripts are twice as wide as Latin, and those take at least three bytes.
                let cells: usize = word.chars().map(|c| c.len_utf8().div_ceil(2)).sum();
                let costs_width = costs.len() as f32 * COST_CHARACTER_WIDTH;
                costs_width.max(cells as f32 * WORD_CHARACTER_WIDTH)
            }
            Self::Line => 0.0,
        }
    }

    fn svg(&self, column: Column, y: f32) -> String {
        let Column { left, width } = column;
        let x = left + width / 2.0;
        let line = format!("<path d='M{left:.0} {y:.0}h{width:.0}'/>");
        match self {
            Self::State { frame, is_final } => {
                let class = if *is_final { "final" } else { "plain" };
                let frame = frame.map(|frame| frame.to_string()).unwrap_or_default();
                format!(
                    "<circle class={class} cx={x:.0} cy={y:.0} r='{STATE_RADIUS}'/>\
                     <text class=frame x={x:.0} y={y:.0}>{frame}</text>"
                )
            }
            Self::Label { word, costs } => format!(
                "{line}<text class=word x={x:.0} y={:.0}>{}</text>\
                 <text class=costs x={x:.0} y={:.0}>{costs}</text>",
                y - WORD_RISE,
                escaped(word),
                y + COSTS_DROP
            ),
            Self::Line => line,
        }
    }
}

impl LatticePicture {
    pub fn new(title: String, lattice: Lattice) -> Self {
        Self {
            title,
            lattice,
            symbols: SymbolTable::default(),
        }
    }

    /// A section of the page.
    pub fn html(&self) -> String {
        let title = escaped(&self.title);
        let svg = self.svg();
        format!(
            "<h2>{title}</h2><p>A state shows the frames before it, and is blue if a path may end \
             there. An arc shows its word, its graph cost and its acoustic cost.</p>\
             <div class=lattice>{svg}</div>\n"
        )
    }

    fn label(&self, word: u32, costs: Costs) -> Shape {
        let word = match self.symbols.symbol(word) {
            _ if word == EPSILON => "ε".to_owned(),
            Some(symbol) => symbol.chars().take(MAX_WORD_CHARACTERS).collect(),
            None => word.to_string(),
        };
        let costs = [costs.graph, costs.acoustic].map(|cost| show_digits(cost, COST_DIGITS));
        Shape::Label {
            word,
            costs: costs.join(", "),
        }
    }

    /// The states, by their numbers, and then the pieces of the arcs.
    fn items(&self) -> Vec<Item> {
        let lattice = &self.lattice;
        let item = |shape, column, sources| Item {
            shape,
            column,
            sources,
            y: 0.0,
        };
        let times = lattice.state_times().ok();
        let state_shape = |state: u32| Shape::State {
            frame: times.as_ref().and_then(|times| times.times[state as usize]),
            is_final: lattice.final_weight(state).is_some(),
        };
        let states = lattice
            .states()
            .map(|state| item(state_shape(state), 0, Vec::new()));
        let mut items: Vec<Item> = states.collect();
        for state in lattice.states() {
            let after = items[state as usize].column + 2;
            for arc in lattice.arcs(state) {
                let next = &mut items[arc.next as usize];
                next.column = next.column.max(after);
            }
        }
        for state in lattice.states() {
            for arc in lattice.arcs(state) {
                let mut label = Some(self.label(arc.word, arc.weight.costs));
                let mut source = state as usize;
                for column in items[source].column + 1..items[arc.next as usize].column {
                    items.push(item(
                        label.take().unwrap_or(Shape::Line),
                        column,
                        vec![source],
                    ));
                    source = items.len() - 1;
                }
                items[arc.next as usize].sources.push(source);
            }
        }
        items
    }

    fn svg(&self) -> String {
        let mut items = self.items();
        let columns = arrange(&mut items);
        let width = columns.last().map_or(0.0, |last| last.left + last.width) + COLUMN_GAP;
        let half_height =
            items.iter().map(|item| item.y.abs()).fold(0.0, f32::max) + ROW_HEIGHT / 2.0;
        let height = 2.0 * half_height;
        let mut svg = format!(
            "<svg width={width:.0} height={height:.0} viewBox='0 -{half_height:.0} {width:.0} {height:.0}' \
             role=img aria-label=lattice>"
        );
        for item in &items {
            let column = columns[item.column];
            let start = column.left - COLUMN_GAP;
            let middle = column.left - COLUMN_GAP / 2.0;
            for &source in &item.sources {
                let from = items[source].y;
                let to = item.y;
                svg += &format!(
                    "<path d='M{start:.0} {from:.0}C{middle:.0} {from:.0} {middle:.0} {to:.0} {:.0} {to:.0}'/>",
                    column.left
                );
            }
            svg += &item.shape.svg(column, item.y);
        }
        svg + "</svg>"
    }
}

/// Gives each item its height, and returns the columns. Within a column, items are in the order of
/// the mean height of their sources, which keeps most lines from crossing.
fn arrange(items: &mut [Item]) -> Vec<Column> {
    let count = items.iter().map(|item| item.column + 1).fold(0, usize::max);
    let mut columns = Vec::new();
    let mut left = COLUMN_GAP;
    for column in 0..count {
        let mut members: Vec<usize> = (0..items.len()).collect();
        members.retain(|&index| items[index].column == column);
        let mean_source_y = |index: usize| {
            let sources = &items[index].sources;
            sources.iter().map(|&source| items[source].y).sum::<f32>() / sources.len() as f32
        };
        members.sort_by(|&one, &other| mean_source_y(one).total_cmp(&mean_source_y(other)));

        let middle_row = (members.len() as f32 - 1.0) / 2.0;
        let mut width = 0.0_f32;
        for (row, &index) in members.iter().enumerate() {
            items[index].y = (row as f32 - middle_row) * ROW_HEIGHT;
            width = width.max(items[index].shape.width().ceil());
        }
        columns.push(Column { left, width });
        left += width + COLUMN_GAP;
    }
    columns
}
