//! The workloads in `examples/`, and what they print.

use std::path::Path;
use std::process::Command;

pub fn example(name: &str) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_leafwatch")).with_file_name("examples").join(name);
    assert!(program.exists(), "{} is missing: cargo build --examples makes it", program.display());
    Command::new(program)
}

/// The number that follows each occurrence of a phrase.
pub fn figures(output: &str, phrase: &str) -> Vec<f64> {
    let figures = output.split(phrase).skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap());
    figures.collect()
}
