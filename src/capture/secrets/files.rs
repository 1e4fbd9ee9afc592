//! The files whose name says that they hold credentials.

use bstr::ByteSlice;

/// Files that hold nothing else.
const CREDENTIAL_FILES: &str = ".netrc _netrc .pgpass .git-credentials .pypirc \
    id_rsa id_dsa id_ecdsa id_ed25519";
const KEY_STORE_ENDINGS: [&str; 4] = [".p12", ".pfx", ".jks", ".keystore"];
/// With one of these in its name, an env file is a model for one.
const MODEL_WORDS: &str = "example examples sample samples template tmpl tpl dist schema";
/// With one of these at its end, it is such a model, or is encrypted, or is a program.
const OTHER_ENDINGS: &str = "default defaults j2 in enc encrypted vault age gpg sops \
    js cjs mjs ts py rb go rs md txt";
/// What people and editors add to the name of a copy.
const COPY_ENDINGS: &str = "bak backup copy old orig save swp tmp";
const STAGES: &str = "local dev development staging prod production";
/// Parts of the names of variables that hold a credential.
const SECRET_VARIABLES: [&str; 9] = [
    "KEY",
    "SECRET",
    "TOKEN",
    "PASS",
    "PWD",
    "CREDENTIAL",
    "AUTH",
    "SALT",
    "DSN",
];
/// Stands for an env file as such. It makes a new one a credential, and not each edit of a committed one.
const ENV_FILE: &[u8] = b"an env file";

pub fn marked_by_name(path: &[u8], content: &[u8]) -> Vec<Vec<u8>> {
    let name = path.rsplit_str("/").next().unwrap_or(path);
    let name = original_name(&name.to_ascii_lowercase());
    if is_env_file(&name) {
        return in_env_file(content);
    }
    let is_key_file = is_among(CREDENTIAL_FILES, &name)
        || KEY_STORE_ENDINGS.iter().any(|end| name.ends_with_str(end))
        || (name.ends_with(b".pem") && !is_public_pem(content))
        || (name.ends_with(b".key") && content.contains_str("PRIVATE KEY"));
    if !is_key_file || content.trim().is_empty() {
        return Vec::new();
    }
    // Git may have changed the line ends of the committed version.
    vec![content.replace("\r", "")]
}

fn is_among(words: &str, word: &[u8]) -> bool {
    words.split_whitespace().any(|own| own.as_bytes() == word)
}

fn is_public_pem(content: &[u8]) -> bool {
    content.contains_str("-----BEGIN ") && !content.contains_str("PRIVATE KEY")
}

/// The name of the file that this one seems to be a backup of.
fn original_name(name: &[u8]) -> Vec<u8> {
    let name = name.trim_with(|edge| "#~".contains(edge));
    without_endings(name, COPY_ENDINGS).to_vec()
}

fn without_endings<'a>(mut name: &'a [u8], endings: &str) -> &'a [u8] {
    while let Some(at) = name.rfind_byteset(b". ")
        && is_among(endings, &name[at + 1..])
    {
        name = &name[..at];
    }
    name
}

fn is_env_file(name: &[u8]) -> bool {
    let stem = without_endings(name, STAGES);
    let is_named_so = matches!(stem, b".envrc" | b".dev.vars" | b".flaskenv")
        || matches!(name, [b'.', b'e', b'n', b'v', b'.' | b'-' | b'_', ..])
        || stem.ends_with(b".env")
        || (stem == b"env" && stem != name);
    let words = Vec::from_iter(name.split(|byte| b".-_".contains(byte)));
    let is_something_else = words.iter().any(|word| is_among(MODEL_WORDS, word))
        || words
            .last()
            .is_some_and(|last| is_among(OTHER_ENDINGS, last))
        || words[0].starts_with(b"default");
    is_named_so && !is_something_else
}

fn in_env_file(content: &[u8]) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    for line in content.split(|byte| b"\r\n".contains(byte)) {
        let Some(at) = line.find_byteset(b"=:") else {
            continue;
        };
        let value = line[at + 1..].trim_with(|edge| edge.is_whitespace() || "\"'".contains(edge));
        if value.is_empty() {
            continue;
        }
        found.push(ENV_FILE.to_vec());
        let variable = line[..at].to_ascii_uppercase();
        if SECRET_VARIABLES
            .iter()
            .any(|word| variable.contains_str(word))
        {
            found.push(value.to_vec());
        }
    }
    found
}
