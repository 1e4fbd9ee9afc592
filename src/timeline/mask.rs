//! Makes a command or a prompt fit to keep: short, on one line, and without the credentials that we can recognise.

use regex_lite::Regex;

use crate::git::mask_urls;
use crate::text;

const LENGTH: usize = 200;
const VALUE: &str = r#"(?:"[^"]*"?|'[^']*'?|[^\s"'&;|]+)"#;

/// Patterns for what comes right before a secret. Compiling one is slow, so each has a list of words, and
/// is used only if the text holds one of them.
const LEADS: &[(&[&str], &str)] = &[
    (
        &["bearer", "basic", "token"],
        r"(?i)\b(?:bearer|basic|authorization:\s*token)\s+",
    ),
    (
        NAMES,
        r#"(?i)(?:pass|pwd|secret|token|key|auth|credential|cookie|signature)[\w-]*\\?["']?\s*[=:]\s*"#,
    ),
    (
        NAMES,
        r"(?i)(?:--?[\w-]*(?:password|passphrase|passwd|secret|token|api-?key|access-?key|auth)|_(?:key|token|password))\s+",
    ),
    (
        &[" is "],
        r"(?i)\b(?:password|passphrase|secret|token|(?:api|access) key) is\s+",
    ),
    (&["-u"], r#"\s(?:-u\s*|--user[= ])["']?[^\s:]+:"#),
    (
        &["mysql", "mariadb", "sshpass", "login", "redis"],
        r"\b(?:mysql\w*|mariadb|sshpass|login|redis-cli)\b[^|;&]*?\s-[pa]\s?",
    ),
];
const NAMES: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "cookie",
    "signature",
];
const TOKENS: &str = r"\b(?:sk[-_]|[rp]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|A[KS]IA|AIza|hf_|npm_|pypi-|eyJ|AGE-SECRET-KEY-)[\w.-]{8,}|-----BEGIN [A-Z ]*PRIVATE KEY.*";

pub fn summarize(command: &str) -> String {
    let words: Vec<_> = command[..command.floor_char_boundary(10 * LENGTH)]
        .split_whitespace()
        .collect();
    let mut masked = mask_urls(&words.join(" "));
    let lower = masked.to_lowercase();
    let mut replace = |pattern: &str, with: &str| {
        masked = Regex::new(pattern)
            .expect("the patterns are fixed")
            .replace_all(&masked, with)
            .into_owned();
    };
    for (hints, lead) in LEADS {
        if hints.iter().any(|hint| lower.contains(hint)) {
            replace(&format!("({lead}){VALUE}"), "${1}***");
        }
    }
    if words.iter().any(|word| word.len() > 10) || lower.contains("private key") {
        replace(TOKENS, "***");
    }
    text::shorten(&text::printable(masked), LENGTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_the_rest_stays() {
        for command in [
            "API_KEY=hunter2 npm start",
            "export DB_PASSWORD='hunter2 x'",
            "curl -H 'Authorization: Bearer hunter2' https://host/",
            "curl -H \"X-Api-Key: hunter2\" https://host/",
            "curl -u me:hunter2 https://host/",
            "curl 'https://host/?access_token=hunter2&x=1'",
            "curl -d '{\"password\": \"hunter2\"}' https://host/",
            "git clone https://me:hunter2@host/x",
            "psql postgres://me:hunter2@host/db",
            "mysql -u root -phunter2 db",
            "log in, my password is hunter2",
            "tool --token hunter2",
            "aws configure set aws_secret_access_key hunter2",
            "echo ghp_hunter2hunter2hunter2",
        ] {
            let summary = summarize(command);
            assert!(
                !summary.contains("hunter2") && summary.contains("***"),
                "{summary}"
            );
        }
        for command in [
            "rm -rf src/keyboard tokens.txt",
            "git commit -m 'fix the auth flow'",
            "mkdir -p a",
        ] {
            assert_eq!(summarize(command), command);
        }
    }
}
