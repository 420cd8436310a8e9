use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::args::{TableArgs, open_all, word};
use super::terminal::Terminal;
use super::{Outcome, stdout};
use crate::audit::{Conclusion, Evidence, Published};
use crate::compare::distinct_evals;
use crate::device::table::{PairedTable, Pairs};
use crate::device::warn_of_each;
use crate::release::footer::Claims;
use crate::release::stored::{self, StoredTable};
use crate::release::{Cautions, Release, ReleaseRequest, Required};
use crate::render::Format;
use crate::store::{RunFolder, seal};
use crate::util::Reporter;

/// Put each artifact's score beside its speed and memory on devices
#[derive(clap::Args)]
pub struct Args {
    /// A section for each device, workload and dataset (paired), or one table a model and what to ship (release)
    /// [default: paired; with --baseline or a gate, release]
    #[arg(long, ignore_case = true)]
    layout: Option<Layout>,
    /// The output's format [default: text; with --check, what the file's ending stands for]
    #[arg(long, value_parser = word::<Format>(), ignore_case = true)]
    format: Option<Format>,
    /// Compare with the table in this file: print a diff and exit with 1 if it is stale
    #[arg(long, value_name = "FILE")]
    check: Option<PathBuf>,
    /// Write the table between the lines <!-- burette:table --> and <!-- /burette:table --> of this Markdown file
    #[arg(long, value_name = "FILE", conflicts_with = "check")]
    update: Option<PathBuf>,
    #[command(flatten)]
    pub inputs: TableArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    Paired,
    Release,
}

/// The start of a release table's command, as its footer gives it.
pub fn command(format: Format) -> Vec<&'static str> {
    let format = ["--format", format.into()]
        .into_iter()
        .filter(move |_| format != Format::Text);
    ["table", "--layout", "release"]
        .into_iter()
        .chain(format)
        .collect()
}

impl Args {
    /// For `verify`: the release table that these arguments give.
    pub fn make_again(&self, reporter: &dyn Reporter) -> Result<String> {
        let format = self.format.unwrap_or(Format::Text);
        let (folders, request) = (
            open_all(&self.inputs.folders)?,
            self.inputs.request(&command(format))?,
        );
        Release::new(
            &folders,
            &Pairs::read(&folders, &request.table, reporter)?,
            &request,
        )?
        .render(format)
    }
}

pub fn run(args: &Args) -> Result<Outcome> {
    let stored = args.check.as_deref().map(StoredTable::read).transpose()?;
    let is_marked = args.update.is_some() || stored.as_ref().is_some_and(|stored| stored.is_marked);
    let format = args.format.or(is_marked.then_some(Format::Md));
    let format = format
        .or_else(|| args.check.as_ref()?.extension()?.to_str()?.parse().ok())
        .unwrap_or(Format::Text);
    ensure!(
        args.update.is_none() || format == Format::Md,
        "--update writes Markdown; leave out --format"
    );
    let is_release = args.layout.map_or(args.inputs.is_for_release(), |layout| {
        layout == Layout::Release
    });
    ensure!(
        is_release || !args.inputs.is_for_release(),
        "--baseline, --model, --lab-key and a gate are for --layout release"
    );
    let (folders, request) = (
        open_all(&args.inputs.folders)?,
        args.inputs.request(&command(format))?,
    );
    let pairs = Pairs::read(&folders, &request.table, &Terminal)?;
    let mut older = None;
    let (text, cautions) = if is_release {
        let release = Release::new(&folders, &pairs, &request)?;
        if let Some((stored, path)) = stored.as_ref().zip(args.check.as_ref()) {
            older = check_older_layout(stored, path, &args.inputs.folders, &release)?;
        }
        release.warn_of_unpaired(&Terminal);
        warn_of_each(
            &Terminal,
            request.table.filters.why_no_workload(&pairs.rows),
        );
        (Some(release.render(format)?), Ok(release.cautions()))
    } else {
        let cautions = Cautions::of_pairs(&folders, &pairs, &request);
        cautions
            .iter()
            .for_each(|cautions| cautions.warn(&Terminal));
        (
            paired(
                &pairs,
                &request,
                format,
                stored.is_none() && args.update.is_none(),
            )?,
            cautions,
        )
    };
    let is_current = match (text, stored.zip(args.check.as_ref()), &args.update) {
        _ if older.is_some() => older == Some(Conclusion::Undecided),
        (Some(text), Some((stored, path)), _) => check(&stored, &text, path)?,
        (Some(text), _, Some(path)) => {
            let what = if stored::update(path, &text)? {
                "Updated"
            } else {
                "Nothing changed in"
            };
            Terminal.note(&format!("{what} {}", path.display()));
            true
        }
        (text, ..) => stdout::print(&text.unwrap_or_default()).map(|()| true)?,
    };
    let passes =
        meets_requirements(&args.inputs, &request, &folders, &pairs, || cautions)? && is_current;
    Ok(match older {
        Some(_) if passes => Outcome::Undecided,
        _ => Outcome::of(passes),
    })
}

