//! From a README's table down to the weights.

use std::fs;

use super::{FILES, TABLE, family, score};
use crate::artifacts::tiny::Tiny;
use crate::support::{self, assert_has, exits};
use crate::workspace::Workspace;

const AUDIT: &str = "verify README.md --artifacts . --data sevens.jsonl --strict";

fn published() -> Workspace {
    let space = family();
    space.exits(0, &format!("{TABLE} --update README.md"));
    space
}

fn with_keys(space: &Workspace, names: &[&str]) {
    for name in names {
        let script = format!(
            "openssl genpkey -algorithm ed25519 -out {name}.pem && openssl pkey -in {name}.pem -pubout -out {name}.pub"
        );
        exits(
            0,
            assert_cmd::Command::new("sh")
                .args(["-c", &script])
                .current_dir(space.path("")),
        );
    }
}

/// Changes a file for as long as `check` runs.
fn while_changed(space: &Workspace, file: &str, from: &str, to: &str, check: impl FnOnce()) {
    let text = space.read(file);
    assert!(text.contains(from), "{from} is not in {file}");
    space.write(file, text.replacen(from, to, 1));
    check();
    space.write(file, text);
}

#[test]
fn one_command_catches_a_changed_digit_in_the_readme_a_device_file_and_a_run() {
    let space = published();
    assert_has(
        &space.exits(0, AUDIT).out,
        &[
            "Verified: table, inputs, files, lock",
            "so not verified: signature, replay.",
        ],
    );
    for (file, from, to, finding) in [
        (
            "README.md",
            "0.600",
            "0.700",
            "README.md, line 9: is not what its inputs give",
        ),
        (
            "README.md",
            "--min-retention 0.99",
            "--min-retention 0.59",
            "is not what its inputs give",
        ),
        (
            "devices.csv",
            "19.95",
            "29.95",
            "devices.csv: is not the file that the table was made from",
        ),
        (
            "run/quality.csv",
            "0.6,",
            "0.7,",
            "run: quality.csv: its SHA-256 is not the one in SHA256SUMS",
        ),
    ] {
        while_changed(&space, file, from, to, || {
            assert_has(&space.exits(1, AUDIT).out, &[finding])
        });
    }
    while_changed(&space, "README.md", "burette table", "burette run", || {
        assert_has(&space.exits(2, AUDIT).err, &["the command in the footer"])
    });
    while_changed(&space, "README.md", "layout 2)", "layout 3)", || {
        assert_has(&space.exits(2, AUDIT).err, &["install a newer Burette"])
    });
    assert_has(
        &space.exits(2, "verify devices.csv").err,
        &["holds no release table"],
    );
    exits(
        0,
        support::burette()
            .arg("verify")
            .arg(space.path("README.md"))
            .arg("--artifacts")
            .arg(space.path(FILES[1])),
    );
    space.model("a.gguf", Tiny::seeded(9));
    assert_has(
        &space.exits(1, AUDIT).out,
        &["its SHA-256 is not that of a.gguf"],
    );
}

#[test]
fn a_report_is_verified_as_a_table_is() {
    let space = family();
    space.exits(0, "report run --devices devices.csv --baseline F32 --flips 1 --title Mine --min-decode 15 --out page.html");
    space.exits(0, "verify page.html");
    while_changed(&space, "page.html", "19.95", "29.95", || {
        drop(space.exits(1, "verify page.html"))
    });
    while_changed(
        &space,
        "page.html",
        "content=\"Burette ",
        "content=\"Burette 9",
        || drop(space.exits(3, "verify page.html")),
    );
}

#[test]
fn the_evidence_is_shared_among_a_tables_runs() {
    let space = family();
    space.model("b.gguf", Tiny::seeded(1));
    space.write("more.jsonl", space.read("sevens.jsonl").replace('?', "!"));
    score(
        &space,
        "more",
        &["b.gguf"],
        "--dataset more.jsonl --grader math --limit 2",
        |_, _| true,
    );
    space.exits(0, "table run more --baseline a.gguf --update README.md");
    space.exits(0, &format!("{AUDIT} --data more.jsonl"));
    space.exits(0, "verify README.md --artifacts b.gguf");
    assert_has(
        &space.exits(1, "verify README.md --data devices.csv").out,
        &["is the file of none"],
    );
}

