//! The arguments of a tool call, checked against the tool's description.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::catalog::{ParameterType, ToolSpec};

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
        let Some(Value::Array(paths)) = self.0.get("paths") else {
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
        ParameterType::Integer if !value.is_u64() => "a whole number",
        ParameterType::Boolean if !value.is_boolean() => "true or false",
        _ => return Ok(()),
    };
    bail!("'{name}' must be {expected}")
}
