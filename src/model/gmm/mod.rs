//! Acoustic models made of one Gaussian mixture for each pdf.
//!
//! A pdf is an output distribution that many HMM states share. Each is one column of the scores.

mod diagonal;

use std::ops::Range;
use std::sync::Arc;

pub use diagonal::{AffineLayer, DiagGmm};

use super::hmm::TransitionModel;
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Builder, ColumnGroup, Expr};
use crate::io::{Decode, Encode, FileKind, Reader, Writer};
use crate::ops::{Reduction, Unary};

/// The mixture of each pdf. There is at least one, and all have the same dimension.
#[derive(Clone)]
pub struct Mixtures(Vec<DiagGmm>);

/// A whole GMM acoustic model, as in a recipe's `final.mdl`.
#[derive(Clone)]
pub struct GmmModel {
    pub transitions: TransitionModel,
    pub mixtures: Mixtures,
}

impl Mixtures {
    /// The dimension of a frame.
    pub fn dim(&self) -> usize {
        self.0[0].dim()
    }

    /// The number of pdfs.
    pub fn pdfs(&self) -> usize {
        self.0.len()
    }

    /// The mixture of a pdf that came from a file.
    pub fn get(&self, pdf: u32) -> Result<&DiagGmm> {
        self.0
            .get(pdf as usize)
            .ok_or_else(|| no_such_pdf(pdf, self.pdfs()))
    }

    pub fn get_mut(&mut self, pdf: u32) -> Result<&mut DiagGmm> {
        let pdfs = self.pdfs();
        self.0
            .get_mut(pdf as usize)
            .ok_or_else(|| no_such_pdf(pdf, pdfs))
    }

    /// The number of Gaussians in all mixtures together.
    pub fn gaussians(&self) -> usize {
        self.0.iter().map(DiagGmm::gaussians).sum()
    }

    /// A layer with an output for each Gaussian of each pdf. See [`DiagGmm::as_affine`].
    pub fn as_affine(&self) -> Result<AffineLayer> {
        DiagGmm::as_affine(&self.0)
    }

    /// For each pdf, its Gaussians among that layer's outputs.
    pub fn gaussian_ranges(&self) -> Vec<Range<usize>> {
        let mut ranges = Vec::with_capacity(self.pdfs());
        let mut first = 0;
        for mixture in &self.0 {
            ranges.push(first..first + mixture.gaussians());
            first += mixture.gaussians();
        }
        ranges
    }

    /// Adds to `graph` the nodes that give the log-likelihood of each pdf.
    ///
    /// One affine layer scores all Gaussians, and a log-sum-exp then joins those of each pdf.
    pub fn lower(&self, graph: &mut Builder, features: Expr) -> Result<Expr> {
        let layer = self.as_affine()?;
        graph.set_name("gaussians");
        let squares = graph.map(features.clone(), &[Unary::AbsPow(2.0)])?;
        let with_squares = graph.append(vec![features, squares])?;
        let by_gaussian = graph.affine(with_squares, Arc::new(layer.weights), layer.bias)?;

        graph.set_name("mixtures");
        let ranges = self.gaussian_ranges();
        graph.reduce(by_gaussian, Reduction::LogSum, self.pdfs(), |pdf| {
            ColumnGroup::neighbours(ranges[pdf].start, ranges[pdf].len())
        })
    }
}

#[cold]
fn no_such_pdf(pdf: u32, pdfs: usize) -> Error {
    error!("there is no pdf {pdf}: the model has {pdfs} mixtures")
}

impl Decode for Mixtures {
    fn decode(reader: &mut Reader) -> Result<Self> {
        expect_start(reader)?;
        let dim = reader.count()?;
        reader.expect("<NUMPDFS>")?;
        let pdfs = reader.count()?;
        ensure!(pdfs > 0, "a GMM needs at least one pdf");
        let mut mixtures = Vec::new();
        for pdf in 0..pdfs {
            let mixture = DiagGmm::decode(reader)
                .map_err(|error| error.in_component(format_args!("pdf {pdf}")))?;
            ensure!(
                mixture.dim() == dim,
                "pdf {pdf} has dimension {}, but the model has {dim}",
                mixture.dim()
            );
            mixtures.push(mixture);
        }
        Ok(Self(mixtures))
    }
}

/// Consumes the token that begins the mixtures. If a network stands there, the error says so.
fn expect_start(reader: &mut Reader) -> Result<()> {
    if reader.eat("<DIMENSION>")? {
        return Ok(());
    }
    let found = reader.kind_ahead()?;
    let error = reader.expected("the <DIMENSION> of a GMM");
    let hint = match found {
        Some(FileKind::Nnet2) => "this is an nnet2 model, which nnet-am-info reads",
        Some(FileKind::Nnet3) => "this is an nnet3 model, which nnet3-am-info reads",
        _ => return Err(error),
    };
    Err(error.with_hint(hint))
}

impl Encode for Mixtures {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<DIMENSION>");
        writer.count(self.dim());
        writer.token("<NUMPDFS>");
        writer.count(self.pdfs());
        for mixture in &self.0 {
            mixture.encode(writer);
        }
    }
}

impl GmmModel {
    /// The text of `gmm-info`.
    pub fn info(&self) -> String {
        let mut text = self.transitions.info();
        text += &format!("feature dimension {}\n", self.mixtures.dim());
        text += &format!("number of gaussians {}\n", self.mixtures.gaussians());
        text
    }
}

impl Decode for GmmModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            transitions: TransitionModel::decode(reader)?,
            mixtures: Mixtures::decode(reader)?,
        })
    }
}

impl Encode for GmmModel {
    fn encode(&self, writer: &mut Writer) {
        self.transitions.encode(writer);
        self.mixtures.encode(writer);
    }
}
