//! Reads the names of a model's phones, and finds those that are no speech.

use crate::error::{Result, ensure, error};
use crate::fst::{EPSILON, SymbolTable};
use crate::io::Context;
use crate::lexicon::{PhoneSet, Place, SpecialPhones};
use crate::model::hmm::Topology;

/// What a model may call its phones that are no speech. The first name that it has counts.
pub struct SpecialNames {
    pub silence: Vec<String>,
    pub spoken_noise: Vec<String>,
}

/// Kaldi's recipes number their optional silence first, whatever they call it.
const USUAL_SILENCE: u32 = 1;

impl SpecialNames {
    /// The names in Kaldi's recipes and Vosk's models.
    pub fn of_kaldi() -> Self {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Self {
            silence: owned(&["SIL", "sil"]),
            spoken_noise: owned(&["SPN", "spn", "GBG", "<oov>", "<unk>", "NSN", "nsn"]),
        }
    }

    /// A model without a phone for noise aligns an unknown word as silence.
    pub fn find(&self, phones: &PhoneSet) -> SpecialPhones {
        let between_words = |name: &String| phones.forms(name).between_words();
        let as_word = |name: &String| phones.forms(name).at(Place::Single);
        let silence = self.silence.iter().find_map(between_words);
        let silence = silence.unwrap_or(USUAL_SILENCE);
        SpecialPhones {
            silence,
            spoken_noise: self
                .spoken_noise
                .iter()
                .find_map(as_word)
                .unwrap_or(silence),
        }
    }

    /// All forms of all these phones.
    pub fn all(&self, phones: &PhoneSet) -> Vec<u32> {
        let names = self.silence.iter().chain(&self.spoken_noise);
        let forms = names.flat_map(|name| phones.forms(name).all());
        forms.chain([self.find(phones).silence]).collect()
    }
}

/// Reads a `phones.txt`, and checks it against the model's `topology`.
pub fn read(context: &Context, name: &str, topology: &Topology) -> Result<PhoneSet> {
    let table: SymbolTable = context.read(name)?;
    checked(table.iter(), topology).map_err(|error| error.in_file(name))
}

/// Fails unless these are the names of exactly the model's phones, apart from epsilon and the
/// disambiguation symbols such as `#1`. A table of another model would give every phone a wrong name.
pub fn checked<'a>(
    numbered: impl Iterator<Item = (u32, &'a str)>,
    topology: &Topology,
) -> Result<PhoneSet> {
    let mut phones = PhoneSet::default();
    for (number, name) in numbered {
        if topology.entry_of(number as i32).is_some() {
            phones.add(number, name);
        } else {
            ensure!(
                number == EPSILON || name.starts_with('#'),
                "it names a phone {number}, but the model has no such phone"
            );
        }
    }
    for phone in topology.phones() {
        let is_named = |name: &&str| !name.starts_with('#') || name.len() == 1;
        let name = phones.name(phone as u32).filter(is_named);
        name.ok_or_else(|| error!("it does not name the model's phone {phone}"))?;
    }
    Ok(phones)
}
