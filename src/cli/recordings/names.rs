//! Gives each recording a name, and a place below the output folder, that no other one has.
//!
//! ```text
//! source            name          output
//! talks/day1.wav    day1          day1.srt
//! a/take.wav        a/take        a/take.srt         two files want the name "take"
//! b/take.wav        b/take        b/take.srt
//! song.wav          song.wav      song.wav.srt       their folders do not tell these two apart
//! song.mp3          song.mp3      song.mp3.srt
//! the key ../up     ../up         _./up.srt
//! ```

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::find::Found;
use super::{Recording, Source};
use crate::os;

pub fn assign(mut found: Vec<Found>) -> Vec<Recording> {
    rename_files_that_collide(&mut found, |path| path.with_extension(""));
    rename_files_that_collide(&mut found, Path::to_owned);

    let names = number_repeats(found.iter().map(|found| found.name.clone()).collect());
    let stems = number_repeats(names.iter().map(|name| output_stem(name)).collect());
    let mut recordings = Vec::new();
    for ((found, name), stem) in found.into_iter().zip(names).zip(stems) {
        recordings.push(Recording {
            name,
            output_stem: PathBuf::from(stem),
            source: found.source,
            parts: found.parts,
        });
    }
    recordings
}

/// Among files that want the same name, names each by `longer_name` of its path, less the folders
/// that all of them lie in.
fn rename_files_that_collide(found: &mut [Found], longer_name: impl Fn(&Path) -> PathBuf) {
    let mut by_name: HashMap<String, Vec<&mut Found>> = HashMap::new();
    for found in found {
        by_name.entry(found.name.clone()).or_default().push(found);
    }
    for (name, rivals) in by_name {
        let paths: Vec<PathBuf> = rivals.iter().filter_map(|found| path_of(found)).collect();
        if paths.len() < 2 {
            continue;
        }
        let shared = shared_folder(&paths, Path::new(&name).components().count());
        for found in rivals {
            if let Some(path) = path_of(found) {
                let rest = path.strip_prefix(&shared).unwrap_or(&path);
                found.name = longer_name(rest).display().to_string();
            }
        }
    }
}

/// A file's path, without any `/`, `.` or `..`.
fn path_of(found: &Found) -> Option<PathBuf> {
    let Source::File(path) = &found.source else {
        return None;
    };
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    Some(path.components().filter(is_name).collect())
}

/// The deepest folder that holds all `paths`, and leaves the first one at least `kept` components.
fn shared_folder(paths: &[PathBuf], kept: usize) -> PathBuf {
    let holds_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
    let folder = paths[0].ancestors().skip(kept).find(holds_all);
    folder.map(Path::to_owned).unwrap_or_default()
}

/// A name as a relative path that stays below its folder, and hides no file.
fn output_stem(name: &str) -> String {
    let mut parts = Vec::new();
    let is_reserved = |c: char| c.is_control() || os::RESERVED_IN_NAMES.contains(&c);
    for part in name
        .split(std::path::is_separator)
        .filter(|part| !part.is_empty())
    {
        let part = part.replace(is_reserved, "_");
        match part.strip_prefix('.') {
            Some(rest) => parts.push(format!("_{rest}")),
            None => parts.push(part),
        }
    }
    if parts.is_empty() {
        return "_".to_owned();
    }
    parts.join("/")
}

/// Appends `-2`, `-3` and so on to each name that came before, but never so as to take a later one.
fn number_repeats(names: Vec<String>) -> Vec<String> {
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut last_numbers: HashMap<String, usize> = HashMap::new();
    let mut distinct = Vec::new();
    for name in names {
        let Some(number) = last_numbers.get_mut(&name) else {
            last_numbers.insert(name.clone(), 1);
            distinct.push(name);
            continue;
        };
        loop {
            *number += 1;
            let numbered = format!("{name}-{number}");
            if taken.insert(numbered.clone()) {
                distinct.push(numbered);
                break;
            }
        }
    }
    distinct
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, source: Source) -> Found {
        Found {
            name: name.to_owned(),
            source,
            parts: Vec::new(),
        }
    }

    #[test]
    fn files_of_one_name_keep_what_tells_them_apart() {
        let files = [
            ("day1", "/data/talks/day1.wav"),
            ("take", "/data/a/take.wav"),
            ("take", "/data/b/take.wav"),
            ("live/song", "/data/live/song.wav"),
            ("live/song", "/data/live/song.mp3"),
        ];
        let files = files.map(|(name, path)| found(name, Source::File(path.into())));
        let names: Vec<String> = assign(files.into()).into_iter().map(|r| r.name).collect();
        assert_eq!(
            names,
            ["day1", "a/take", "b/take", "live/song.wav", "live/song.mp3"]
        );
    }

    #[test]
    fn outputs_stay_in_their_folder_and_apart() {
        let keys = ["../up", "/etc/x", "etc/x", "a", "a", "a-2", "/", ".hidden"];
        let keys = keys.map(|key| found(key, Source::Extended("x.wav".to_owned())));
        let recordings = assign(keys.into());
        let stems: Vec<&Path> = recordings.iter().map(|r| &*r.output_stem).collect();
        let wanted = [
            "_./up", "etc/x", "etc/x-2", "a", "a-3", "a-2", "_", "_hidden",
        ];
        assert_eq!(stems, wanted.map(Path::new));
    }
}
