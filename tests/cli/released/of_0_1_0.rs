//! What Burette 0.1.0 stored.

use std::fs;

use super::{copy, released, run_in};
use crate::support::assert_has;

#[test]
fn its_folders_verify_and_replay() {
    let replay = if cfg!(feature = "engine") {
        " --replay 8"
    } else {
        ""
    };
    for folder in ["finished", "q4-cache", "drift"] {
        run_in(
            &released().join("0.1.0"),
            0,
            &format!("verify {folder} --artifacts ../inputs{replay}"),
        );
    }
}

#[test]
fn no_kl_gate_passes_on_a_row_whose_baseline_had_the_quantized_cache_too() {
    let folder = released().join("0.1.0");
    let gate = "--baseline a.gguf --metric kl --max-drop 9";
    run_in(&folder, 0, &format!("compare finished {gate}"));
    let printed = run_in(&folder, 3, &format!("compare q4-cache {gate}"));
    assert_has(&printed.out, &["hides what the cache loses"]);
}

#[test]
#[cfg(feature = "engine")]
fn its_folders_are_left_as_they_are_or_taken_up_where_they_stopped() {
    let copy = copy();
    let folder = copy.path().join("0.1.0");
    run_in(&folder, 0, "run job.toml --locked --out finished");
    run_in(&folder, 0, "drift finished --baseline a.gguf --out drift");
    for seal in ["finished/SHA256SUMS", "drift/SHA256SUMS"] {
        let [now, then] = [&folder, &released().join("0.1.0")]
            .map(|it| fs::read_to_string(it.join(seal)).unwrap());
        assert_eq!(now, then);
    }
    let printed = run_in(&folder, 0, "run long.toml --threads 1 --out stopped");
    assert_has(&printed.err, &["19 of 24 attempts are stored already"]);
    run_in(
        &folder,
        0,
        "verify stopped --artifacts ../inputs --replay 24",
    );
}

#[test]
fn its_table_and_report_are_checked_by_their_scores_and_never_called_verified() {
    let copy = copy();
    let folder = copy.path().join("0.1.0");
    let check = "table finished --baseline a.gguf --devices devices.csv --check README.md";
    run_in(&folder, 3, check);
    for name in ["README.md", "report.html"] {
        let printed = run_in(&folder, 3, &format!("verify {name} --key key.pub")).out;
        assert_has(
            &printed,
            &[
                "6 scores are what its inputs give",
                "were not checked",
                "passed       signature",
            ],
        );
        assert!(!printed.contains("Verified"));

        let (path, verify) = (folder.join(name), format!("verify {name}"));
        let text = fs::read_to_string(&path).unwrap();
        // A report has each score several times, in its text and in its data.
        for score in ["537.485", "\"score\":537.48"] {
            for (place, _) in text.match_indices(score) {
                fs::write(
                    &path,
                    text[..place].to_owned() + &text[place..].replacen("537", "437", 1),
                )
                .unwrap();
                run_in(&folder, 1, &verify);
            }
        }
        fs::write(&path, text.replacen("537.485", "437.485", 1)).unwrap();
        assert_has(
            &run_in(&folder, 1, &verify).out,
            &["the score of a.gguf on text", "found 437.485"],
        );
        if name == "README.md" {
            run_in(&folder, 1, check);
        }
        fs::write(&path, text).unwrap();

        let update = printed.split("This updates it: burette ").nth(1).unwrap();
        run_in(&folder, 0, update.lines().next().unwrap());
        fs::remove_file(folder.join(format!("{name}.dsse.json"))).unwrap();
        run_in(&folder, 0, &verify);
    }
}
