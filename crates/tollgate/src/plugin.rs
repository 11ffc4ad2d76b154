//! What kubectl and its users expect of a plugin.

use crate::terminal::print;
use anyhow::Result;
use clap::{Arg, Command};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// The last line of a completion tells the shell whether to offer files too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

/// What the binary has been installed as.
pub enum Role {
    Itself,
    Plugin,
    /// kubectl runs this to complete the plugin's arguments.
    Completer,
}

impl Role {
    pub fn of(args: &[OsString]) -> Self {
        match args.first().and_then(|program| Path::new(program).file_stem()?.to_str()) {
            Some("kubectl-tollgate") => Self::Plugin,
            Some("kubectl_complete-tollgate") => Self::Completer,
            _ => Self::Itself,
        }
    }
}

/// The flag that `word` names, if the next word is its value.
fn awaiting_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let is_named = |arg: &&Arg| match word.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long),
        None => arg.get_short().is_some_and(|short| word == format!("-{short}")),
    };
    command.get_arguments().filter(|arg| arg.get_action().takes_values()).find(is_named)
}

/// Where the command stands among `words`, after any of its flags.
fn find_command(cli: &Command, words: &[String]) -> Option<usize> {
    let is_value = |at: usize| {
        let before = at.checked_sub(1).and_then(|before| words.get(before));
        before.is_some_and(|before| cli.get_subcommands().any(|command| awaiting_value(command, before).is_some()))
    };
    let (at, word) = words.iter().enumerate().find(|(at, word)| !word.starts_with('-') && !is_value(*at))?;
    cli.find_subcommand(word).map(|_| at)
}

fn words(args: &[OsString]) -> Vec<String> {
    args.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Lets flags come before the command, as in `tollgate -n shop status`.
pub fn put_command_first(cli: &Command, args: &mut [OsString]) {
    if let Some(flags) = find_command(cli, &words(args)).and_then(|at| args.get_mut(1..at + 2)) {
        flags.rotate_right(1);
    }
}

fn values(arg: &Arg) -> Vec<String> {
    arg.get_possible_values().iter().map(|value| value.get_name().into()).collect()
}

/// What may stand in place of the last word, and whether a file may too.
fn candidates(cli: &Command, words: &[String]) -> (Vec<String>, bool) {
    let (last, before) = words.split_last().map_or(("", words), |(last, before)| (last.as_str(), before));
    let command = find_command(cli, before).and_then(|at| cli.find_subcommand(before.get(at)?));
    let flag = command.zip(before.last()).and_then(|(command, word)| awaiting_value(command, word));
    let mut all: Vec<String> = match (command, flag) {
        (None, _) => cli.get_subcommands().map(|command| command.get_name().into()).collect(),
        (_, Some(flag)) => values(flag),
        (Some(command), None) if last.starts_with('-') => {
            command.get_arguments().filter_map(|arg| Some(format!("--{}", arg.get_long()?))).collect()
        }
        (Some(command), None) if before.last().is_some_and(|word| values_of_positionals(command).contains(word)) => {
            Vec::new()
        }
        (Some(command), None) => values_of_positionals(command),
    };
    all.retain(|candidate| candidate.starts_with(last));
    let names_a_file = |name: &clap::builder::Str| ["FILE", "PATH", "DIR"].contains(&name.as_str());
    (all, flag.and_then(Arg::get_value_names).is_some_and(|names| names.iter().any(names_a_file)))
}

fn values_of_positionals(command: &Command) -> Vec<String> {
    command.get_positionals().flat_map(values).collect()
}

pub fn complete(mut cli: Command, args: &[OsString]) -> Result<ExitCode> {
    cli.build();
    let (mut lines, files) = candidates(&cli, &words(args));
    lines.push(if files { WITH_FILES } else { WITHOUT_FILES }.into());
    print(&lines.join("\n")).map(|()| ExitCode::SUCCESS)
}
