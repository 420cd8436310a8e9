//! `burette report`: what the file holds, and how it behaves in Chromium (`report/browser.js`).

use std::fmt::Write;

use serde_json::{Value, json};

use crate::artifacts::tiny::Tiny;
use crate::release::{self, FIGURES, TABLE, family, line, sheet};
use crate::support::{assert_has, exits, fabricate};
use crate::workspace::Workspace;

/// It would end a script, start a comment, leave an attribute and fill a template.
const HOSTILE: &str =
    "</script><!--<script><img src=x onerror=\"document.title='run'\">{{ 7 }}&amp;";
const HOSTILE_FILE: &str = "<img src=x onerror=alert(1)>.gguf";
const FILES: [&str; 4] = ["a.gguf", "a-q8.gguf", "a-q4.gguf", HOSTILE_FILE];
const PAIRED: &str = "report run --devices devices.csv --baseline a.gguf --out report.html";

fn scored(
    space: &Workspace,
    files: &[&str],
    dataset: &[&str],
    respond: fn(usize, usize) -> String,
) {
    let path = |name: &str| space.path(name).to_str().unwrap().to_owned();
    let models = files.iter().flat_map(|file| ["--model".into(), path(file)]);
    let dataset = [
        "--dataset".into(),
        path(dataset[0]),
        "--grader".into(),
        dataset[1].into(),
    ];
    let arguments = Vec::from_iter(models.chain(dataset));
    fabricate(&space.path("run"), &arguments, |artifact, _, item, _| {
        respond(artifact, item)
    });
}

/// Four artifacts that get 32, 31, 21 and 16 of 40 right, timed on two devices.
fn paired() -> Workspace {
    let space = Workspace::new(40);
    space.exits(0, "quantize a.gguf --to Q8_0 --out a-q8.gguf");
    space.exits(0, "quantize a.gguf --to Q4_0 --out a-q4.gguf");
    space.model(
        HOSTILE_FILE,
        Tiny {
            name: HOSTILE.into(),
            seed: 1,
            ..Tiny::default()
        },
    );
    scored(
        &space,
        &FILES,
        &["sevens.jsonl", "math"],
        |artifact, item| {
            let is_right = item < [32, 31, 20, 16][artifact] || (artifact, item) == (2, 39);
            format!("{HOSTILE} \\boxed{{{}}}", if is_right { 7 } else { 8 })
        },
    );
    let hashes = hashes(&space);
    let quoted = format!("\"{}\"", HOSTILE.replace('"', "\"\""));
    let mut sheet = "device,runtime,sha256,file,prompt_tokens,decode_tokens,decode_tokens_per_s,\
        decode_stddev,prefill_tokens_per_s,latency_ms,memory_bytes,failure\n"
        .to_owned();
    for (prompt, slower) in [(512, 0), (2048, 4)] {
        for (index, decode, megabytes) in
            [(0, 10, 2000), (1, 20, 1000), (2, 30, 600), (3, 15, 2500)]
        {
            // The third is known by its name only.
            let sha256 = if index == 2 { "" } else { &hashes[index] };
            let (file, decode) = (FILES[index], decode - slower);
            let (prefill, latency) = (decode * 10, 60_000 / decode);
            let figures = format!("{decode},0.25,{prefill},{latency},{megabytes}000000");
            writeln!(
                sheet,
                "Phone,llama.cpp,{sha256},{file},{prompt},100,{figures},"
            )
            .unwrap();
        }
    }
    writeln!(sheet, "Phone,llama.cpp,,stranger.gguf,512,100,50,,,,,").unwrap();
    writeln!(sheet, "{quoted},{quoted},{},,512,100,77,9,,,,", hashes[0]).unwrap();
    writeln!(
        sheet,
        "{quoted},{quoted},{},,512,100,,,,,,{quoted}",
        hashes[1]
    )
    .unwrap();
    space.write("devices.csv", sheet);
    space
}

fn hashes(space: &Workspace) -> Vec<String> {
    let lock = space.lock("run");
    let artifacts = lock["artifacts"].as_array().unwrap().iter();
    artifacts
        .map(|it| it["sha256"].as_str().unwrap().into())
        .collect()
}

fn data(space: &Workspace) -> Value {
    let page = space.read("report.html");
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn flips_of(data: &Value, artifact: usize) -> &[Value] {
    data["comparison"]["flips"][artifact - 1]["shown"]
        .as_array()
        .unwrap()
}

#[track_caller]
fn in_chromium(scenario: &str, space: &Workspace) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/report/browser.js");
    let mut node = assert_cmd::Command::new("node");
    exits(
        0,
        node.args([script, scenario])
            .arg(space.path("report.html"))
            .arg(HOSTILE),
    );
}

