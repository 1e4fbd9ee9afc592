//! `--help`, completions, the manual page and the command reference, all from the one definition.

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::context::{Context, DONE};
use super::definition::{Cli, CompletionsArgs, HelpFormat};

const GROUPS: &[(&str, &[&str])] = &[
    (
        "Set up",
        &[
            "init",
            "install",
            "uninstall",
            "doctor",
            "keygen",
            "pause",
            "resume",
            "completions",
        ],
    ),
    ("Save", &["save", "push", "run", "watch"]),
    (
        "Look",
        &[
            "status", "list", "files", "show", "diff", "find", "bisect", "log", "browse",
            "projects", "check",
        ],
    ),
    (
        "Get back",
        &[
            "restore", "recover", "undo", "redo", "rescue", "export", "import",
        ],
    ),
    (
        "Keep",
        &["name", "pin", "unpin", "gc", "prune", "verify", "stats"],
    ),
    ("For agents", &["hook", "mcp"]),
    ("For editors", &["edited", "follow"]),
];

const FOOTER: &str = "\
Lost something? `claude-backup undo --turn` takes back what the agent did for your
last prompt, `claude-backup undo` its last change alone, and
`claude-backup recover PATH` brings a file or folder back.

A REF is a snapshot's number, the start of its id, its name, `latest`, `latest~2`
or `~2`, or a time such as `@10m`. `wt` is the working tree.

Exit codes: 0 done, 1 failed, 2 usage, 3 refused because of a conflict.";

const JSON_ERRORS: &str = "\
Under `--json`, a command that fails before it has a result prints
`{\"error\": {\"kind\": KIND, \"message\": TEXT}}`. KIND is `usage`, `conflict`, `busy`,
`not-found`, `bad-settings` or, for anything else, `failed`.";

pub fn command() -> Command {
    let command = Cli::command();
    let heading = anstyle::Style::new().bold().underline();
    let mut groups = String::new();
    for (title, names) in GROUPS {
        groups += &format!("{heading}{title}:{heading:#}\n");
        for name in *names {
            let about = command.find_subcommand(name).and_then(Command::get_about);
            groups += &format!("  {name:12} {}\n", about.unwrap_or_default());
        }
        groups.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template).after_help(FOOTER)
}

pub fn completions(context: &Context, args: CompletionsArgs) -> Result<i32> {
    let mut output = Vec::new();
    let mut generate =
        |shell: Shell| clap_complete::generate(shell, &mut command(), "claude-backup", &mut output);
    match args.format {
        HelpFormat::Bash => generate(Shell::Bash),
        HelpFormat::Zsh => generate(Shell::Zsh),
        HelpFormat::Fish => generate(Shell::Fish),
        HelpFormat::Powershell => generate(Shell::PowerShell),
        HelpFormat::Elvish => generate(Shell::Elvish),
        HelpFormat::Man => output = manual()?,
        HelpFormat::Schema => output = include_bytes!("../../settings.schema.json").into(),
        HelpFormat::Markdown => output = markdown().into_bytes(),
    }
    context.out.raw(&output);
    Ok(DONE)
}

/// A command's summary, and its help without the options that all have.
fn own_help(name: &str) -> (String, String) {
    let own = Cli::command()
        .find_subcommand(name)
        .cloned()
        .unwrap_or_default();
    let about = own.get_about().unwrap_or_default().to_string();
    let mut own = own
        .bin_name(format!("claude-backup {name}"))
        .disable_help_flag(true)
        .term_width(100)
        .help_template("{usage}\n\n{all-args}{after-help}");
    let help = own.render_help().to_string();
    let lines: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
    (about, lines.join("\n"))
}

fn markdown() -> String {
    let mut page = format!(
        "# Commands\n\n<!-- Generated: claude-backup completions markdown > docs/commands.md -->\n\n\
         Every command takes `-C DIR` (the project, even a deleted one), `-q`, `--json` and\n\
         `--identity FILE` (your key, to read what is encrypted on the remote).\n\n{FOOTER}\n\n{JSON_ERRORS}\n"
    );
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for name in *names {
            let (about, help) = own_help(name);
            page += &format!("\n### {name}\n\n{about}.\n\n```text\n{help}\n```\n");
        }
    }
    page
}

fn manual() -> Result<Vec<u8>> {
    use clap_mangen::roff::{Roff, roman};
    let man = clap_mangen::Man::new(command());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut commands = Roff::new();
    for (title, names) in GROUPS {
        commands.control("SH", [title.to_uppercase().as_str()]);
        for name in *names {
            let (about, help) = own_help(name);
            commands
                .control("SS", [*name])
                .text([roman(about)])
                .control("PP", [])
                .control("nf", [])
                .text([roman(help)])
                .control("fi", []);
        }
    }
    commands.to_writer(&mut page)?;
    man.render_extra_section(&mut page)?;
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        command().debug_assert();
        let defined: Vec<_> = Cli::command()
            .get_subcommands()
            .map(|command| command.get_name().to_string())
            .collect();
        assert_eq!(
            GROUPS
                .iter()
                .flat_map(|(_, names)| names.iter().copied())
                .collect::<Vec<_>>(),
            defined
        );
    }
}
