//! The arguments of a tool call, checked against the tool's description.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::catalog::{ParameterType, ToolSpec};
use crate::restore::UndoSelection;
use crate::timeline;

pub struct ToolArguments(Map<String, Value>);

impl ToolArguments {
    /// A misspelt `dry_run` must not lead to a real restore, so nothing unknown is let through.
    pub fn check(spec: &ToolSpec, mut given: Map<String, Value>) -> Result<Self> {
        given.retain(|_, value| !value.is_null());
        for (name, value) in &given {
            let Some(parameter) = spec.parameters().find(|known| known.name == name) else {
                let known: Vec<_> = spec.parameters().map(|known| known.name).collect();
                bail!(
                    "{} has no argument '{name}'. It takes: {}",
                    spec.name,
                    known.join(", ")
                );
            };
            check_type(name, parameter.kind, value)?;
        }
        for name in spec.required {
            if given.get(*name).is_none_or(|value| *value == json!([])) {
                bail!("{} needs '{name}'", spec.name);
            }
        }
        Ok(Self(given))
    }

    /// An empty string counts as left out.
    pub fn text(&self, name: &str) -> Option<String> {
        match self.0.get(name)? {
            Value::String(text) if text.is_empty() => None,
            Value::String(text) => Some(text.clone()),
            number => Some(number.to_string()),
        }
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.as_u64()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&Value::Bool(true))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.paths_in("paths")
    }

    pub fn paths_in(&self, name: &str) -> Vec<PathBuf> {
        let Some(Value::Array(paths)) = self.0.get(name) else {
            return Vec::new();
        };
        paths
            .iter()
            .filter_map(Value::as_str)
            .map(PathBuf::from)
            .collect()
    }

    pub fn limit(&self) -> usize {
        self.number("limit").unwrap_or(30) as usize
    }

    pub fn action(&self) -> Option<i64> {
        self.number("action").map(|id| id as i64)
    }

    pub fn turn_to_undo(&self) -> Option<UndoSelection> {
        as_turn(self.0.get("turn")?)
    }

    pub fn since(&self) -> Result<Option<i64>> {
        let parse = |since: String| timeline::parse_time(since.trim_start_matches('@'));
        self.text("since").map(parse).transpose()
    }
}

fn as_turn(value: &Value) -> Option<UndoSelection> {
    if *value == true || *value == "last" {
        return Some(UndoSelection::LastTurn);
    }
    let id = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    id.map(UndoSelection::Turn)
}

fn check_type(name: &str, kind: ParameterType, value: &Value) -> Result<()> {
    let is_strings = || {
        value
            .as_array()
            .is_some_and(|items| items.iter().all(Value::is_string))
    };
    let expected = match kind {
        ParameterType::String if !value.is_string() => "a string",
        ParameterType::Ref if !value.is_string() && !value.is_u64() => "a string",
        ParameterType::Strings if !is_strings() => "a list of strings",
        ParameterType::Turn if as_turn(value).is_none() => "a turn's number, or \"last\"",
        ParameterType::Integer if !value.is_u64() => "a whole number",
        ParameterType::Boolean if !value.is_boolean() => "true or false",
        _ => return Ok(()),
    };
    bail!("'{name}' must be {expected}")
}
