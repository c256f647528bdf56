//! Builds the page into `OUT_DIR/page`, where `src/http/page.rs` embeds it from.
//!
//! A checkout builds it from the lockfile, in a copy, so the source tree is never written to.
//! A packaged crate has no web sources: it carries `web/dist`, and needs no Node.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SOURCES: [&str; 4] = ["src", "build.js", "package.json", "package-lock.json"];
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let built = if Path::new("web/src").exists() { build(&out) } else { take("dist", &out.join("page")) };
    if let Err(problem) = built {
        println!("cargo::error={problem}");
    }
}

fn build(out: &Path) -> io::Result<()> {
    let work = out.join("web");
    _ = fs::remove_dir_all(work.join("src"));
    fs::create_dir_all(&work)?;
    for source in SOURCES {
        take(source, &work.join(source))?;
    }
    let (lockfile, installed) = (fs::read("web/package-lock.json")?, work.join("node_modules/.lockfile"));
    if fs::read(&installed).ok().as_ref() != Some(&lockfile) {
        run(NPM, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"], &work)?;
        fs::write(installed, lockfile)?;
    }
    run("node", &["build.js", "../page"], &work)
}

/// Copies a file or folder of `web/`, and has cargo run this again when it changes.
fn take(name: &str, to: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=web/{name}");
    copy(&Path::new("web").join(name), to)
        .map_err(|error| io::Error::other(format!("cannot copy web/{name}: {error}")))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn run(program: &str, arguments: &[&str], folder: &Path) -> io::Result<()> {
    let output = Command::new(program).args(arguments).current_dir(folder).output().map_err(|error| {
        io::Error::other(format!(
            "building leafwatch's page from a checkout needs Node.js 20 or later and npm on PATH, \
             and `{program}` did not start: {error}"
        ))
    })?;
    if output.status.success() {
        return Ok(());
    }
    // Cargo shows a build script's own output only line by line, as these messages.
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        println!("cargo::warning={line}");
    }
    Err(io::Error::other(format!("`{program} {}` failed while building the page", arguments.join(" "))))
}
