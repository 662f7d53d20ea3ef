//! The edit that lets each frame have an i-vector of its own.

use crate::model::nnet3::Nnet;
use crate::model::nnet3::node::{Node, NodeKind};

/// The node that the features are moved to. No config can give a name with a space.
const FEATURES: &str = " features";

impl Nnet {
    /// Makes the i-vector the last columns of the input. Where the network read the i-vector at time 0, it then reads
    /// the current frame's. A network that takes no i-vector stays as it is.
    pub fn read_ivector_from_frames(&mut self) {
        let Some(feature_dim) = self.input_dim("input") else {
            return;
        };
        let Some(ivector_dim) = self.input_dim("ivector") else {
            return;
        };
        let columns_of_input = |offset, dim| NodeKind::DimRange {
            source: "input".to_owned(),
            offset,
            dim,
        };
        for node in &mut self.nodes {
            node.redirect("input", FEATURES);
            match &mut node.kind {
                NodeKind::Input { dim } if node.name == "input" => *dim += ivector_dim,
                NodeKind::Input { .. } if node.name == "ivector" => {
                    node.kind = columns_of_input(feature_dim, ivector_dim);
                }
                NodeKind::Component { input, .. } | NodeKind::Output { input, .. } => {
                    input.iter_mut().for_each(|part| part.follow_time());
                }
                NodeKind::Input { .. } | NodeKind::DimRange { .. } => {}
            }
        }
        self.nodes.push(Node {
            name: FEATURES.to_owned(),
            kind: columns_of_input(0, feature_dim),
        });
    }
}
