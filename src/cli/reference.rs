//! `docs/cli.md`, made from the argument definitions.

use clap::{Arg, CommandFactory};

use super::Cli;
use crate::render::Column::Left;
use crate::render::{Grid, markdown};

fn reference() -> String {
    let mut root = Cli::command();
    root.build();
    let mut page = format!(
        "# Commands\n\nA test writes this page from the program's own help: `BURETTE_RECORD=1 scripts/test reference`.\n\n{}\n\nEvery command takes `--quiet`, which leaves only results, warnings and errors, and `--verbose`, which adds llama.cpp's log.\n",
        root.get_after_help().unwrap()
    );
    for command in root
        .get_subcommands()
        .filter(|command| command.get_name() != "help" && !command.is_hide_set())
    {
        let mut grid = Grid::new(&[Left("argument"), Left("meaning")]);
        let arguments = command
            .get_arguments()
            .filter(|arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help");
        grid.rows
            .extend(arguments.map(|arg| vec![arg.to_string(), meaning(arg)]));
        page += &format!(
            "\n## burette {}\n\n{}.",
            command.get_name(),
            command.get_about().unwrap()
        );
        page.extend(command.get_after_help().map(|more| format!(" {more}")));
        page += &format!("\n\n{}", markdown::render(&grid));
    }
    page
}

fn meaning(arg: &Arg) -> String {
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        let words: Vec<_> = arg
            .get_possible_values()
            .iter()
            .map(|word| word.get_name().to_owned())
            .collect();
        meaning.extend((!words.is_empty()).then(|| format!(" [one of: {}]", words.join(", "))));
        meaning.extend(
            arg.get_default_values()
                .iter()
                .map(|value| format!(" [default: {}]", value.display())),
        );
    }
    meaning
}

#[test]
fn the_command_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");
    if std::env::var_os("BURETTE_RECORD").is_some() {
        std::fs::write(path, reference()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == reference(),
        "docs/cli.md is stale; its first lines say how to write it again"
    );
}
