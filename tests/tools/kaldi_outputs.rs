//! The command lines of `testdata/cases.txt`, against what real Kaldi printed for them.

use std::fs;

use crate::{Shell, assert_close, testdata};

fn run_cases(prefix: &str) {
    let cases = fs::read_to_string(testdata().join("cases.txt")).unwrap();
    let cases: Vec<_> = cases
        .lines()
        .filter(|line| line.starts_with(prefix))
        .collect();
    assert!(!cases.is_empty());
    for case in cases {
        let [name, tolerance, line] = case.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let (got, wanted) = (
            Shell::new().bytes(line),
            fs::read(testdata().join("expected").join(name)).unwrap(),
        );
        let [got_text, wanted_text] = [&got, &wanted].map(|bytes| String::from_utf8_lossy(bytes));
        match tolerance.parse() {
            Ok(tolerance) => assert_close(name, &got_text, &wanted_text, tolerance),
            Err(_) => assert!(
                got == wanted,
                "{name}: {:?}",
                got_text
                    .lines()
                    .zip(wanted_text.lines())
                    .find(|(got, wanted)| got != wanted)
            ),
        }
    }
}

#[test]
fn tables() {
    run_cases("tables");
}

#[test]
fn nnet1() {
    run_cases("nnet1");
}

#[test]
fn nnet2() {
    run_cases("nnet2");
}

#[test]
fn nnet3() {
    run_cases("nnet3");
}

#[test]
fn digits() {
    run_cases("digits");
}

#[test]
fn features() {
    run_cases("features");
}

#[test]
fn ivectors() {
    run_cases("ivectors");
}

#[test]
fn gmm() {
    run_cases("gmm");
}
