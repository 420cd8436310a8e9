//! The report: one HTML file with its data, style and script inside.

mod data;
mod flips;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use minijinja::{Environment, context};
use sha2::{Digest, Sha256};

use self::data::Data;
use super::scores;
use crate::device::table::PairedTable;
use crate::release::Release;
use crate::render::Format;
use crate::store::RunFolder;
use crate::util::Reporter;

pub use self::flips::Baseline;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TEMPLATE: &str = include_str!("report/page/index.html");
const STYLE: &str = include_str!("report/page/style.css");
/// Each after the modules that it imports.
const MODULES: &[&str] = &[
    include_str!("report/page/dom.js"),
    include_str!("report/page/format.js"),
    include_str!("report/page/state.js"),
    include_str!("report/page/data.js"),
    include_str!("report/page/scale.js"),
    include_str!("report/page/labels.js"),
    include_str!("report/page/marks.js"),
    include_str!("report/page/details.js"),
    include_str!("report/page/chart.js"),
    include_str!("report/page/plots.js"),
    include_str!("report/page/table.js"),
    include_str!("report/page/results.js"),
    include_str!("report/page/changes.js"),
    include_str!("report/page/recommend.js"),
    include_str!("report/page/release.js"),
    include_str!("report/page/controls.js"),
    include_str!("report/page/main.js"),
];

/// The same inputs give the same bytes: the page holds no clock time and no path of this machine.
pub fn render(
    title: &str,
    table: &PairedTable,
    release: &Release,
    folders: &[RunFolder],
    baseline: Option<Baseline>,
    reporter: &dyn Reporter,
) -> Result<String> {
    let data = Data::new(table, release, folders, baseline, reporter)?;
    // A browser hashes the text after it has made every line end a line feed.
    let (script, style) = (script(), STYLE.replace('\r', ""));
    let variables = context! {
        title,
        version => VERSION,
        notes => table.notes(),
        release => release.render(Format::Text)?,
        scores => scores::of_rows(&data.quality_rows()),
        // Without a `<`, no text can end the element that holds it.
        data => serde_json::to_string(&data)?.replace('<', "\\u003c"),
        script_hash => policy_hash(&script),
        style_hash => policy_hash(&style),
        script,
        style,
    };
    // The name's ending makes the template escape whatever is not marked safe.
    Ok(Environment::new().render_named_str("index.html", TEMPLATE, variables)? + "\n")
}

/// The modules as one. For this, each import is one line, and top-level names are unique.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    lines
        .filter(|line| !line.starts_with("import "))
        .flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"])
        .collect()
}

/// How the page's content security policy names the only script and style that may apply.
fn policy_hash(text: &str) -> String {
    format!("sha256-{}", BASE64.encode(Sha256::digest(text)))
}
