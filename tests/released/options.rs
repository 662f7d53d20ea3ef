//! Every option of every tool of the release, as `options.txt` lists them, is still accepted.

use std::process::{Command, Output};

const STANDARD_OPTIONS: [&str; 4] = [
    "--config=/dev/null",
    "--print-args=false",
    "--verbose=1",
    "--help=false",
];
/// These need no argument, so they get one too many, which stops them from running.
const TOOLS_WITHOUT_ARGUMENTS: [&str; 2] = ["devices", "gemm"];
const USAGE_STATUS: i32 = 1;
const ERROR_STATUS: i32 = 255;

struct Tool {
    name: &'static str,
    options: Vec<&'static str>,
}

fn released_tools() -> Vec<Tool> {
    let lines = include_str!("options.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let mut tools: Vec<Tool> = Vec::new();
    for word in lines.flat_map(str::split_whitespace) {
        if word.starts_with("--") {
            tools.last_mut().unwrap().options.push(word);
        } else {
            tools.push(Tool {
                name: word,
                options: STANDARD_OPTIONS.to_vec(),
            });
        }
    }
    tools
}

/// Runs a tool with the wrong number of arguments. It then checks the option and does no work:
/// it prints its usage if the option is good, and an error if not.
fn check_option(tool: &str, option: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jebena"));
    command.arg(tool).arg(option);
    if TOOLS_WITHOUT_ARGUMENTS.contains(&tool) {
        command.arg("surplus");
    }
    command.output().unwrap()
}

#[test]
fn every_option_is_accepted() {
    let tools = released_tools();
    assert_eq!(tools.len(), 58);
    for tool in tools {
        for option in tool.options {
            let output = check_option(tool.name, option);
            let log = String::from_utf8_lossy(&output.stderr);
            let is_usage = output.status.code() == Some(USAGE_STATUS) && log.contains("Usage:");
            assert!(is_usage, "{} {option}\n{log}", tool.name);
        }
    }
}

/// Without this, the test above would pass for a tool that looked at its arguments first.
#[test]
fn the_same_check_refuses_an_unknown_option_and_a_bad_value() {
    for tool in released_tools() {
        for option in ["--no-such-option=1", "--verbose=loud"] {
            let output = check_option(tool.name, option);
            assert_eq!(
                output.status.code(),
                Some(ERROR_STATUS),
                "{} {option}",
                tool.name
            );
        }
    }
}
