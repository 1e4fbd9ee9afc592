//! JSON with comments and trailing commas: reading past them, and editing around them.

use anyhow::Result;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, ScannerOptions};
use serde_json::{Map, Value};

/// With spaces in their place, so that an error has its true line and column.
pub fn as_plain_json(content: &str) -> String {
    let mut plain = content.to_string();
    let mut scanner = Scanner::new(content, &ScannerOptions::default());
    let mut comma = None;
    // The parser that follows meets the same error, and explains it.
    while let Ok(Some(token)) = scanner.scan() {
        let here = scanner.token_start()..scanner.token_end();
        let spare = match token {
            Token::CommentLine(_) | Token::CommentBlock(_) => Some(here),
            Token::CloseBrace | Token::CloseBracket => comma.take(),
            other => {
                comma = (other == Token::Comma).then_some(here);
                None
            }
        };
        if let Some(spare) = spare {
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            let blanks = String::from_iter(content[spare.clone()].bytes().map(blank));
            plain.replace_range(spare, &blanks);
        }
    }
    plain
}

/// `before` is what `content` holds.
pub fn rewritten(
    content: &str,
    before: &Map<String, Value>,
    after: &Map<String, Value>,
) -> Result<String> {
    let root = CstRootNode::parse(content, &ParseOptions::default())?;
    amend_object(&root.object_value_or_set(), before, after);
    Ok(root.to_string())
}

fn amend_object(object: &CstObject, before: &Map<String, Value>, after: &Map<String, Value>) {
    for (key, old) in before {
        let Some(property) = object.get(key) else {
            continue;
        };
        match after.get(key) {
            None => property.remove(),
            Some(new) if property.value().is_some_and(|node| amend(&node, old, new)) => {}
            Some(new) => property.set_value(as_input(new)),
        }
    }
    for (key, new) in after.iter().filter(|(key, _)| !before.contains_key(*key)) {
        object.append(key, as_input(new));
    }
}

/// False if the node has to be replaced as a whole.
fn amend(node: &CstNode, before: &Value, after: &Value) -> bool {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(before), Value::Object(after)) if let Some(object) = node.as_object() => {
            amend_object(&object, before, after);
        }
        (Value::Array(before), Value::Array(after)) if let Some(array) = node.as_array() => {
            amend_array(&array, before, after);
        }
        _ => return false,
    }
    true
}

/// Elements keep their order, and new ones come last. One that has changed is amended where it is.
fn amend_array(array: &CstArray, before: &[Value], after: &[Value]) {
    let mut wanted = after.iter().peekable();
    for (at, (node, old)) in array.elements().into_iter().zip(before).enumerate() {
        let stays = |new: &&Value| {
            let is_another = before[at + 1..].contains(new);
            *new == old || (!is_another && amend(&node, old, new))
        };
        if wanted.next_if(stays).is_none() {
            node.remove();
        }
    }
    for new in wanted {
        array.append(as_input(new));
    }
}

fn as_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(elements) => CstInputValue::Array(elements.iter().map(as_input).collect()),
        Value::Object(object) => {
            let property = |(key, value): (&String, &Value)| (key.clone(), as_input(value));
            CstInputValue::Object(object.iter().map(property).collect())
        }
    }
}
