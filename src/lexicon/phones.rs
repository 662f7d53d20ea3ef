//! The names of a model's phones.
//!
//! Many models have a phone for each place in a word, and mark its name. The dictionary and the
//! output use the bare names:
//!
//! ```text
//! cat    K AE T    is aligned as    K_B AE_I T_E
//! a      AH                         AH_S
//! ```

use rustc_hash::FxHashMap;

/// Where a phone stands in its word.
#[derive(Clone, Copy)]
pub enum Place {
    Begin,
    End,
    Inside,
    /// It is the whole word.
    Single,
}

impl Place {
    /// In the order in which Kaldi numbers the forms of a phone.
    pub const ALL: [Self; 4] = [Self::Begin, Self::End, Self::Inside, Self::Single];

    /// The place of phone `index` in a word of `len` phones.
    pub fn of(index: usize, len: usize) -> Self {
        if len == 1 {
            Self::Single
        } else if index == 0 {
            Self::Begin
        } else if index + 1 == len {
            Self::End
        } else {
            Self::Inside
        }
    }

    pub fn mark(self) -> &'static str {
        match self {
            Self::Begin => "_B",
            Self::End => "_E",
            Self::Inside => "_I",
            Self::Single => "_S",
        }
    }
}

/// The numbers that one bare name stands for.
#[derive(Clone, Copy, Default)]
pub struct Forms {
    unmarked: Option<u32>,
    /// By [`Place`].
    marked: [Option<u32>; 4],
}

impl Forms {
    /// The phone at a place in a word.
    pub fn at(&self, place: Place) -> Option<u32> {
        self.marked[place as usize].or(self.unmarked)
    }

    /// The phone between words, as silence is.
    pub fn between_words(&self) -> Option<u32> {
        self.unmarked.or(self.at(Place::Single))
    }

    pub fn all(self) -> impl Iterator<Item = u32> {
        self.marked.into_iter().chain([self.unmarked]).flatten()
    }
}

/// A model's phones, by number and by bare name.
#[derive(Default)]
pub struct PhoneSet {
    names: FxHashMap<u32, String>,
    forms: FxHashMap<String, Forms>,
}

impl PhoneSet {
    /// Adds a phone whose name may have a mark.
    pub fn add(&mut self, number: u32, name: &str) {
        let without_mark = |place: Place| Some((name.strip_suffix(place.mark())?, place));
        let bare_name = match Place::ALL.into_iter().find_map(without_mark) {
            Some((bare_name, place)) => {
                self.forms_mut(bare_name).marked[place as usize] = Some(number);
                bare_name
            }
            None => {
                self.forms_mut(name).unmarked = Some(number);
                name
            }
        };
        self.names.insert(number, bare_name.to_owned());
    }

    /// The bare name of a phone.
    pub fn name(&self, number: u32) -> Option<&str> {
        self.names.get(&number).map(String::as_str)
    }

    /// The forms of a bare name. It has none if the model lacks the phone.
    pub fn forms(&self, name: &str) -> Forms {
        self.forms.get(name).copied().unwrap_or_default()
    }

    /// The first few bare names, to show in a message what the phones are like.
    pub fn examples(&self, count: usize) -> Vec<&str> {
        let mut names: Vec<&str> = self.forms.keys().map(String::as_str).collect();
        names.sort_unstable();
        names.truncate(count);
        names
    }

    fn forms_mut(&mut self, bare_name: &str) -> &mut Forms {
        self.forms.entry(bare_name.to_owned()).or_default()
    }
}