#[test]
fn the_page_is_the_same_every_time_and_holds_no_path_and_no_foreign_markup() {
    let space = paired();
    let command = PAIRED.replace(" run ", &format!(" {} ", space.path("run").display()));
    let report = |title| {
        let mut command = assert_cmd::Command::from_std(space.process(&command));
        exits(0, command.args(["--title", title]));
        space.read("report.html")
    };
    let page = report(HOSTILE);
    assert_eq!(page, report(HOSTILE));
    assert_eq!(page.matches("<script").count(), 2);
    assert_eq!(page.matches("</script").count(), 2);
    for absent in ["<img", "<!--", "https:", space.path("").to_str().unwrap()] {
        assert!(!page.contains(absent), "the page holds {absent}");
    }
    assert_has(
        &page,
        &["default-src 'none'", "Quality was measured on paper"],
    );
}

#[test]
fn the_figures_are_those_of_table_and_compare() {
    let space = paired();
    space.exits(0, PAIRED);
    let data = data(&space);
    let printed = |command| serde_json::from_str::<Value>(&space.exits(0, command).out).unwrap();
    let table = printed("table run --devices devices.csv --format json");
    let rows = data["rows"].as_array().unwrap();
    assert_eq!(rows.len(), table.as_array().unwrap().len());
    for (row, record) in rows.iter().zip(table.as_array().unwrap()) {
        let part = |list: &str, key| {
            row[key]
                .as_u64()
                .map_or(&Value::Null, |at| &data[list][at as usize])
        };
        let (timing, score) = (part("timings", "timing"), part("scores", "score"));
        assert_eq!(timing["decode"][0], record["decode_tokens_per_s"]);
        assert_eq!(score["score"], record["score"]);
        for key in ["match", "front", "flags"] {
            assert_eq!(row[key], record[key]);
        }
    }
    let compared = printed("compare run --baseline a.gguf --format json");
    assert_eq!(data["comparison"]["rows"], compared["rows"]);
}

#[test]
fn flips_are_capped_lost_ones_first_and_none_leaves_no_response_in_the_page() {
    let space = paired();
    space.exits(0, &format!("{PAIRED} --flips 2"));
    let lost = Value::from_iter(
        flips_of(&data(&space), 2)
            .iter()
            .map(|it| it["lost"].clone()),
    );
    assert_eq!(lost, json!([true, true, false]));
    assert!(space.read("report.html").contains("boxed{8}"));
    space.exits(0, &format!("{PAIRED} --flips 0"));
    assert!(!space.read("report.html").contains("boxed{"));
}

#[test]
fn a_long_response_keeps_its_beginning_and_its_end() {
    let space = Workspace::new(1);
    space.model("b.gguf", Tiny::seeded(1));
    scored(
        &space,
        &["a.gguf", "b.gguf"],
        &["sevens.jsonl", "math"],
        |artifact, _| format!("First {} \\boxed{{{}}}", "éa".repeat(2100), 7 + artifact),
    );
    space.exits(0, "report run --baseline a.gguf --out report.html");
    let data = data(&space);
    let response = flips_of(&data, 1)[0]["text"]["other"]["response"]
        .as_str()
        .unwrap();
    assert_has(
        response,
        &["First éa", "216 characters left out", "éa \\boxed{8}"],
    );
}

#[test]
fn neither_a_withheld_question_nor_a_response_that_quotes_it_is_in_the_page() {
    let space = Workspace::new(1);
    space.model("b.gguf", Tiny::seeded(1));
    let header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3";
    let questions = (0..16).map(|n| format!("Which is secret {n}?,quince,pear,plum,fig\n"));
    space.write(
        "quiz.csv",
        format!("{header}\n{}", String::from_iter(questions)),
    );
    scored(
        &space,
        &["a.gguf", "b.gguf"],
        &["quiz.csv", "choice"],
        |artifact, _| {
            format!(
                "Which is secret? The quince.\nAnswer: {}",
                ["A", "B"][artifact]
            )
        },
    );
    space.exits(0, "report run --baseline a.gguf --out report.html");
    let (page, data) = (space.read("report.html"), data(&space));
    assert!(!flips_of(&data, 1).is_empty());
    assert!(flips_of(&data, 1).iter().all(|flip| flip["text"].is_null()));
    assert!(!page.contains("secret") && !page.contains("quince"));
}

