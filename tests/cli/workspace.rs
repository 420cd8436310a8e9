//! A temporary folder with a tiny model and a small dataset, for the tests of `run` and its kin.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::artifacts::tiny::{Tiny, TinyFile};
use crate::support::{self, Printed, exits};

pub struct Workspace(tempfile::TempDir);

impl Workspace {
    /// Has `a.gguf`, and `sevens.jsonl` with so many items.
    pub fn new(items: usize) -> Self {
        let space = Self(tempfile::tempdir().unwrap());
        space.model("a.gguf", Tiny::default());
        support::sevens(space.0.path(), items);
        space
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn model(&self, name: &str, tiny: Tiny) {
        tiny.write(self.path(name));
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary in this folder, with arguments that are split at spaces.
    pub fn process(&self, arguments: &str) -> std::process::Command {
        let mut command = support::process();
        command
            .current_dir(self.0.path())
            .args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    pub fn exits(&self, code: i32, arguments: &str) -> Printed {
        exits(
            code,
            &mut assert_cmd::Command::from_std(self.process(arguments)),
        )
    }

    pub fn records(&self, name: &str) -> Vec<Value> {
        support::records(&self.path(name))
    }

    pub fn lock(&self, out: &str) -> Value {
        support::json_file(&self.path(out).join("manifest.lock.json"))
    }
}

/// The arguments that choose `sevens.jsonl`.
pub const SEVENS: &str = "--dataset sevens.jsonl --grader math";
