//! Settings under which a likelihood would not be the one that was asked for.

use std::fs;

use super::{CLOZE, PERPLEXITY, space};
use crate::artifacts::tiny::Tiny;
use crate::support::{assert_has, data};

#[test]
fn a_setting_that_the_method_does_not_read_is_never_dropped_in_silence() {
    let space = space(0);
    let lock = format!(
        "lock --model a.gguf {}",
        PERPLEXITY.replace("--threads 1", "")
    );
    for flag in ["--chat on", "--thinking on", "--shots 2"] {
        let refused = space.exits(2, &format!("{lock} {flag} --out o"));
        assert_has(&refused.err, &["has no effect on text"]);
    }
    let warned = space.exits(0, &format!("{lock} --max-tokens 9 --out o"));
    assert_has(&warned.err, &["`max_tokens = 9` has no effect on text"]);
}

#[test]
#[ignore = "needs BURETTE_TEST_DATA"]
fn options_are_not_scored_where_the_model_would_begin_to_think() {
    for (template, has_switch) in [
        ("Qwen-Qwen3-0.6B", true),
        ("google-gemma-4-31B-it", true),
        ("openai-gpt-oss-120b", false),
    ] {
        let space = space(3);
        let template = fs::read_to_string(data(&format!("templates/{template}.jinja"))).ok();
        space.model(
            "a.gguf",
            Tiny {
                template,
                ..Tiny::default()
            },
        );
        let run = format!("run --model a.gguf {CLOZE} --chat on");
        let thinking = if has_switch { "--thinking on" } else { "" };
        let refused = space.exits(2, &format!("{run} {thinking} --out on"));
        assert_has(&refused.err, &["--thinking off"]);
        if has_switch {
            space.exits(0, &format!("{run} --thinking off --out off"));
        }
    }
}
