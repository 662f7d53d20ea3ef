use jebena::Result;
use jebena::io::{TableLookup, TableReader, TableWriter};

use crate::path;

/// Writes `keys`, each with its position as its value, and returns the archive's name and the script file's.
fn table(folder: &tempfile::TempDir, keys: &[&str]) -> Result<(String, String)> {
    let (archive, script) = (path(folder, "t.ark"), path(folder, "t.scp"));
    let mut writer = TableWriter::create(&format!("ark,scp:{archive},{script}"))?;
    keys.iter()
        .zip(0..)
        .try_for_each(|(key, position)| writer.write(key, &vec![position]))?;
    writer.finish().map(|()| (archive, script))
}

fn look_up(specifier: &str, keys: &[&str]) -> Result<Vec<Option<i32>>> {
    let mut table = TableLookup::<Vec<i32>>::open(specifier)?;
    keys.iter()
        .map(|key| Ok(table.get(key)?.map(|values| values[0])))
        .collect()
}

#[test]
fn every_way_of_looking_up_finds_the_same() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (archive, script) = table(&folder, &["a", "c", "d"])?;
    for specifier in [
        format!("scp:{script}"),
        format!("ark:{archive}"),
        format!("ark,s:cat {archive} |"),
    ] {
        assert_eq!(
            look_up(&specifier, &["d", "b", "a", "d"])?,
            [Some(2), None, Some(0), Some(2)]
        );
    }
    assert_eq!(
        look_up(&format!("ark,s,cs:{archive}"), &["b", "c", "c", "e"])?,
        [None, Some(1), Some(1), None]
    );
    assert_eq!(
        look_up(&format!("ark,o:{archive}"), &["c", "a", "c"])?,
        [Some(1), Some(0), None]
    );
    Ok(())
}

#[test]
fn a_broken_promise_of_order_is_an_error() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (archive, _) = table(&folder, &["b", "a"])?;
    assert!(
        look_up(&format!("ark,s:{archive}"), &["c"])
            .unwrap_err()
            .to_string()
            .contains("not sorted")
    );
    assert!(
        look_up(&format!("ark,cs:{archive}"), &["b", "a"])
            .unwrap_err()
            .to_string()
            .contains("sorted order")
    );
    Ok(())
}

#[test]
fn permissive_reading_keeps_what_is_whole() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (archive, script) = table(&folder, &["a", "b"])?;
    std::fs::File::options()
        .write(true)
        .open(&archive)
        .unwrap()
        .set_len(25)
        .unwrap();
    for (form, name) in [("ark", archive), ("scp", script)] {
        let whole = |options| {
            Ok(
                TableReader::<Vec<i32>>::open(&format!("{form}{options}:{name}"))?
                    .map(|entry| entry.is_ok())
                    .collect::<Vec<_>>(),
            )
        };
        assert_eq!((whole("")?, whole(",p")?), (vec![true, false], vec![true]));
        assert_eq!(
            look_up(&format!("{form},p:{name}"), &["b", "a"])?,
            [None, Some(0)]
        );
    }
    Ok(())
}

#[test]
fn entries_around_and_beyond_the_size_of_the_buffer_read_whole() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (archive, script) = (path(&folder, "t.ark"), path(&folder, "t.scp"));
    let entries: Vec<Vec<f32>> = [3, 40_000, 16_500, 16_384, 0, 100_001, 1, 33_000]
        .iter()
        .map(|&len| (len..2 * len).map(|value| value as f32).collect())
        .collect();
    let mut writer = TableWriter::create(&format!("ark,scp:{archive},{script}"))?;
    entries
        .iter()
        .enumerate()
        .try_for_each(|(index, values)| writer.write(format!("k{index}").as_str(), values))?;
    writer.finish()?;
    for specifier in [
        format!("ark:{archive}"),
        format!("scp:{script}"),
        format!("ark:cat {archive} |"),
    ] {
        let read = TableReader::<Vec<f32>>::open(&specifier)?.map(|entry| Ok(entry?.1));
        assert!(read.collect::<Result<Vec<_>>>()? == entries, "{specifier}");
    }
    let mut table = TableLookup::<Vec<f32>>::open(&format!("scp:{script}"))?;
    for (index, values) in entries.iter().enumerate().rev() {
        assert!(
            table
                .get(format!("k{index}").as_str())?
                .is_some_and(|got| got[..] == values[..]),
            "k{index}"
        );
    }
    Ok(())
}
