//! The tools that make and read text.

use std::io;

use super::call::{Call, Tool, require};

pub fn tool(name: &str) -> Option<Tool> {
    Some(match name {
        "cat" => cat,
        "cmp" => cmp,
        "echo" => echo,
        "grep" => grep,
        "head" => head,
        "printf" => printf,
        "sed" => sed,
        "seq" => seq,
        "tail" => tail,
        "tee" => tee,
        "wc" => count_lines,
        "xargs" => join_words,
        _ => return None,
    })
}

fn cat(call: &mut Call) -> io::Result<()> {
    let content = call.content()?;
    call.streams.out.extend(content);
    Ok(())
}

fn cmp(call: &mut Call) -> io::Result<()> {
    let [left, right] = <[String; 2]>::try_from(call.operands.clone()).unwrap();
    let is_same = call.read(&left)? == call.read(&right)?;
    require(is_same, format!("{left} and {right} differ"))
}

fn echo(call: &mut Call) -> io::Result<()> {
    call.say(call.operands.join(" "));
    Ok(())
}

/// Of a basic regular expression, as `grep` and `sed` take them.
fn regex(pattern: &str) -> regex_lite::Regex {
    let literal = regex_lite::Regex::new("[(){}+?|]").unwrap();
    regex_lite::Regex::new(&literal.replace_all(pattern, r"\$0")).unwrap()
}

fn grep(call: &mut Call) -> io::Result<()> {
    call.accept("cqox");
    let pattern = call.operands.remove(0);
    let regex = match call.has('x') {
        true => regex(&format!("^{pattern}$")),
        false => regex(&pattern),
    };
    let text = call.text()?;
    let lines = Vec::from_iter(text.lines().filter(|line| regex.is_match(line)));
    if call.has('c') {
        call.say(lines.len());
    } else if !call.has('q') {
        for line in &lines {
            let matched = regex.find(line).unwrap().as_str();
            call.say(if call.has('o') { matched } else { line });
        }
    }
    require(!lines.is_empty(), format!("no {pattern:?} in {text:.2000}"))
}

fn head(call: &mut Call) -> io::Result<()> {
    call.accept("c:1");
    let Some(count) = call.value('c') else {
        let text = call.text()?;
        call.say(text.lines().next().unwrap_or_default());
        return Ok(());
    };
    let mut bytes = vec![0; count.parse().unwrap()];
    match call.operands[0].as_str() {
        "/dev/urandom" => fastrand::fill(&mut bytes),
        other => assert_eq!(other, "/dev/zero"),
    }
    call.streams.out.extend(bytes);
    Ok(())
}

fn tail(call: &mut Call) -> io::Result<()> {
    call.accept("1");
    let text = call.text()?;
    call.say(text.lines().last().unwrap_or_default());
    Ok(())
}

/// Knows `%s`, `%%`, `%0Nd`, and escapes with a letter or in octal.
fn printf(call: &mut Call) -> io::Result<()> {
    call.accept("");
    let (format, values) = call.operands.split_first().unwrap();
    let mut values = values.iter();
    let piece = regex_lite::Regex::new(r"(?s)%0\d+d|%.|\\[0-7]{1,3}|\\.|.").unwrap();
    for found in piece.find_iter(format) {
        call.streams.out.extend(match found.as_str().as_bytes() {
            b"%%" => b"%".to_vec(),
            b"%s" => values.next().unwrap().clone().into_bytes(),
            [b'%', b'0', width @ .., b'd'] => {
                let width = str::from_utf8(width).unwrap().parse().unwrap();
                format!("{:0>width$}", values.next().unwrap()).into_bytes()
            }
            br"\n" => b"\n".to_vec(),
            br"\r" => b"\r".to_vec(),
            br"\t" => b"\t".to_vec(),
            br"\\" => br"\".to_vec(),
            [b'\\', b'0'..=b'7', ..] => vec![u8::from_str_radix(&found.as_str()[1..], 8).unwrap()],
            [b'%' | b'\\', _, ..] => panic!("{format} needs `Sandbox::bash`"),
            other => other.to_vec(),
        });
    }
    assert_eq!(values.next(), None, "{format} needs `Sandbox::bash`");
    Ok(())
}

/// One substitution, of the first match in each line.
fn sed(call: &mut Call) -> io::Result<()> {
    call.accept("i:");
    let script = call.operands.remove(0);
    let ["s", pattern, new, ""] = Vec::from_iter(script.split(&script[1..2]))[..] else {
        panic!("{script} needs `Sandbox::bash`");
    };
    let regex = regex(pattern);
    let old = call.text()?;
    let edit = |line| regex.replace(line, new.replace('&', "${0}")) + "\n";
    let edited = String::from_iter(old.lines().map(edit));
    let Some(suffix) = call.value('i') else {
        call.streams.out.extend(edited.into_bytes());
        return Ok(());
    };
    let file = call.folder.join(&call.operands[0]);
    std::fs::rename(&file, call.folder.join(call.operands[0].clone() + suffix))?;
    std::fs::write(file, edited)
}

fn seq(call: &mut Call) -> io::Result<()> {
    call.accept("s:");
    let number = |word: &String| word.parse::<u32>().unwrap();
    let range = match &call.operands[..] {
        [last] => 1..=number(last),
        [first, last] => number(first)..=number(last),
        _ => panic!("a step size needs `Sandbox::bash`"),
    };
    let numbers = Vec::from_iter(range.map(|number| number.to_string()));
    call.say(numbers.join(call.value('s').unwrap_or("\n")));
    Ok(())
}

fn tee(call: &mut Call) -> io::Result<()> {
    call.accept("a");
    let content = call.read("-")?;
    for path in call.paths() {
        match call.has('a') {
            true => super::files::append(&path, &content)?,
            false => std::fs::write(path, &content)?,
        }
    }
    call.streams.out.extend(content);
    Ok(())
}

fn count_lines(call: &mut Call) -> io::Result<()> {
    call.accept("l");
    let count = call.text()?.lines().count();
    call.say(count);
    Ok(())
}

fn join_words(call: &mut Call) -> io::Result<()> {
    assert!(call.operands.is_empty(), "`xargs` here only joins words");
    let text = call.text()?;
    call.say(Vec::from_iter(text.split_whitespace()).join(" "));
    Ok(())
}
