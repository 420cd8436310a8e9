//! The folder's files against `SHA256SUMS` and against the lock.

use std::collections::{BTreeMap, BTreeSet};

use crate::audit::findings::{Check, Finding, Findings};
use crate::audit::folder::AuditedFolder;
use crate::audit::inventory::Inventory;
use crate::store::layout::{self, SUMS};
use crate::store::seal;

pub fn check(inventory: &Inventory, findings: &mut Findings) {
    if !inventory.has(SUMS) {
        let what = "is missing: the run is not finished, or the file was removed";
        return findings.fail(Check::Files, Finding::new(SUMS, what));
    }
    let bytes = match inventory.bytes(SUMS) {
        Ok(bytes) => bytes,
        Err(error) => return findings.fail(Check::Files, Finding::unreadable(SUMS, &error)),
    };
    // The names in the list are only looked up here, never opened.
    let mut unlisted: BTreeMap<_, _> = inventory.result_files().collect();
    for (line, number) in String::from_utf8_lossy(&bytes)
        .split_inclusive('\n')
        .zip(1..)
    {
        let fault = match seal::parse_line(line)
            .map(|(listed, name)| (listed, name, unlisted.remove(name)))
        {
            None => Some(Finding::new(SUMS, "is not a hash, two spaces and a name").line(number)),
            Some((_, name, None)) => Some(Finding::new(
                name,
                format_args!("is missing, unsound or listed twice ({SUMS}, line {number})"),
            )),
            Some((listed, name, Some(found))) => (listed != found).then(|| {
                Finding::new(name, format_args!("its SHA-256 is not the one in {SUMS}"))
                    .values(listed, found)
            }),
        };
        findings.judge(Check::Files, fault);
    }
    for name in unlisted.keys() {
        findings.fail(
            Check::Files,
            Finding::new(name, format_args!("is not listed in {SUMS}")),
        );
    }
}

/// A file that the lock has no use for would be sealed and signed, but checked by nothing.
pub fn check_purpose(folder: &AuditedFolder, findings: &mut Findings) {
    let mut known = BTreeSet::from(layout::RESULT_FILES.map(String::from));
    for eval in &folder.evals {
        known.extend([
            layout::items(eval.dataset),
            layout::attempts(eval),
            layout::verdicts(eval),
            layout::stop(eval),
            layout::check(eval),
        ]);
    }
    for (name, _) in folder.inventory.result_files() {
        if !known.contains(name) && !name.starts_with(&format!("{}/", layout::EXECUTIONS)) {
            findings.fail(
                Check::Files,
                Finding::new(name, "belongs to no eval of the lock"),
            );
        }
    }
}
