//! The scores that a published table shows, read back from it. They are all that can be checked of a
//! table which an earlier Burette laid out.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Release;
use super::cells::{NOTHING, figure};
use crate::render::number::score;
use crate::render::text::one_line;

/// One line of a table, with each cell under its heading.
#[derive(Debug)]
pub struct ShownLine {
    title: String,
    file: String,
    sha256: String,
    cells: Vec<(String, String)>,
}

/// What a table of these inputs must show.
pub struct ExpectedScores {
    /// The cells are only those of the datasets.
    lines: Vec<ShownLine>,
    /// Every row's hash, dataset and headline score, which a report lists too.
    rows: BTreeSet<[String; 3]>,
}

/// A figure that is not what the inputs give.
pub struct Mismatch {
    pub place: String,
    pub expected: String,
    pub found: String,
}

impl Release<'_> {
    pub fn expected_scores(&self) -> ExpectedScores {
        let (mut lines, mut rows) = (Vec::new(), BTreeSet::new());
        for table in &self.tables {
            for line in &table.lines {
                let scores = table.columns.iter().zip(&line.scores);
                let cells = scores.filter_map(|(column, score)| {
                    let (metric, question) = (column.metric?, &self.request.question);
                    let value = score
                        .as_ref()
                        .and_then(|it| column.value(&it.row, question));
                    let text = value.map_or(NOTHING.into(), |value| figure(metric, value));
                    Some((one_line(&column.eval.dataset.name).into(), text))
                });
                lines.push(ShownLine {
                    title: one_line(&table.title()).into(),
                    file: one_line(&line.name).into(),
                    sha256: line.artifact.sha256.short(),
                    cells: cells.collect(),
                });
            }
        }
        for row in self
            .folders
            .iter()
            .flat_map(|folder| folder.rows())
            .flatten()
        {
            let dataset = one_line(&row.dataset).into();
            rows.insert([row.artifact_sha256.short(), dataset, score(row.score)]);
        }
        ExpectedScores { lines, rows }
    }
}

impl ExpectedScores {
    /// Checks a table in text or Markdown. Returns how many scores agree, and those that do not.
    pub fn check_text(&self, text: &str) -> (usize, Vec<Mismatch>) {
        let (release, rows): (Vec<_>, Vec<_>) = lines_of_text(text)
            .into_iter()
            .partition(|line| line.cell("95% interval").is_none());
        let (agreeing, mut mismatches) = self.check_lines(&release);
        mismatches.extend(rows.iter().filter_map(|line| {
            self.check_row(&line.sha256, line.cell("dataset")?, line.cell("score")?)
        }));
        (agreeing, mismatches)
    }

    /// Checks the data from which a report's script draws the page.
    pub fn check_page_data(&self, data: &Value) -> Vec<Mismatch> {
        let mut lines = Vec::new();
        for table in list(&data["release"]["tables"]) {
            let columns = list(&table["columns"]);
            let headings = Vec::from_iter(columns.iter().map(|column| word(&column["title"])));
            for index in 0..columns.first().map_or(0, |it| list(&it["cells"]).len()) {
                let cells = columns.iter().map(|column| word(&column["cells"][index]));
                lines.extend(ShownLine::new(
                    &word(&table["title"]),
                    &headings,
                    cells.collect(),
                ));
            }
        }
        let mut mismatches = self.check_lines(&lines).1;
        mismatches.extend(list(&data["scores"]).iter().filter_map(|row| {
            let sha256 = word(&row["artifact_sha256"]);
            let shown = score(row["score"].as_f64().unwrap_or(f64::NAN));
            self.check_row(
                sha256.get(..12).unwrap_or_default(),
                &word(&row["dataset"]),
                &shown,
            )
        }));
        mismatches
    }

