//! The texts with which a model sets its thinking apart from its answer.
//!
//! A released grader must keep its verdicts, so the markers that it cuts can never grow. An attempt
//! stores any others, and they are rewritten as `<think>` tags before the grader sees it.

use std::borrow::Cow;

use burette_scorers::THINKING_MARKERS;
use serde::{Deserialize, Serialize};

/// gpt-oss's channels, which the graders cut too.
const HARMONY: (&str, &str) = (
    "<|channel|>analysis<|message|>",
    "<|channel|>final<|message|>",
);

/// What opens the thinking, what closes it, and what ends the answer.
const REWRITTEN: [[&str; 3]; 5] = [
    ["<thought>", "</thought>", ""],
    ["<mm:think>", "</mm:think>", ""],
    ["<|inner_prefix|>", "<|inner_suffix|>", ""],
    [
        "Here are my reasoning steps:",
        "[BEGIN FINAL RESPONSE]",
        "[END FINAL RESPONSE]",
    ],
    ["", "<|START_RESPONSE|>", "<|END_RESPONSE|>"],
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Markers {
    /// Empty where only the answer's beginning is marked.
    pub open: String,
    pub close: String,
    /// What follows the answer, if anything.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub end: String,
}

impl Default for Markers {
    fn default() -> Self {
        Self::new(THINKING_MARKERS[0])
    }
}

impl Markers {
    pub fn new((open, close): (&str, &str)) -> Self {
        let known = REWRITTEN.iter().find(|known| known[1] == close);
        Self {
            open: open.into(),
            close: close.into(),
            end: known.map_or("", |known| known[2]).into(),
        }
    }

    fn cut_by_graders() -> impl Iterator<Item = (&'static str, &'static str)> {
        THINKING_MARKERS.into_iter().chain([HARMONY])
    }

    /// The opening and closing markers of every model that Burette knows by name.
    pub fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
        let rewritten = REWRITTEN.iter().map(|&[open, close, _]| (open, close));
        Self::cut_by_graders().chain(rewritten.filter(|(open, _)| !open.is_empty()))
    }

    /// The markers to store with a response that was made under these, if it needs any.
    pub fn to_store(&self, response: &str) -> Option<Self> {
        if Self::cut_by_graders().all(|pair| pair != (&*self.open, &*self.close)) {
            return Some(self.clone());
        }
        let found = REWRITTEN.iter().find(|[open, close, _]| {
            response.contains(close) || !open.is_empty() && response.trim_start().starts_with(open)
        });
        found.map(|&[open, close, _]| Self::new((open, close)))
    }

    pub fn is_harmony(&self) -> bool {
        self.close == HARMONY.1
    }

    /// What a thinking budget writes. Models close their thinking on a new line, and after a
    /// marker in mid-sentence SmolLM3 begins a new turn.
    pub fn closing_text(&self) -> String {
        let before = if self.is_harmony() {
            "<|end|><|start|>assistant"
        } else {
            "\n"
        };
        format!("{before}{}", self.close)
    }

    /// The response as a grader is to see it.
    pub fn rewritten<'r>(markers: Option<&Self>, response: &'r str) -> Cow<'r, str> {
        let Some(Self { open, close, end }) = markers.filter(|own| !own.close.is_empty()) else {
            return response.into();
        };
        let ended = response.rsplit_once(end).filter(|_| !end.is_empty());
        let response = ended.map_or(response, |(answer, _)| answer.trim_end());
        let (think, end_think) = THINKING_MARKERS[0];
        // The closing marker goes first, since it may contain the opening one.
        let parts = response.split(close).map(|part| match &**open {
            "" => part.into(),
            open => part.replace(open, think),
        });
        Vec::from_iter(parts).join(end_think).into()
    }
}

#[cfg(test)]
mod tests {
    use burette_scorers::{Grader, Reference, Start};

    use super::*;

    fn answer(markers: Markers, response: &str, start: Start) -> Option<String> {
        let response = Markers::rewritten(markers.to_store(response).as_ref(), response);
        let exact = Grader::named("exact").unwrap();
        let verdict = exact.grade(&Reference::gold("Oslo"), &response, start);
        verdict.unwrap().extracted
    }

    #[test]
    fn every_known_format_leaves_the_answer_even_with_no_template() {
        let mut responses = Vec::from_iter(Markers::known().map(Markers::new).map(|own| {
            format!(
                "{}\nBergen?{}\nOslo\n{}",
                own.open,
                own.closing_text(),
                own.end
            )
        }));
        responses.push("<|START_RESPONSE|>Oslo<|END_RESPONSE|>".into());
        responses.push("Bergen?\n[BEGIN FINAL RESPONSE]\nOslo".into());
        for response in responses {
            let found = answer(Markers::default(), &response, Start::Answer);
            assert_eq!(found.as_deref().map(str::trim), Some("Oslo"), "{response}");
        }
    }

    #[test]
    fn thinking_under_any_name_has_no_answer_until_it_closes() {
        let own = || Markers::new(("MUSE", "END MUSE"));
        assert_eq!(answer(own(), "Oslo", Start::Thinking), None);
        assert_eq!(answer(own(), "MUSE Oslo", Start::Answer), None);
        assert_eq!(
            answer(Markers::default(), "<thought>Oslo", Start::Answer),
            None
        );
        let closed = answer(own(), "MUSE Bergen END MUSE Oslo", Start::Answer);
        assert_eq!(closed.as_deref(), Some("Oslo"));
    }
}
