//! `compare`, `show`, `drift` and early stops, on run folders whose answers the tests choose.

mod broken;
mod drift;
mod early;
mod folders;
mod gate;
mod ranking;
mod releases;
mod rows;
mod scope;
mod settings;
mod show;

use serde_json::{Value, json};

use crate::artifacts::tiny::Tiny;
use crate::support;
use crate::workspace::Workspace;

/// The baseline and one other artifact, in that order, on `sevens.jsonl`.
const PAIR: &str = "--model a.gguf --model b.gguf --dataset sevens.jsonl --grader math";

/// Has `a.gguf`, `b.gguf` and `c.gguf` of one base model, and `sevens.jsonl` with so many items.
fn space(items: usize) -> Workspace {
    let space = Workspace::new(items);
    for (seed, name) in [(1, "b.gguf"), (2, "c.gguf")] {
        let tiny = Tiny::seeded(seed);
        space.model(name, tiny);
    }
    space
}

/// Writes a further dataset whose gold answer is always 7, and whose items are `odd` or `even`.
fn write_dataset(space: &Workspace, name: &str, items: usize) {
    let line = |n: usize| {
        let category = ["even", "odd"][n % 2];
        json!({"prompt": format!("{name} {n}?"), "gold": "7", "category": category}).to_string()
    };
    space.write(name, Vec::from_iter((0..items).map(line)).join("\n"));
}

/// [`support::fabricate`] in the workspace, with arguments that are split at spaces.
fn fabricate(
    space: &Workspace,
    out: &str,
    arguments: &str,
    respond: impl Fn(usize, &Value, usize, u64) -> String,
) {
    let placed = |word: &str| match space.path(word) {
        path if path.exists() => path,
        _ => word.into(),
    };
    let arguments: Vec<_> = arguments.split(' ').map(placed).collect();
    support::fabricate(&space.path(out), &arguments, respond);
}

/// A run in which `is_right` decides by the artifact's index, the item's and the attempt's number.
fn scored(
    space: &Workspace,
    out: &str,
    arguments: &str,
    is_right: impl Fn(usize, usize, u64) -> bool,
) {
    fabricate(space, out, arguments, |artifact, _, item, attempt| {
        answer(is_right(artifact, item, attempt))
    });
}

fn answer(is_right: bool) -> String {
    format!("\\boxed{{{}}}", if is_right { 7 } else { 8 })
}

/// The baseline gets the first 120 items right; any other loses 12 of them and gains 3.
fn twelve_lost_three_gained(artifact: usize, item: usize, _attempt: u64) -> bool {
    match artifact {
        0 => item < 120,
        _ => (12..123).contains(&item),
    }
}

#[track_caller]
fn json_of(space: &Workspace, code: i32, arguments: &str) -> Value {
    let printed = space.exits(code, &format!("{arguments} --format json"));
    serde_json::from_str(&printed.out).unwrap()
}

/// One field of every row.
fn column(result: &Value, field: &str) -> Value {
    let rows = result["rows"].as_array().unwrap();
    rows.iter().map(|row| row[field].clone()).collect()
}

#[track_caller]
fn assert_fields(row: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&row[field], value, "`{field}` of {row}");
    }
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    let found = found.as_f64().unwrap();
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
