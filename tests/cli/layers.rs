//! The rules of docs/architecture.md, held against the source.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// From the bottom up.
const LAYERS: [&[&str]; 8] = [
    &["render", "stats", "util"],
    &["input", "net", "schema"],
    &[
        "artifact", "dataset", "grade", "manifest", "pipette", "signing", "store",
    ],
    &["engine", "slurm"],
    &["compare", "device", "prepare", "replay"],
    &["bench", "doctor", "release", "run"],
    &["audit", "drift", "publish"],
    &["api", "cli"],
];

/// Each file's folder, path and code without its tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let entries = WalkDir::new(&root)
        .min_depth(2)
        .into_iter()
        .map(Result::unwrap);
    let files = entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|end| end == "rs"));
    let sources = files
        .filter(|path| !path.ends_with("tests.rs") && !path.ends_with("simulation.rs"))
        .map(|path| {
            let code = fs::read_to_string(&path).unwrap();
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
            let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
            (
                name.split('/').next().unwrap().into(),
                name.into(),
                code.into(),
            )
        });
    sources.collect()
}

fn layer(folder: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&folder));
    layer.unwrap_or_else(|| panic!("`{folder}` is in no layer"))
}

#[test]
fn a_folder_imports_only_from_lower_layers() {
    let path = Regex::new(r"\bcrate::(?:\{([^;]*)\};|(\w+))").unwrap();
    let mut imports = 0;
    for (folder, file, code) in sources() {
        assert!(!code.contains("super::super"), "{file}");
        for found in path.captures_iter(&code) {
            let names = found.get(1).or(found.get(2)).unwrap().as_str();
            for used in names
                .split(',')
                .map(str::trim)
                .filter(|used| *used != folder)
            {
                assert!(layer(used) < layer(&folder), "{file} imports {used}");
                imports += 1;
            }
        }
    }
    assert!(imports > 100);
}

#[test]
fn only_the_command_line_prints_or_touches_the_process() {
    let reserved = Regex::new(
        r"\b(clap|indicatif|ctrlc)::|\be?print(ln)?!|io::std(out|err)|set_hook|build_global|process::exit",
    ).unwrap();
    for (folder, file, code) in sources() {
        let found = reserved.find(&code).filter(|_| folder != "cli");
        assert_eq!(found, None, "{file}");
    }
}
