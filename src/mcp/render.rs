//! Keeps a reply short enough for an agent's context.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

const MAX_CHARACTERS: usize = 40_000;

/// JSON that stays whole: long lists are cut, each with a last item that says so.
pub fn json(result: &impl Serialize) -> Result<String> {
    let whole = serde_json::to_value(result)?;
    let mut text = String::new();
    for limit in [200, 50, 10] {
        let mut value = whole.clone();
        cut_lists(&mut value, limit);
        text = value.to_string();
        if text.len() <= MAX_CHARACTERS {
            break;
        }
    }
    Ok(cap(text))
}

/// A list inside a list keeps a tenth as many items.
fn cut_lists(value: &mut Value, limit: usize) {
    match value {
        Value::Array(items) => {
            let dropped = items.len().saturating_sub(limit);
            items.truncate(limit);
            for item in items.iter_mut() {
                cut_lists(item, limit / 10 + 1);
            }
            if dropped > 0 {
                items.push(json!(format!(
                    "[truncated: {dropped} more. Narrow the request to see them.]"
                )));
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                cut_lists(field, limit);
            }
        }
        _ => {}
    }
}

pub fn cap(text: String) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!(
            "{}\n[truncated after {MAX_CHARACTERS} characters; {} more bytes. Narrow the request, or use offset.]",
            &text[..end],
            text.len() - end
        ),
        None => text,
    }
}