    fn check_lines(&self, shown: &[ShownLine]) -> (usize, Vec<Mismatch>) {
        let (mut agreeing, mut mismatches) = (0, Vec::new());
        for index in 0..self.lines.len().max(shown.len()) {
            let name =
                |lines: &[ShownLine]| lines.get(index).map_or("no line".into(), ShownLine::name);
            let (expected, found) = (name(&self.lines), name(shown));
            let lines = self.lines.get(index).zip(shown.get(index));
            let Some((line, shown)) = lines.filter(|_| expected == found) else {
                let place = "a line of the table".into();
                mismatches.push(Mismatch {
                    place,
                    expected,
                    found,
                });
                continue;
            };
            for (dataset, expected) in &line.cells {
                let cell = shown.cell(dataset).unwrap_or("no column");
                if is_with_remark(cell, expected) {
                    agreeing += 1;
                } else {
                    mismatches.push(Mismatch {
                        place: format!("the score of {} on {dataset}", line.file),
                        expected: expected.clone(),
                        found: cell.into(),
                    });
                }
            }
        }
        (agreeing, mismatches)
    }

    fn check_row(&self, sha256: &str, dataset: &str, shown: &str) -> Option<Mismatch> {
        let rows = self.rows.iter();
        let own = rows.filter(|row| row[0] == sha256 && is_with_remark(dataset, &row[1]));
        let scores = Vec::from_iter(own.map(|row| &*row[2]));
        (!scores.contains(&shown)).then(|| Mismatch {
            place: format!("the score of {sha256} on {dataset}"),
            expected: scores.join(" or "),
            found: shown.into(),
        })
    }
}

impl ShownLine {
    /// `None` for a line that has no hash, such as the rule below the headings.
    fn new(title: &str, headings: &[String], cells: Vec<String>) -> Option<Self> {
        let is_hash =
            |cell: &&String| cell.len() == 12 && cell.bytes().all(|b| b.is_ascii_hexdigit());
        let column = headings.iter().position(|heading| heading == "sha256")?;
        Some(Self {
            title: title.into(),
            file: cells.get(column.checked_sub(1)?)?.clone(),
            sha256: cells.get(column).filter(is_hash)?.clone(),
            cells: headings.iter().cloned().zip(cells).collect(),
        })
    }

    fn name(&self) -> String {
        format!("{} ({}) of {}", self.file, self.sha256, self.title)
    }

    fn cell(&self, heading: &str) -> Option<&str> {
        let found = self
            .cells
            .iter()
            .find(|cell| is_with_remark(&cell.0, heading));
        Some(&found?.1)
    }
}

/// Whether `shown` is `text`, perhaps followed by something in parentheses.
fn is_with_remark(shown: &str, text: &str) -> bool {
    (shown.strip_prefix(text)).is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("))
}

/// A table is a paragraph whose first line has the heading `sha256`, and its title is the paragraph before.
fn lines_of_text(text: &str) -> Vec<ShownLine> {
    let (mut lines, mut title) = (Vec::new(), String::new());
    for paragraph in text.split("\n\n") {
        let mut rows = paragraph.lines().map(cells_of);
        let headings = rows.next().unwrap_or_default();
        lines.extend(rows.filter_map(|cells| ShownLine::new(&title, &headings, cells)));
        title = match paragraph.strip_prefix("### ") {
            Some(heading) => from_markdown(heading),
            None => paragraph.into(),
        };
    }
    lines
}

fn cells_of(line: &str) -> Vec<String> {
    match line.strip_prefix("| ").and_then(|it| it.strip_suffix(" |")) {
        Some(cells) => cells.split(" | ").map(from_markdown).collect(),
        None => {
            let cells = line.split("  ").map(str::trim);
            cells
                .filter(|cell| !cell.is_empty())
                .map(String::from)
                .collect()
        }
    }
}

fn from_markdown(text: &str) -> String {
    let parts = Vec::from_iter(text.split("\\\\").map(|part| part.replace('\\', "")));
    without_entities(&parts.join("\\"))
}

/// Undoes the escapes that a report's template and the Markdown writer make.
pub fn without_entities(text: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#x27;", "'"),
        ("&#x2f;", "/"),
        ("&amp;", "&"),
    ];
    (entities.iter()).fold(text.into(), |text, (entity, plain)| {
        text.replace(entity, plain)
    })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn word(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default()).into()
}
