//! The answer in words, and families of models.

use serde_json::json;

use super::{PAIR, column, json_of, scored, space};
use crate::artifacts::tiny::Tiny;
use crate::support::assert_has;
use crate::workspace::SEVENS;

#[test]
fn artifacts_that_cannot_be_told_apart_are_grouped() {
    let space = space(60);
    let ranking = |out: &str, lost: [usize; 3]| {
        scored(
            &space,
            out,
            &format!("{PAIR} --model c.gguf"),
            |artifact, item, _| item >= lost[artifact],
        );
        let compare = format!("compare {out} --baseline a");
        (
            json_of(&space, 0, &compare)["rankings"][0].clone(),
            space.exits(0, &compare).out,
        )
    };
    let (found, text) = ranking("o", [2, 30, 0]);
    assert_eq!(found["groups"], json!([["c.gguf", "a.gguf"], ["b.gguf"]]));
    assert!(
        text.ends_with("c.gguf and a.gguf cannot be told apart; then b.gguf\n"),
        "{text}"
    );
    assert_has(&text, &["task score"]);
    // Six lost answers have p = 0.03, which among three comparisons may be luck.
    assert_eq!(ranking("p", [0, 6, 3]).0["told_apart"], json!([]));
    let (found, text) = ranking("q", [0, 8, 4]);
    assert_eq!(found["groups"], json!([["a.gguf", "c.gguf", "b.gguf"]]));
    assert_has(&text, &["except that a.gguf is better than b.gguf"]);
}

#[test]
fn over_a_family_each_model_has_its_own_baseline() {
    let space = space(10);
    for (name, model) in [("b", "Large"), ("c", "Stray")] {
        space.model(
            &format!("{name}.gguf"),
            Tiny {
                name: model.into(),
                ..Tiny::default()
            },
        );
    }
    for name in ["a", "b", "c"] {
        space.exits(
            0,
            &format!("quantize {name}.gguf --to Q8_0 --out {name}8.gguf"),
        );
    }
    scored(
        &space,
        "o",
        &format!("{PAIR} --model a8.gguf --model b8.gguf"),
        |artifact, item, _| item < [4, 9, 3, 7][artifact],
    );
    let result = json_of(&space, 0, "compare o --baseline F32");
    assert_eq!(
        (column(&result, "baseline"), column(&result, "difference")),
        (json!(["a.gguf", "b.gguf"]), json!([-0.1, -0.2]))
    );
    assert_eq!(result["rankings"][1]["of"], "Large");
    space.exits(0, "report o --baseline F32 --out o.html");
    assert_has(&space.read("o.html"), &["\"baseline\":\"b.gguf\""]);

    scored(
        &space,
        "p",
        &format!("--model c8.gguf {SEVENS}"),
        |_, _, _| true,
    );
    space.exits(0, "compare o --baseline F32 --artifact Q8_0 --max-drop 0.8");
    assert_has(
        &space
            .exits(3, "compare o p --baseline F32 --max-drop 0.8")
            .out,
        &["c8.gguf is left out"],
    );
}
