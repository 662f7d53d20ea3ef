//! The `jebena` command. All of it is in the library, so that other packages can offer the same one.

fn main() -> std::process::ExitCode {
    jebena::cli::main(std::env::args_os()).into()
}
