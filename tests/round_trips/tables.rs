//! Archives and script files, read in order and by key.

use std::collections::BTreeMap;

use jebena::io::{Decode, Encode, Encoding, TableLookup, TableReader, TableWriter};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use crate::strategies::{double, encoding, float, key, matrix};
use crate::{Scratch, assert_matrix_kept, assert_values_kept, config};

/// Objects with distinct keys, in no order.
pub fn entries<S: Strategy>(object: S) -> impl Strategy<Value = Vec<(Vec<u8>, S::Value)>> {
    let to_list = |map: BTreeMap<_, _>| Vec::from_iter(map);
    btree_map(key(), object, 0..6)
        .prop_map(to_list)
        .prop_shuffle()
}

/// Writes an archive with its script file, and reads both back in both ways.
/// `assert_kept` is given each object as it was read and as it was written.
pub fn check_table<T: Decode + Encode + Clone>(
    entries: &[(Vec<u8>, T)],
    encoding: Encoding,
    assert_kept: impl Fn(&T, &T),
) -> jebena::Result<()> {
    let scratch = Scratch::new();
    let archive = scratch.path("table.ark");
    let script = scratch.path("table.scp");
    let flag = match encoding {
        Encoding::Binary => "b",
        Encoding::Text => "t",
    };
    let mut writer = TableWriter::create(&format!("ark,scp,{flag}:{archive},{script}"))?;
    for (key, object) in entries {
        writer.write(key, object)?;
    }
    writer.finish()?;

    for rspecifier in [format!("ark:{archive}"), format!("scp:{script}")] {
        let read: Vec<_> = TableReader::<T>::open(&rspecifier)?.collect::<jebena::Result<_>>()?;
        assert_eq!(read.len(), entries.len(), "{rspecifier}");
        for ((read_key, read_object), (key, object)) in read.iter().zip(entries) {
            assert_eq!(read_key.as_bytes(), key, "{rspecifier}");
            assert_kept(read_object, object);
        }

        let mut lookup = TableLookup::<T>::open(&rspecifier)?;
        for (key, object) in entries.iter().rev() {
            assert_kept(&lookup.get(key)?.expect("a key is missing"), object);
        }
        assert!(lookup.get("longer-than-any-key")?.is_none(), "{rspecifier}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn of_matrices(entries in entries(matrix(float())), encoding in encoding()) {
        check_table(&entries, encoding, |read, written| {
            assert_matrix_kept(read, written, encoding);
        })?;
    }

    #[test]
    fn of_vectors(entries in entries(vec(double(), 0..20)), encoding in encoding()) {
        check_table(&entries, encoding, |read, written| {
            assert_values_kept(read, written, encoding);
        })?;
    }

    #[test]
    fn of_integers(entries in entries(vec(any::<i32>(), 0..20)), encoding in encoding()) {
        check_table(&entries, encoding, |read, written| assert_eq!(read, written))?;
    }
}
