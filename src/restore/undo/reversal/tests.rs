use super::*;
use crate::store::{Kind, Writer};

/// `-` is nothing, `dir` a folder, `link` a link, and any other word a file with that content. A mode
/// may follow, as in `a:600`.
fn item(word: &str) -> Option<Item> {
    let (content, mode) = word.split_once(':').unwrap_or((word, "644"));
    let mode = u32::from_str_radix(mode, 8).unwrap();
    let id = Writer::hash(&mut content.as_bytes(), content.len() as u64).unwrap();
    match content {
        "-" => None,
        "dir" => Some(Item::folder(mode)),
        "link" => Some(Item {
            kind: Kind::Link,
            id,
            mode: 0,
        }),
        _ => Some(Item {
            kind: Kind::File,
            id,
            mode,
        }),
    }
}

/// Reads words such as `path=old>new`.
fn changes(written: &str) -> Vec<Change> {
    let change = |word: &str| {
        let (path, sides) = word.split_once('=').unwrap();
        let (old, new) = sides.split_once('>').unwrap();
        Change {
            path: path.into(),
            old: item(old),
            new: item(new),
        }
    };
    written.split_whitespace().map(change).collect()
}

/// `actions` are oldest first and separated by `;`. `now` has words such as `path=content`.
fn reversal_of(actions: &str, now: &str) -> Reversal {
    let changes: Vec<_> = actions.rsplit(';').flat_map(changes).collect();
    let entry = |word: &str| {
        let (path, content) = word.split_once('=').unwrap();
        (path.into(), item(content).unwrap())
    };
    let present = now.split_whitespace().map(entry).collect();
    reverse(&changes, &present, &mut |_| Ok(MergeOutcome::Binary)).unwrap()
}

fn conflicting(reversal: &Reversal, steps: &[Step]) -> Vec<BString> {
    let conflicts = reversal.conflicts_with(steps).into_iter();
    conflicts.map(|conflict| conflict.path).collect()
}

/// The case, the actions, the tree now, the plan, and the paths that conflict.
#[rustfmt::skip]
const CASES: &[[&str; 5]] = &[
    ["an edit",                       "f=a>b",              "f=b",          "f=b>a",             ""],
    ["a deletion",                    "f=a>-",              "",             "f=->a",             ""],
    ["a creation",                    "f=->a",              "f=a",          "f=a>-",             ""],
    ["a move",                        "f=a>- g=->a",        "g=a",          "f=->a g=a>-",       ""],
    ["other paths are left alone",    "f=a>b",              "f=b g=c",      "f=b>a",             ""],
    ["an edit already undone",        "f=a>b",              "f=a",          "",                  ""],
    ["a creation already undone",     "f=->a",              "",             "",                  ""],
    ["half undone",                   "f=a>b g=a>b",        "f=a g=b",      "g=b>a",             ""],
    ["a later edit",                  "f=a>b g=a>b",        "f=c g=b",      "f=c>a g=b>a",       "f"],
    ["a later deletion",              "f=a>b",              "",             "f=->a",             "f"],
    ["made again since",              "f=a>-",              "f=c",          "f=c>a",             "f"],
    ["a new file edited since",       "f=->a",              "f=b",          "f=b>-",             "f"],
    ["a link in a file's place",      "f=a>link",           "f=link",       "f=link>a",          ""],
    ["a later link",                  "f=a>b",              "f=link",       "f=link>a",          "f"],
    ["a mode",                        "f=a>a:600",          "f=a:600",      "f=a:600>a",         ""],
    ["a later mode",                  "f=a>b",              "f=b:600",      "f=b:600>a:600",     ""],
    ["a later edit after a mode",     "f=a>a:600",          "f=b:600",      "f=b:600>b",         ""],
    ["two modes",                     "f=a>a:600",          "f=a:640",      "f=a:640>a",         "f"],
    ["a removed folder",              "d=dir>- d/f=a>-",    "",             "d=->dir d/f=->a",   ""],
    ["a new folder",                  "d=->dir",            "d=dir",        "d=dir>-",           ""],
    ["a folder made again since",     "d=dir>- d/f=a>-",    "d=dir",        "d/f=->a",           ""],
    ["a folder's later mode",         "d=dir>dir:700",      "d=dir:750",    "d=dir:750>dir",     ""],
    ["a folder in a file's place",    "f=a>dir",            "f=dir",        "f=dir>a",           ""],
    ["a later folder for a file",     "f=a>-",              "f=dir",        "f=dir>a",           "f"],
    ["a later file for a folder",     "d=dir>-",            "d=a",          "d=a>dir",           "d"],
    ["two edits",                     "f=a>b; f=b>c",       "f=c",          "f=c>a",             ""],
    ["made and removed",              "f=->a; f=a>-",       "",             "",                  ""],
    ["there and back",                "f=a>b; f=b>a",       "f=a",          "",                  ""],
    ["the newer one already undone",  "f=a>b; f=b>c",       "f=b",          "f=b>a",             ""],
    ["an edit between two actions",   "f=a>b; f=x>c",       "f=c",          "f=c>a",             "f"],
    ["two actions on two paths",      "f=a>b; g=->a",       "f=b g=b",      "f=b>a g=b>-",       "g"],
];

#[test]
fn each_path_goes_back_and_later_work_conflicts() {
    for [case, actions, now, plan, conflicts] in CASES {
        let reversal = reversal_of(actions, now);
        assert_eq!(reversal.changes, changes(plan), "{case}");
        let conflicts: Vec<_> = conflicts.split_whitespace().collect();
        assert_eq!(conflicting(&reversal, &[]), conflicts, "{case}");
    }
}

#[test]
fn a_later_file_that_has_to_make_way_conflicts() {
    let reversal = reversal_of("f=a>dir f/made=->a", "f=dir f/made=a");
    let step = |path: &str, verb| Step {
        path: path.into(),
        verb,
        old: None,
        new: None,
        older_than: None,
    };
    let steps = [
        step("f", Verb::Create),
        step("f/made", Verb::Delete),
        step("f/later", Verb::Delete),
        step("f/empty", Verb::RemoveFolder),
    ];
    assert_eq!(conflicting(&reversal, &steps), ["f/later"]);
}
