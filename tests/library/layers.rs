//! The order of modules in `docs/architecture.md` is true, clap stays in the command line, and systems differ only in `os`.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules in the first column of the manual's table, from the top.
fn documented_order() -> Vec<String> {
    let manual = fs::read_to_string("docs/architecture.md").unwrap();
    let rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| module |"))
        .take_while(|line| !line.is_empty());
    let mut modules = Vec::new();
    for row in rows {
        let first_cell = row.split('|').nth(1).unwrap();
        let quoted = first_cell.split('`').skip(1).step_by(2);
        modules.extend(quoted.map(str::to_owned));
    }
    modules
}

/// The files of the module at `path`, which is a folder, a file, or a file without its extension.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(entry.unwrap().path()))
            .collect(),
        Err(_) if path.is_file() => vec![path],
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// A file's code, without its comments and its tests.
fn code_of(file: &Path) -> String {
    if file.ends_with("tests.rs") {
        return String::new();
    }
    let text = fs::read_to_string(file).unwrap();
    let before_tests = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    let lines = before_tests
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

/// The names that follow `crate::`, alone or in braces.
fn modules_used(code: &str) -> Vec<&str> {
    let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let end = if path.starts_with('{') {
            path.find('}')
        } else {
            path.find(ends_name)
        };
        names.extend(path[..end.unwrap()].split(ends_name));
    }
    names
}

#[test]
fn a_module_uses_only_those_above_it() {
    let order = documented_order();
    assert_eq!(
        order.len() + 1,
        fs::read_dir("src").unwrap().count(),
        "the table lists all but lib.rs"
    );
    for (place, module) in order.iter().enumerate() {
        let later_modules = &order[place + 1..];
        for file in sources(Path::new("src").join(module)) {
            for used in modules_used(&code_of(&file)) {
                assert!(
                    !later_modules.iter().any(|later| later == used),
                    "{} uses {used}",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn only_the_command_line_uses_clap() {
    for file in sources("src".into()) {
        let may_use_clap = file.starts_with("src/cli");
        assert!(
            may_use_clap || !code_of(&file).contains("clap::"),
            "{} uses clap",
            file.display()
        );
    }
}

#[test]
fn only_one_module_knows_the_operating_system() {
    let marks = [
        "std::os::",
        "libc::",
        "windows_sys::",
        "target_os",
        "cfg(unix",
        "cfg(windows",
    ];
    for file in sources("src".into()) {
        let code = code_of(&file);
        for mark in marks {
            assert!(
                file.starts_with("src/os") || !code.contains(mark),
                "{} has {mark}",
                file.display()
            );
        }
    }
}