#[test]
fn bench_rows_pair_exactly_and_make_one_row() {
    let space = Workspace::new(1);
    scored(&space, &["a.gguf"], &["sevens.jsonl", "math"], |_, _| {
        "7".into()
    });
    let short = "--threads 1 --prompt-tokens 8 --decode-tokens 2 --latency-tokens 3";
    space.exits(0, &format!("bench run {short} --out bench.json"));
    space.exits(
        0,
        "report run --devices bench.json --require exact --out report.html",
    );
    let data = data(&space);
    assert_eq!(data["rows"].as_array().unwrap().len(), 1);
    for metric in ["prefill", "decode", "latency", "memory"] {
        assert!(data["timings"][0][metric][0].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_weak_match_exits_1_with_the_page_and_bad_input_exits_2_without() {
    let space = paired();
    for (arguments, cause) in [
        ("run --baseline nobody --out report.html", "nobody"),
        ("run --devices gone.csv --out report.html", "gone.csv"),
        ("nowhere --out report.html", "nowhere"),
        (
            "run --devices devices.csv --out devices.csv",
            "no HTML file",
        ),
        (
            "run --baseline a.gguf --min-score 1 --out report.html",
            "filters",
        ),
    ] {
        assert_has(
            &space.exits(2, &format!("report {arguments}")).err,
            &[cause],
        );
        assert!(!space.path("report.html").exists());
    }
    space.exits(1, &format!("{PAIRED} --require exact"));
    assert!(space.path("report.html").exists());
}

#[test]
#[ignore = "needs chromium and npm ci"]
fn the_page_works_by_mouse_and_keyboard_in_both_themes_and_on_a_phone() {
    let space = paired();
    space.exits(0, PAIRED);
    in_chromium("paired", &space);
}

#[test]
#[ignore = "needs chromium and npm ci"]
fn the_address_and_the_history_keep_every_choice() {
    let space = paired();
    space.exits(0, PAIRED);
    in_chromium("history", &space);
}

#[test]
#[ignore = "needs chromium and npm ci"]
fn limits_set_on_the_page_give_the_answer_and_the_digits_of_the_table() {
    let space = family();
    let flags = format!("{FIGURES},runtime_flags");
    let figures = [
        "100,10.25,0.1,2000 MB,type_k=f16 out=q4_0",
        "200,19.95,0.25,1000 MB,type_k=f16 out=q4_0",
        "300,30,0.3,600 MB,type_k=f16 out=q4_0",
    ];
    let mut rows = Vec::from_iter(
        release::FILES
            .into_iter()
            .zip(figures)
            .map(|(file, cells)| ("Phone", file, cells)),
    );
    rows.extend(
        ["Tablet", "Tin", "Toaster"]
            .into_iter()
            .flat_map(|device| release::FILES.map(|file| (device, file, "50,5,0.1,900 MB,"))),
    );
    sheet(&space, &flags, &rows);
    for share in ["0.99", "0.95", "0.6"] {
        space.exits(0, &format!("report run --baseline F32 --devices devices.csv --min-retention {share} --out report.html"));
        let cases = [("", ""), ("20", "2"), ("19.9", ""), ("15", "1.5"), ("25", ""), ("5", "0.5"), ("11", "0.7")].into_iter().flat_map(|(decode, memory)| {
            let limits = [("--min-decode ", decode, ""), ("--max-memory ", memory, "GB")].map(|(flag, value, unit)| if value.is_empty() { String::new() } else { format!("{flag}{value}{unit}") });
            let text = space.exits(0, &format!("{TABLE} --min-retention {share} {}", limits.join(" "))).out;
            ["Phone", "Tablet"].map(|device| json!({"device": device, "decode": decode, "memory": memory, "answer": line(&text, &format!("On {device}"))}))
        });
        space.write("answers.json", Value::from_iter(cases).to_string());
        in_chromium("release", &space);
    }
    assert_has(
        &space.exits(0, "table run --devices devices.csv").out,
        &["19.9 ± 0.2", "10.2 ± 0.1"],
    );
    in_chromium("details", &space);
}

#[test]
#[ignore = "needs chromium and npm ci"]
fn without_device_rows_the_page_leads_with_score_against_bits() {
    let space = paired();
    space.exits(0, "report run --out report.html");
    in_chromium("bare", &space);
}

#[test]
#[ignore = "needs chromium and npm ci"]
fn thousands_of_rows_are_paged_searched_and_drawn() {
    let space = paired();
    let hashes = hashes(&space);
    let mut sheet = "device,runtime_flags,sha256,prompt_tokens,decode_tokens_per_s\n".to_owned();
    for row in 0..6000 {
        let (device, threads, sha256) = (row / 600, row % 600 / 4, &hashes[row % 4]);
        writeln!(
            sheet,
            "Phone {device},threads={threads},{sha256},512,{}",
            row + 1
        )
        .unwrap();
    }
    space.write("devices.csv", sheet);
    space.exits(0, "report run --devices devices.csv --out report.html");
    in_chromium("large", &space);
}

#[test]
#[cfg(feature = "engine")]
#[ignore = "needs chromium and npm ci"]
fn a_perplexity_is_no_percentage_and_the_lowest_is_best() {
    let space = Workspace::new(1);
    for quant in ["Q8_0", "Q4_0"] {
        space.exits(
            0,
            &format!("quantize a.gguf --to {quant} --out {quant}.gguf"),
        );
    }
    space.exits(0, "run --model Q8_0.gguf --model Q4_0.gguf --baseline a.gguf --dataset starter-text --limit 12 --out run");
    space.exits(0, "report run --baseline a.gguf --out report.html");
    in_chromium("perplexity", &space);
}
