//! What the tests share: the binary, a real model, and readers for run folders.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub const REPO: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const REVISION: &str = "12fd25f77366fa6b3b4b768ec3050bf629380bac";

/// A folder that outlives the test run, for what is slow to make.
pub fn kept(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The binary as a plain process, for tests that signal it.
pub fn process() -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_burette"));
    command.env("BURETTE_CACHE", kept("cache"));
    command
}

pub fn burette() -> assert_cmd::Command {
    assert_cmd::Command::from_std(process())
}

/// SmolLM2-135M-Instruct as `F16` or any quant, made once by the binary itself.
pub fn model(quant: &str) -> PathBuf {
    let folder = kept("models");
    let path = folder.join(format!("{quant}.gguf"));
    let guard = File::create(folder.join(format!("{quant}.lock"))).unwrap();
    guard.lock().unwrap();
    if !path.exists() {
        let mut command = burette();
        match quant {
            "F16" => command.args(["convert", REPO, "--revision", REVISION]),
            _ => command
                .arg("quantize")
                .arg(model("F16"))
                .args(["--to", quant]),
        };
        command.arg("--out").arg(&path).assert().success();
    }
    path
}

/// A file of the reference data, for tests marked `#[ignore = "needs BURETTE_TEST_DATA"]`.
pub fn data(name: &str) -> PathBuf {
    let folder = std::env::var_os("BURETTE_TEST_DATA").expect("BURETTE_TEST_DATA is not set");
    Path::new(&folder).join(name)
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let lines = text.split('\n').filter(|line| !line.is_empty());
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The files directly in `folder`, sorted.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file());
    files.sort();
    files
}

/// Every record of a JSON Lines file, or of all such files in a folder.
pub fn records(path: &Path) -> Vec<Value> {
    if path.is_file() {
        return json_lines(&fs::read_to_string(path).unwrap());
    }
    let mut files = files_in(path);
    files.retain(|file| file.extension().is_some_and(|end| end == "jsonl"));
    files.iter().flat_map(|file| records(file)).collect()
}

/// What a finished command printed.
pub struct Printed {
    pub out: String,
    pub err: String,
}

/// Runs the command and asserts its exit code.
#[track_caller]
pub fn exits(code: i32, command: &mut assert_cmd::Command) -> Printed {
    let assert = command.assert().code(code);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let output = assert.get_output();
    Printed {
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// Writes a JSON Lines dataset of `items` sums, each with the gold answer 7.
pub fn sevens(folder: &Path, items: usize) -> PathBuf {
    let path = folder.join("sevens.jsonl");
    let line = |n: usize| {
        format!(
            "{}\n",
            json!({"prompt": format!("{}-{n}?", n + 7), "gold": "7"})
        )
    };
    fs::write(&path, (0..items).map(line).collect::<String>()).unwrap();
    path
}

/// Makes a real, finished run folder from the scripted back end. `arguments` are those of
/// `burette run`, less `--out`. `respond` gets the artifact's index, the stored item, its index
/// and the attempt's number.
pub fn fabricate<S: AsRef<OsStr>>(
    out: &Path,
    arguments: &[S],
    respond: impl Fn(usize, &Value, usize, u64) -> String,
) {
    exits(
        0,
        burette().arg("lock").args(arguments).arg("--out").arg(out),
    );
    let respond = |artifact, item: &Value, index, attempt: u32| {
        respond(artifact, item, index, attempt.into())
    };
    burette::generate_scripted(out, &respond).unwrap();
    exits(
        0,
        burette()
            .arg("run")
            .args(arguments)
            .arg("--no-generate")
            .arg("--out")
            .arg(out),
    );
}

/// Writes the record that the CPU has checked this file of attempts, as a forger would.
pub fn claim_check(attempts: &Path) {
    let sha256 = crate::artifacts::sha256(fs::read(attempts).unwrap());
    let record = json!({"format_version": 1, "attempts_sha256": sha256, "outcome": "passed"});
    let folder = attempts.parent().unwrap().with_file_name("checks");
    fs::create_dir_all(&folder).unwrap();
    let path = folder.join(attempts.with_extension("json").file_name().unwrap());
    fs::write(path, record.to_string()).unwrap();
}

pub fn json_file(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

pub fn copy_folder(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry.unwrap();
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy).unwrap();
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// The first fenced block of one of the project's pages that has `part` in it.
pub fn code_block(page: &str, part: &str) -> String {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap();
    let block = text
        .split("```")
        .skip(1)
        .step_by(2)
        .find(|block| block.contains(part));
    block
        .unwrap_or_else(|| panic!("{page} has no block with {part}"))
        .split_once('\n')
        .unwrap()
        .1
        .into()
}
