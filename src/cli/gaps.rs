//! Puts a protection into words, the same for every command.

use super::output::{BOLD, GREEN, Output, RED, YELLOW, paint};
use crate::protection::{Gap, Protection, Share};
use crate::text;

pub fn headline(protection: &Protection) -> String {
    let survives = protection.survives();
    let verdict = if protection.is_whole() {
        paint(GREEN.bold(), "Safe:")
    } else if survives.deleted_project == Share::None {
        paint(RED.bold(), "Not protected:")
    } else {
        paint(YELLOW.bold(), "Not fully protected:")
    };
    // Hooks that are off change nothing about what is saved, but all about what will be.
    let for_now = if !protection.is_whole() && survives.lost_machine == Share::All {
        "for now, "
    } else {
        ""
    };
    format!("{verdict} {for_now}{}.", survives.sentence())
}

pub fn print_gaps<'a>(out: &Output, title: &str, gaps: impl IntoIterator<Item = &'a Gap>) {
    let lines = |gap: &Gap| {
        let message = paint(YELLOW, &gap.message);
        format!("\n  {message}\n    {}", text::printable(&gap.fix))
    };
    let listed: String = gaps.into_iter().map(lines).collect();
    if !listed.is_empty() {
        out.say(format!("\n{}{listed}", paint(BOLD, title)));
    }
}
