//! The `always_save` setting, whose lines are either for projects or for the home folder.

use serde::Deserialize;

use super::globs::Globs;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct AlwaysSave {
    pub in_projects: Globs,
    /// They are matched against paths from the home folder.
    pub at_home: Globs,
}

impl TryFrom<Vec<String>> for AlwaysSave {
    type Error = String;

    fn try_from(lines: Vec<String>) -> Result<Self, String> {
        let mut in_projects = Vec::new();
        let mut at_home = Vec::new();
        for line in lines {
            let pattern = line.trim_start_matches('!');
            let negation = &line[..line.len() - pattern.len()];
            match pattern.strip_prefix("~/").or(pattern.strip_prefix("~\\")) {
                Some("") => {
                    return Err(
                        "always_save cannot take the whole home folder. Name what is in it".into(),
                    );
                }
                Some(rest) => at_home.push(format!("{negation}/{rest}")),
                None => in_projects.push(line),
            }
        }
        Ok(Self {
            in_projects: in_projects.try_into()?,
            at_home: at_home.try_into()?,
        })
    }
}
