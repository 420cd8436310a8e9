//! A table that is kept in a file: the whole file, the part between two markers, or a report.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use similar::TextDiff;

use super::shown::without_entities;
use crate::input::{read_text, unix_line_ends};
use crate::util::files;

const START: &str = "<!-- burette:table -->";
const END: &str = "<!-- /burette:table -->";
const LIMIT_BYTES: u64 = 1 << 30;

/// With `\n` for every line end, since git may have changed them.
#[derive(Clone)]
pub struct StoredTable {
    pub text: String,
    /// How many of the file's lines come before it.
    pub lines_before: usize,
    pub is_marked: bool,
}

impl StoredTable {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, LIMIT_BYTES)?;
        let Some(range) = between_markers(&text, path)? else {
            return Ok(Self {
                text,
                lines_before: 0,
                is_marked: false,
            });
        };
        let table = text[range.clone()].trim_start_matches('\n');
        let lines_before = text[..range.end - table.len()].matches('\n').count();
        Ok(Self {
            text: format!("{}\n", table.trim_end_matches('\n')),
            lines_before,
            is_marked: true,
        })
    }

    /// `current` as it would be stored here.
    pub fn normalized(&self, current: &str) -> String {
        let current = unix_line_ends(current);
        if self.is_marked {
            format!("{}\n", current.trim_matches('\n'))
        } else {
            current
        }
    }

    /// `None` if it is `current`.
    pub fn diff(&self, current: &str, path: &Path) -> Option<String> {
        let current = self.normalized(current);
        (self.text != current).then(|| {
            // Past the time limit the diff is still right, only longer.
            let diff = TextDiff::configure()
                .timeout(Duration::from_secs(2))
                .diff_lines(&self.text, &current);
            diff.unified_diff()
                .header(&path.display().to_string(), "current")
                .to_string()
        })
    }
}

/// What a stored report holds. All of it is untrusted.
pub struct StoredPage {
    pub footer: String,
    pub is_of_this_version: bool,
    pub data: serde_json::Value,
    /// The tables that a browser without JavaScript shows.
    pub text: String,
}

impl StoredPage {
    /// `None` if `page` is no report.
    pub fn parse(page: &str) -> Option<Self> {
        let between = |start: &str, end: &str| Some(page.split_once(start)?.1.split_once(end)?.0);
        let data = between(r#"<script id="data" type="application/json">"#, "</script>")?;
        let data: serde_json::Value = serde_json::from_str(data).ok()?;
        Some(Self {
            footer: data["footer"].as_str()?.into(),
            is_of_this_version: page.contains(concat!(
                "content=\"Burette ",
                env!("CARGO_PKG_VERSION"),
                "\""
            )),
            data,
            text: without_entities(between("<pre>", "</pre>").unwrap_or_default()),
        })
    }
}

pub fn with_markers(table: &str) -> String {
    format!("{START}\n\n{}\n\n{END}\n", table.trim_matches('\n'))
}

/// Replaces what stands between the markers, and leaves every other byte. Returns whether anything changed.
pub fn update(path: &Path, table: &str) -> Result<bool> {
    if !path.exists() {
        return files::write(path, with_markers(table)).map(|()| true);
    }
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let old = String::from_utf8(bytes)
        .ok()
        .with_context(|| format!("{} is not UTF-8; save it as that", path.display()))?;
    let Some(range) = between_markers(&old, path)? else {
        bail!(
            "{} has no place for the table; put these two lines where it should stand:\n{START}\n{END}",
            path.display()
        );
    };
    let line_end = if old[..range.start].ends_with("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let table =
        format!("\n{}\n\n", unix_line_ends(table).trim_matches('\n')).replace('\n', line_end);
    let new = [&old[..range.start], &table, &old[range.end..]].concat();
    if new != old {
        // A README that is a link stays one.
        files::write(&path.canonicalize()?, &new)?;
    }
    Ok(new != old)
}

fn between_markers(text: &str, path: &Path) -> Result<Option<Range<usize>>> {
    let (mut starts, mut ends, mut offset) = (Vec::new(), Vec::new(), 0);
    for line in text.split_inclusive('\n') {
        match line.trim_start_matches('\u{feff}').trim_end() {
            START => starts.push(offset + line.len()),
            END => ends.push(offset),
            _ => {}
        }
        offset += line.len();
    }
    match (&starts[..], &ends[..]) {
        ([], []) => Ok(None),
        (&[start], &[end]) if start <= end => Ok(Some(start..end)),
        _ => bail!(
            "{} must have the line {START} once, and {END} once below it",
            path.display()
        ),
    }
}
