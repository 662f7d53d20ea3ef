//! Acoustic models made of one Gaussian mixture for each pdf.

mod diagonal;

use std::sync::Arc;

pub use diagonal::DiagGmm;

use super::hmm::TransitionModel;
use crate::error::{Result, ensure};
use crate::graph::{Builder, Expr};
use crate::io::{Decode, Encode, FileKind, Reader, Writer};
use crate::ops::{Reduction, Unary};

/// There is at least one mixture, and all have one dimension.
#[derive(Clone)]
pub struct Mixtures(Vec<DiagGmm>);

/// A GMM's `final.mdl`.
#[derive(Clone)]
pub struct GmmModel {
    pub transitions: TransitionModel,
    pub mixtures: Mixtures,
}

impl Mixtures {
    pub fn dim(&self) -> usize {
        self.0[0].dim()
    }

    pub fn pdfs(&self) -> usize {
        self.0.len()
    }

    pub fn gaussians(&self) -> usize {
        self.0.iter().map(DiagGmm::gaussians).sum()
    }

    /// The log-likelihood of each pdf.
    pub fn lower(&self, graph: &mut Builder, x: Expr) -> Result<Expr> {
        let (weights, bias) = DiagGmm::as_affine(&self.0)?;
        graph.set_name("gaussians");
        let squares = graph.map(x.clone(), &[Unary::AbsPow(2.0)])?;
        let moments = graph.append(vec![x, squares])?;
        let likelihoods = graph.affine(moments, &Arc::new(weights), &bias)?;
        graph.set_name("mixtures");
        let mut end = 0;
        graph.reduce(likelihoods, Reduction::LogSum, self.pdfs(), |pdf| {
            let count = self.0[pdf].gaussians();
            end += count;
            [end - count, count, 1]
        })
    }
}

impl Decode for Mixtures {
    fn decode(reader: &mut Reader) -> Result<Self> {
        if !reader.eat("<DIMENSION>")? {
            let (kind, error) = (
                reader.kind_ahead()?,
                reader.expected("the <DIMENSION> of a GMM"),
            );
            return Err(match kind {
                Some(FileKind::Nnet2) => {
                    error.with_hint("this is an nnet2 model, which nnet-am-info reads")
                }
                Some(FileKind::Nnet3) => {
                    error.with_hint("this is an nnet3 model, which nnet3-am-info reads")
                }
                _ => error,
            });
        }
        let dim = reader.count()?;
        reader.expect("<NUMPDFS>")?;
        let (count, mut pdfs) = (reader.count()?, Vec::new());
        ensure!(count > 0, "a GMM needs at least one pdf");
        for pdf in 0..count {
            let mixture = DiagGmm::decode(reader)
                .map_err(|error| error.in_component(format_args!("pdf {pdf}")))?;
            ensure!(
                mixture.dim() == dim,
                "pdf {pdf} has dimension {}, but the model has {dim}",
                mixture.dim()
            );
            pdfs.push(mixture);
        }
        Ok(Self(pdfs))
    }
}

impl Encode for Mixtures {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<DIMENSION>");
        writer.count(self.dim());
        writer.token("<NUMPDFS>");
        writer.count(self.pdfs());
        self.0.iter().for_each(|mixture| mixture.encode(writer));
    }
}

impl GmmModel {
    pub fn info(&self) -> String {
        let Self {
            transitions,
            mixtures,
        } = self;
        let (dim, gaussians) = (mixtures.dim(), mixtures.gaussians());
        format!(
            "{}feature dimension {dim}\nnumber of gaussians {gaussians}\n",
            transitions.info()
        )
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
