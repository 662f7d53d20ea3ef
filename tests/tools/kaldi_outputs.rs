//! The command lines of `testdata/cases.txt`, against what real Kaldi printed for them.

use std::fs;

use crate::compare::assert_close;
use crate::shell::{Shell, testdata};

/// A line of `cases.txt`.
struct Case {
    name: String,
    /// `None` if the bytes must be equal.
    tolerance: Option<f64>,
    script: String,
}

impl Case {
    fn parse(line: &str) -> Self {
        let (name, rest) = line.split_once(' ').expect(line);
        let (tolerance, script) = rest.split_once(' ').expect(line);
        Self {
            name: name.to_owned(),
            tolerance: (tolerance != "exact").then(|| tolerance.parse().expect(line)),
            script: script.to_owned(),
        }
    }

    /// The first word of the name.
    fn group(&self) -> &str {
        self.name.split('-').next().unwrap()
    }

    fn check(&self) {
        let got = Shell::new().bytes(&self.script);
        let wanted = fs::read(testdata().join("expected").join(&self.name)).unwrap();
        let got_text = String::from_utf8_lossy(&got);
        let wanted_text = String::from_utf8_lossy(&wanted);
        if let Some(tolerance) = self.tolerance {
            assert_close(&self.name, &got_text, &wanted_text, tolerance);
        } else {
            let mut line_pairs = got_text.lines().zip(wanted_text.lines());
            let first_difference = line_pairs.find(|(got, wanted)| got != wanted);
            assert!(got == wanted, "{}: {first_difference:?}", self.name);
        }
    }
}

fn cases() -> Vec<Case> {
    let text = fs::read_to_string(testdata().join("cases.txt")).unwrap();
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(Case::parse)
        .collect()
}

fn check_group(group: &str) {
    let mut cases = cases();
    cases.retain(|case| case.group() == group);
    assert!(!cases.is_empty(), "no case begins with {group}");
    for case in cases {
        case.check();
    }
}

/// Makes a test of each group, so that the groups run side by side.
macro_rules! groups {
    ($($group:ident),+) => {
        const GROUPS: &[&str] = &[$(stringify!($group)),+];
        $(
            #[test]
            fn $group() {
                check_group(stringify!($group));
            }
        )+
    };
}

groups!(tables, nnet1, nnet2, nnet3, digits, features, ivectors, gmm);

#[test]
fn every_case_is_in_a_group() {
    for case in cases() {
        assert!(GROUPS.contains(&case.group()), "no test runs {}", case.name);
    }
}
