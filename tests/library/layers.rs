//! The order of modules in `docs/architecture.md` is true.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(entry.unwrap().path()))
            .collect(),
        Err(_) if path.is_file() => vec![path],
        Err(_) => vec![path.with_extension("rs")],
    }
}

#[test]
fn a_module_uses_only_those_above_it() {
    let manual = fs::read_to_string("docs/architecture.md").unwrap();
    let first_cells = manual
        .lines()
        .filter(|line| line.starts_with("| `"))
        .filter_map(|line| line.split('|').nth(1));
    let order: Vec<_> = first_cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect();
    assert_eq!(
        order.len() + 1,
        fs::read_dir("src").unwrap().count(),
        "the table lists all but lib.rs"
    );
    for (place, module) in order.iter().enumerate() {
        for file in sources(Path::new("src").join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
            for path in code.split("crate::").skip(1) {
                let is_name = |c: char| c.is_alphanumeric() || c == '_';
                let end = if path.starts_with('{') {
                    path.find('}')
                } else {
                    path.find(|c| !is_name(c))
                };
                let mut names = path[..end.unwrap()].split(|c| !is_name(c));
                assert_eq!(
                    names.find(|name| order[place + 1..].contains(name)),
                    None,
                    "in {}",
                    file.display()
                );
            }
        }
    }
}