#[test]
fn a_download_is_named_as_a_scored_file_or_fails() {
    let space = family();
    fs::copy(space.path(FILES[2]), space.path("download.gguf")).unwrap();
    assert_has(
        &space.exits(0, "verify run --artifacts download.gguf").out,
        &["is the lock's a-q4.gguf (Q4_0), with accuracy 0.600 on sevens"],
    );
    space.model(
        "download.gguf",
        Tiny {
            width: 128,
            ..Tiny::default()
        },
    );
    assert_has(
        &space.exits(1, "verify run --artifacts download.gguf").out,
        &["download.gguf: is none of the scored files"],
    );
    space.exits(0, "verify run --artifacts .");
}

#[test]
#[ignore = "needs openssl"]
fn a_signed_table_cannot_be_made_again_from_other_inputs_nor_lose_its_signature() {
    let space = published();
    with_keys(&space, &["author", "other"]);
    assert_has(
        &space.exits(0, "sign README.md --key author.pem").out,
        &["Signed 3 files", "README.md.dsse.json"],
    );
    let audit = format!("{AUDIT} --key author.pub");
    space.write("README.md", space.read("README.md") + "More prose.\n");
    space.exits(0, &audit);
    space.exits(1, &format!("{AUDIT} --key other.pub"));
    space.write(
        "devices.csv",
        space.read("devices.csv").replace("19.95", "29.95"),
    );
    space.exits(1, "sign README.md --key other.pem");
    space.exits(0, &format!("{TABLE} --update README.md"));
    assert_has(
        &space.exits(1, &audit).out,
        &[
            "devices.csv: has changed since it was signed",
            "README.md#table: has changed",
        ],
    );
    fs::remove_file(space.path("README.md.dsse.json")).unwrap();
    assert_has(&space.exits(1, &audit).out, &["is not signed"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_signed_labs_rows_are_told_from_any_others() {
    let space = family();
    with_keys(&space, &["lab", "other"]);
    fs::create_dir(space.path("results")).unwrap();
    fs::copy(space.path("devices.csv"), space.path("results/lab.csv")).unwrap();
    let table = "table run --baseline F32 --devices results --lab-key lab.pub --strict";
    space.exits(0, "sign results --key other.pem");
    assert_has(
        &space.exits(1, table).out,
        &["unsigned", "lab.csv  (typed sheet)"],
    );
    space.exits(0, "sign results/lab.csv --key lab.pem");
    let signed = space.exits(0, table);
    assert!(
        signed.out.contains("(typed sheet, signed by key ")
            && !signed.out.contains("unsigned")
            && signed.err.is_empty()
    );
    while_changed(&space, "results/lab.csv", "19.95", "29.95", || {
        assert_has(&space.exits(1, table).out, &["unsigned"])
    });
}

#[test]
#[ignore = "needs openssl and jq"]
fn the_guides_commands_check_a_signature_without_burette() {
    let space = family();
    with_keys(&space, &["key"]);
    fs::rename(space.path("run"), space.path("RUN")).unwrap();
    space.exits(0, "sign RUN --key key.pem");
    let script = support::code_block("docs/audit.md", "openssl pkeyutl");
    let check = |code| {
        exits(
            code,
            assert_cmd::Command::new("sh")
                .args(["-ec", &script])
                .current_dir(space.path("")),
        )
    };
    assert_has(
        &check(0).out,
        &["Signature Verified Successfully", "quality.csv: OK"],
    );
    while_changed(&space, "RUN/quality.csv", "0.6,", "0.7,", || drop(check(1)));
    with_keys(&space, &["key"]);
    check(1);
}

#[test]
#[cfg(unix)]
fn a_folder_of_links_and_a_crlf_checkout_are_named_as_the_cause() {
    let space = published();
    let shell = |script: &str| {
        exits(
            0,
            assert_cmd::Command::new("sh")
                .args(["-ec", script])
                .current_dir(space.path("")),
        )
    };
    shell("cp -rs \"$PWD/run\" linked");
    let linked = space.exits(1, "verify linked").out;
    assert!(
        linked.contains("Hugging Face cache") && linked.matches("failed:").count() == 1,
        "{linked}"
    );
    shell(
        "git init -q . && git add run README.md devices.csv && git -c user.name=a -c user.email=a@example.org commit -qm a && git clone -qc core.autocrlf=true . kept",
    );
    space.exits(0, "verify kept/run");
    assert_has(
        &space.exits(1, "verify kept/README.md").out,
        &["devices.csv: has other line ends"],
    );
    shell(
        "git rm -q run/.gitattributes && git -c user.name=a -c user.email=a@example.org commit -qm b && git clone -qc core.autocrlf=true . changed",
    );
    let changed = space.exits(1, "verify changed/run").out;
    assert!(
        changed.contains("core.autocrlf") && changed.matches("failed:").count() == 1,
        "{changed}"
    );
    assert_has(&space.exits(2, "table changed/run").err, &["core.autocrlf"]);
}
