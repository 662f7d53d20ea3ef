//! The facts of a model folder: its features, and then its network.

use super::Report;
use super::command::shell_word;
use crate::error::Result;
use crate::features::FeatureExtractor;
use crate::io::Context;
use crate::pipeline::FolderContents;

impl Report {
    /// `subsampling` replaces the folder's own in the count of the work.
    pub(super) fn describe_folder(
        &mut self,
        context: &Context,
        subsampling: Option<usize>,
    ) -> Result<()> {
        let folder = FolderContents::read(&self.file, context)?;
        let own_subsampling = folder.options.frame_subsampling_factor;
        self.set("kind", "model folder");
        self.set("layout", folder.layout_name());
        self.set("features", folder.feature_type());
        let features = FeatureExtractor::new(folder.features.clone())?;
        self.set("sample_rate", features.sample_rate());
        self.set("feature_dim", folder.pitch.columns(&features).total());
        if folder.pitch.dim() > 0 {
            self.set("pitch_dim", folder.pitch.dim());
        }
        self.set("online_cmvn", folder.cmvn.is_some());
        if let Some(extractor) = &folder.ivectors {
            self.set("ivector_dim", extractor.dim());
        }
        self.set("frame_subsampling_factor", own_subsampling);
        if !folder.states_subsampling && folder.model.looks_like_chain() {
            self.note(
                "It looks like a chain model, but the folder states no subsampling, so 1 is used.",
            );
        }

        let model = folder.model.neural()?;
        self.set("model", super::network::kind_name(model));
        // A config may state a factor of 0, which `score` refuses.
        self.describe_network(model, subsampling.or(Some(own_subsampling.max(1))))?;

        // These two were set for the network alone.
        self.set("kind", "model folder");
        let command = format!(
            "jebena score {} audio.wav ark:output.ark",
            shell_word(&self.file)
        );
        self.set("command", command);
        Ok(())
    }
}
