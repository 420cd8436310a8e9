//! A run folder, and a forger's tools.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::artifacts::tiny::Tiny;
use crate::support::{self, Printed, assert_has};
use crate::workspace::Workspace;

pub const LOCK: &str = "manifest.lock.json";
pub const SUMS: &str = "SHA256SUMS";
pub const RIGHT: &str = "So \\boxed{7}";
pub const WRONG: &str = "So \\boxed{8}";

/// A workspace whose folder `o` is the run.
pub struct Run(pub Workspace);

impl Deref for Run {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

impl Run {
    /// `a.gguf` and `b.gguf` on four items, twice each. They get the first two and three right.
    pub fn new() -> Self {
        let run = Self(Workspace::new(4));
        run.model("b.gguf", Tiny::seeded(1));
        run.fabricate("o", "", 2);
        run
    }

    /// The same job with more flags, in which `a.gguf` gets so many items right.
    pub fn fabricate(&self, out: &str, flags: &str, right: usize) {
        let path = |flag: &str, name: &str| format!("--{flag}={}", self.path(name).display());
        let mut arguments = vec![
            path("model", "a.gguf"),
            path("model", "b.gguf"),
            path("dataset", "sevens.jsonl"),
        ];
        let flags = format!("--grader math --repeats 2 {flags}");
        arguments.extend(flags.split_whitespace().map(String::from));
        support::fabricate(&self.path(out), &arguments, |artifact, _, item, _| {
            if item < [right, 3][artifact] {
                RIGHT
            } else {
                WRONG
            }
            .into()
        });
    }

    /// A copy of the real run that the repository keeps.
    pub fn example() -> Self {
        let run = Self(Workspace::new(1));
        for (name, bytes) in contents(&in_repository("outputs/example")) {
            let path = run.file(&name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        run
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path("o").join(name)
    }

    pub fn sha256(&self, model: &str) -> String {
        sha256(fs::read(self.path(model)).unwrap())
    }

    /// The name of `a.gguf`'s file in `attempts` or `verdicts`, or of the only file in another folder.
    pub fn name_in(&self, folder: &str) -> String {
        let files = support::files_in(&self.file(folder));
        let names = files
            .iter()
            .map(|file| format!("{folder}/{}", file.file_name().unwrap().display()));
        let mut names =
            names.filter(|name| files.len() == 1 || name.contains(&self.sha256("a.gguf")[..12]));
        names.next().unwrap()
    }

    pub fn item(&self, index: usize) -> String {
        self.records("o/datasets")[index]["id"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn edit_lines(&self, name: &str, edit: impl FnOnce(&mut Vec<Value>)) {
        let mut lines = support::records(&self.file(name));
        edit(&mut lines);
        write_lines(&self.file(name), &lines);
    }

    /// Replaces the first `from`, which must be there.
    #[track_caller]
    pub fn replace(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.file(name)).unwrap();
        assert_has(&text, &[from]);
        fs::write(self.file(name), text.replacen(from, to, 1)).unwrap();
    }

    /// `edit` gets the row's index, the column and the cell.
    pub fn edit_csv(&self, edit: impl Fn(usize, &str, &str) -> String) {
        let bytes = fs::read(self.file("quality.csv")).unwrap();
        let mut reader = csv::Reader::from_reader(&*bytes);
        let mut writer = csv::Writer::from_path(self.file("quality.csv")).unwrap();
        let header = reader.headers().unwrap().clone();
        writer.write_record(&header).unwrap();
        for (index, row) in reader.records().map(Result::unwrap).enumerate() {
            let cells = header
                .iter()
                .zip(&row)
                .map(|(column, cell)| edit(index, column, cell));
            writer.write_record(cells).unwrap();
        }
    }

    /// The files that `SHA256SUMS` must cover.
    pub fn result_files(&self) -> Vec<(String, Vec<u8>)> {
        let mut files = contents(&self.path("o"));
        files.retain(|(name, _)| match name.split_once('/') {
            Some((folder, _)) => folder != "speeds",
            None => name == LOCK || name.starts_with("quality."),
        });
        files
    }

    /// Writes `SHA256SUMS` anew, as anyone can.
    pub fn reseal(&self) {
        let line = |(name, bytes)| format!("{}  {name}\n", sha256(bytes));
        fs::write(
            self.file(SUMS),
            String::from_iter(self.result_files().into_iter().map(line)),
        )
        .unwrap();
    }

    /// Files the attempts of `from` under the job of `arguments`, which has one eval, and makes
    /// every hash, verdict and row fit them.
    pub fn refile(
        &self,
        from: &str,
        to: &str,
        arguments: &str,
        edit: impl FnOnce(&mut Vec<Value>),
    ) {
        self.exits(0, &format!("lock {arguments} --out {to}"));
        let lock = self.lock(to);
        let eval = &lock["evals"][0];
        let protocol = &lock["protocols"][text(&eval["protocol_sha256"])];
        let generation = json_sha256(&json!({
            "dataset_sha256": protocol["dataset_sha256"], "generation": protocol["generation"],
        }));
        let mut attempts = self.records(&format!("{from}/attempts"));
        for attempt in &mut attempts {
            attempt["artifact_sha256"] = eval["artifact_sha256"].clone();
        }
        edit(&mut attempts);
        let name = format!(
            "{to}/attempts/{}-{}.jsonl",
            &text(&eval["artifact_sha256"])[..12],
            &generation[..12]
        );
        for folder in ["attempts", "executions"] {
            fs::create_dir_all(self.path(to).join(folder)).unwrap();
        }
        write_lines(&self.path(&name), &attempts);
        crate::support::claim_check(&self.path(&name));
        for (name, bytes) in contents(&self.path(from).join("executions")) {
            self.write(&format!("{to}/executions/{name}"), bytes);
        }
        self.exits(0, &format!("run {arguments} --no-generate --out {to}"));
    }

    /// Asserts that `verify` exits with 1, and that one of its lines has all of `parts`.
    #[track_caller]
    pub fn fails(&self, arguments: &str, parts: &[&str]) -> Printed {
        let printed = self.exits(1, &format!("verify {arguments}"));
        let has_all =
            |line: &str| line.contains("failed: ") && parts.iter().all(|part| line.contains(part));
        assert!(
            printed.out.lines().any(has_all),
            "no failure has {parts:?}:\n{}",
            printed.out
        );
        printed
    }

    /// The findings of `verify --json`, with the checks by name.
    #[track_caller]
    pub fn findings(&self, code: i32, arguments: &str) -> Value {
        let printed = self.exits(code, &format!("verify {arguments} --json"));
        let mut findings: Value = serde_json::from_str(&printed.out).unwrap();
        for check in findings["checks"].take().as_array().unwrap() {
            findings[text(&check["check"])] = check.clone();
        }
        findings
    }
}

pub fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// `python3` on a script of the repository.
pub fn python(script: &str) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new("python3");
    command.arg(in_repository(script));
    command
}

/// Every plain file under the folder, by its name there, sorted.
pub fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter();
    let files = entries
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    files
        .map(|file| (name(file.path()), fs::read(file.path()).unwrap()))
        .collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn json_sha256(value: &Value) -> String {
    sha256(serde_json_canonicalizer::to_vec(value).unwrap())
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn write_lines(path: &Path, lines: &[Value]) {
    fs::write(
        path,
        String::from_iter(lines.iter().map(|line| format!("{line}\n"))),
    )
    .unwrap();
}
