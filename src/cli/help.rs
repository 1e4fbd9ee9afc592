//! `--help`, completions, the manual page and the command reference, all from the one definition.

use anyhow::Result;
use clap::{Command, CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::{Cli, Context, DONE};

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
        &["restore", "recover", "undo", "rescue", "export", "import"],
    ),
    (
        "Keep",
        &["name", "pin", "unpin", "gc", "prune", "verify", "stats"],
    ),
    ("For agents", &["hook", "mcp"]),
];

const FOOTER: &str = "\
Lost something? `claude-backup undo` reverts the agent's last change, and
`claude-backup recover PATH` brings a file or folder back.

A REF is a snapshot's number, the start of its id, its name, `latest`, `latest~2`
or `~2`, or a time such as `@10m`. `wt` is the working tree.

Exit codes: 0 done, 1 failed, 2 usage, 3 refused because of a conflict.";

#[derive(clap::Args)]
pub struct Args {
    /// A shell, or `man` or `markdown` for the reference
    #[arg(value_name = "SHELL")]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Elvish,
    Man,
    Markdown,
}

pub fn command() -> Command {
    let (command, heading) = (Cli::command(), anstyle::Style::new().bold().underline());
    let line = |name: &&str| {
        format!(
            "  {name:12} {}\n",
            command
                .find_subcommand(name)
                .and_then(Command::get_about)
                .unwrap_or_default()
        )
    };
    let groups: String = GROUPS
        .iter()
        .map(|(title, names)| {
            format!(
                "{heading}{title}:{heading:#}\n{}\n",
                names.iter().map(line).collect::<String>()
            )
        })
        .collect();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template).after_help(FOOTER)
}

pub fn completions(context: &Context, args: Args) -> Result<i32> {
    let mut output = Vec::new();
    let mut generate =
        |shell: Shell| clap_complete::generate(shell, &mut command(), "claude-backup", &mut output);
    match args.format {
        Format::Bash => generate(Shell::Bash),
        Format::Zsh => generate(Shell::Zsh),
        Format::Fish => generate(Shell::Fish),
        Format::Powershell => generate(Shell::PowerShell),
        Format::Elvish => generate(Shell::Elvish),
        Format::Man => output = manual()?,
        Format::Markdown => output = markdown().into_bytes(),
    }
    context.out.raw(&output);
    Ok(DONE)
}

/// A command's help, without the options that all have.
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
        .help_template("{usage}\n\n{all-args}");
    (
        about,
        own.render_help()
            .to_string()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
            .trim_end()
            .into(),
    )
}

fn markdown() -> String {
    let mut page = format!(
        "# Commands\n\n<!-- Generated: claude-backup completions markdown > docs/commands.md -->\n\n\
         Every command takes `-C DIR` (the project, even a deleted one), `-q` and `--json`.\n\n{FOOTER}\n"
    );
    for (title, names) in GROUPS {
        page += &format!("\n## {title}\n");
        for (name, (about, help)) in names.iter().map(|name| (name, own_help(name))) {
            page += &format!("\n### {name}\n\n{about}.\n\n```text\n{help}\n```\n");
        }
    }
    page
}

fn manual() -> Result<Vec<u8>> {
    use clap_mangen::roff::{Roff, roman};
    let (mut page, mut commands, man) = (Vec::new(), Roff::new(), clap_mangen::Man::new(command()));
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    for (title, names) in GROUPS {
        commands.control("SH", [title.to_uppercase().as_str()]);
        for (name, (about, help)) in names.iter().map(|name| (name, own_help(name))) {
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