/// Audits a table of an older layout, whose lines cannot be compared. Returns `None` for any other.
fn check_older_layout(
    stored: &StoredTable,
    path: &Path,
    runs: &[PathBuf],
    release: &Release,
) -> Result<Option<Conclusion>> {
    let Some(claims) = Claims::parse(&stored.text)?.filter(|claims| claims.has_older_layout) else {
        return Ok(None);
    };
    let published = Published {
        path,
        stored: stored.clone(),
        claims,
        runs: runs.into(),
        make_again: &|| release.render(Format::Md),
        expected_scores: &|| Ok(release.expected_scores()),
        page: None,
    };
    let findings = published.verify(&Evidence::default(), &Terminal)?;
    stdout::print(&findings.to_string())?;
    Ok(Some(findings.conclusion()))
}

/// It can have a million rows, so it is printed as it is made unless its text is needed.
fn paired(
    pairs: &Pairs,
    request: &ReleaseRequest,
    format: Format,
    is_printed: bool,
) -> Result<Option<String>> {
    let table = PairedTable::new(pairs, &request.table.filters, &Terminal);
    if let (Format::Csv | Format::Json, Some(note)) = (format, table.filter_note()) {
        Terminal.note(&note);
    }
    if is_printed {
        return stdout::stream(|out| table.write(format, out)).map(|()| None);
    }
    let mut bytes = Vec::new();
    table.write(format, &mut bytes)?;
    Ok(Some(String::from_utf8(bytes)?))
}

fn check(stored: &StoredTable, current: &str, path: &Path) -> Result<bool> {
    let claims = Claims::parse(&stored.text)?;
    let Some(diff) = stored.diff(current, path) else {
        return Ok(true);
    };
    Terminal.note(&format!("{} is stale", path.display()));
    let inputs = claims.iter().flat_map(|claims| &claims.inputs);
    let converted = inputs.filter(|(digits, path)| Claims::had_other_line_ends(digits, path));
    warn_of_each(
        &Terminal,
        converted.map(|(_, path)| format!("{} {}", path.display(), seal::LINE_ENDS)),
    );
    stdout::print(&diff).map(|()| false)
}

/// Warns of every check that is not met.
pub fn meets_requirements(
    args: &TableArgs,
    request: &ReleaseRequest,
    folders: &[RunFolder],
    pairs: &Pairs,
    cautions: impl FnOnce() -> Result<Cautions>,
) -> Result<bool> {
    let mut are_met = pairs.meet_requirements(&request.table, &Terminal);
    if args.requirements.strict {
        are_met &= cautions()?.pass_strictly(&Terminal);
    }
    if let Some(name) = &args.requirements.protocol {
        let shown = distinct_evals(folders)?
            .into_iter()
            .filter(|stored| request.table.filters.has_dataset(&stored.eval.dataset.name));
        let evals = Vec::from_iter(
            shown.map(|stored| (stored.eval, stored.items == stored.eval.protocol.items)),
        );
        let found = Required::open(name, &Terminal)?.check(&evals, &BTreeMap::new())?;
        are_met &= found.faults.is_empty();
        warn_of_each(&Terminal, found.unchecked);
        warn_of_each(
            &Terminal,
            found
                .faults
                .iter()
                .map(|fault| format!("--protocol is not met: {fault}")),
        );
    }
    Ok(are_met)
}
