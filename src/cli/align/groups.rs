//! Divides a corpus into groups that can be aligned with no knowledge of each other.
//!
//! A speaker's utterances belong together, since the model adapts to all of them. So do those of a
//! recording, since they go to one file. A *group* is therefore all that shared speakers link:
//!
//! ```text
//! recording    speakers     group
//! a            Ann          1
//! b            Bob          2
//! c            Cat, Ann     1
//! d            Cat          1
//! ```
//!
//! A group of many hours is cut into parts, each of which has plenty of speech to adapt to. That
//! bounds the memory. Groups depend only on the corpus, so shards and threads change no result.

use std::collections::{BTreeMap, HashMap};

use super::corpus::Transcribed;
use crate::tuning;

#[derive(Default)]
pub struct Group {
    pub recordings: Vec<Transcribed>,
    /// The sum of their sizes.
    size: usize,
}

/// How much speech a recording has, as far as is known before its audio is read.
fn size_of(recording: &Transcribed) -> usize {
    let sizes = recording.utterances.iter().map(|line| line.text.len());
    sizes
        .map(|size| size.max(tuning::LEAST_UTTERANCE_TEXT))
        .sum()
}

/// The groups, in the order of their first recordings.
pub fn by_speaker(recordings: Vec<Transcribed>) -> Vec<Group> {
    let mut links = Links((0..recordings.len()).collect());
    let mut first_with_speaker: HashMap<&str, usize> = HashMap::new();
    for (index, recording) in recordings.iter().enumerate() {
        for line in &recording.utterances {
            let first = *first_with_speaker.entry(&line.speaker).or_insert(index);
            links.join(first, index);
        }
    }

    let mut linked: BTreeMap<usize, Vec<Transcribed>> = BTreeMap::new();
    for (index, recording) in recordings.into_iter().enumerate() {
        linked
            .entry(links.first_of(index))
            .or_default()
            .push(recording);
    }
    linked.into_values().flat_map(into_parts).collect()
}

/// Cuts linked recordings into parts of about equal size, so that none is left with little speech.
fn into_parts(mut recordings: Vec<Transcribed>) -> Vec<Group> {
    recordings.sort_by(|a, b| a.utterances[0].speaker.cmp(&b.utterances[0].speaker));
    let total: usize = recordings.iter().map(size_of).sum();
    let part_count = total.div_ceil(tuning::ALIGNED_TEXT_AT_ONCE);
    let part_size = total.div_ceil(part_count);

    let mut parts: Vec<Group> = (0..part_count).map(|_| Group::default()).collect();
    let mut size_before = 0;
    for recording in recordings {
        let size = size_of(&recording);
        let part = &mut parts[(size_before + size / 2) / part_size];
        part.recordings.push(recording);
        part.size += size;
        size_before += size;
    }
    parts.retain(|part| !part.recordings.is_empty());
    parts
}

/// Gathers groups into *rounds*, whose groups are in memory together. A round has enough work for
/// all `threads`, even if its recordings are whole chapters.
pub fn into_rounds(groups: Vec<Group>, threads: usize) -> Vec<Vec<Group>> {
    let mut rounds: Vec<Vec<Group>> = Vec::new();
    let mut size = 0;
    let mut recordings = 0;
    for group in groups {
        let is_full = size + group.size > tuning::ALIGNED_TEXT_AT_ONCE && recordings >= threads;
        if is_full || rounds.is_empty() {
            rounds.push(Vec::new());
            size = 0;
            recordings = 0;
        }
        size += group.size;
        recordings += group.recordings.len();
        let last = rounds.len() - 1;
        rounds[last].push(group);
    }
    rounds
}

/// Sets of linked recordings. Each recording points to an earlier one of its set, or to itself if
/// it is the first.
struct Links(Vec<usize>);

impl Links {
    fn first_of(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            // Skipping a step keeps the chains short.
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, one: usize, other: usize) {
        let one = self.first_of(one);
        let other = self.first_of(other);
        self.0[one.max(other)] = one.min(other);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::align::corpus::{Channel, Line};
    use crate::cli::recordings::{Recording, Source};

    /// A recording in which each of the letters in `speakers` says `size` bytes of text.
    fn recording(speakers: &str, size: usize) -> Transcribed {
        let line = |speaker: char| Line {
            key: None,
            speaker: speaker.into(),
            text: "a".repeat(size),
            start: 0.0,
            end: None,
            channel: Channel::Numbered(0),
        };
        Transcribed {
            recording: Recording {
                name: speakers.to_owned(),
                output_stem: speakers.into(),
                source: Source::File(speakers.into()),
                parts: Vec::new(),
            },
            utterances: speakers.chars().map(line).collect(),
            transcript_files: Vec::new(),
        }
    }

    fn names(group: &Group) -> Vec<&str> {
        let recordings = group.recordings.iter();
        recordings.map(|one| one.recording.name.as_str()).collect()
    }

    #[test]
    fn shared_speakers_link_recordings() {
        let corpus = ["C", "B", "A", "D", "AC", "B"].map(|speakers| recording(speakers, 10));
        let groups = by_speaker(corpus.into());
        let expected = [vec!["A", "AC", "C"], vec!["B", "B"], vec!["D"]];
        assert_eq!(Vec::from_iter(groups.iter().map(names)), expected);
        assert_eq!(into_rounds(groups, 1).len(), 1);
    }

    #[test]
    fn a_speaker_of_many_hours_is_cut_evenly() {
        let corpus = || (0..21).map(|_| recording("A", tuning::ALIGNED_TEXT_AT_ONCE / 10));
        let groups = by_speaker(corpus().collect());
        let lens = Vec::from_iter(groups.iter().map(|group| group.recordings.len()));
        assert_eq!(lens, [7, 7, 7]);
        assert_eq!(into_rounds(groups, 4).len(), 3);
        assert_eq!(into_rounds(by_speaker(corpus().collect()), 8).len(), 2);
    }
}
