//! Runs the command-line program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn fuzz(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bise-fuzz"));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    command.args(arguments.split(' ')).env("BISE_CACHE_DIR", folder.join("bise")).current_dir(folder);
    command
}

/// The output of a command that must end with this status.
pub fn output(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let [text, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{text}{errors}");
    text
}

pub fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

pub fn assert_files_agree(command: &mut Command, paths: &[PathBuf]) -> String {
    let text = output(command.args(paths), 0);
    assert_eq!(text.matches(": agreed\n").count(), paths.len(), "{text}");
    text
}
