//! The tokens that their issuers give a fixed prefix, so that they can be found.

use bstr::ByteSlice;

use self::TokenAlphabet::{Alphanumeric, Base64, Hex, Upper, UrlSafe};

#[derive(Clone, Copy, PartialEq)]
enum TokenAlphabet {
    Alphanumeric,
    /// Capitals and digits.
    Upper,
    Hex,
    /// Also `-`, `_` and `.`.
    UrlSafe,
    /// Also `+` and `/`.
    Base64,
}

pub struct TokenFormat {
    pub prefix: &'static str,
    alphabet: TokenAlphabet,
    shortest: usize,
    longest: usize,
}

const fn exactly(prefix: &'static str, alphabet: TokenAlphabet, length: usize) -> TokenFormat {
    TokenFormat {
        prefix,
        alphabet,
        shortest: length,
        longest: length,
    }
}

const fn at_least(prefix: &'static str, alphabet: TokenAlphabet, length: usize) -> TokenFormat {
    TokenFormat {
        longest: usize::MAX,
        ..exactly(prefix, alphabet, length)
    }
}

/// The vectorised search takes 64 anchors at most.
pub const FORMATS: &[TokenFormat] = &[
    // GitHub and GitLab
    at_least("ghp_", Alphanumeric, 36),
    at_least("gho_", Alphanumeric, 36),
    at_least("ghu_", Alphanumeric, 36),
    at_least("ghs_", Alphanumeric, 36),
    at_least("ghr_", Alphanumeric, 36),
    at_least("github_pat_", UrlSafe, 50),
    at_least("glpat-", UrlSafe, 20),
    // AWS, Google, Azure and DigitalOcean
    exactly("AKIA", Upper, 16),
    exactly("ASIA", Upper, 16),
    exactly("aws_secret_access_key", Base64, 40),
    exactly("AWS_SECRET_ACCESS_KEY", Base64, 40),
    exactly("AIza", UrlSafe, 35),
    at_least("GOCSPX-", UrlSafe, 28),
    at_least("ya29.", UrlSafe, 50),
    exactly("AccountKey=", Base64, 86),
    exactly("dop_v1_", Hex, 64),
    // Anthropic, OpenAI, OpenRouter, Hugging Face, Groq and xAI
    at_least("sk-ant-", UrlSafe, 24),
    at_least("sk-proj-", UrlSafe, 32),
    at_least("sk-svcacct-", UrlSafe, 32),
    at_least("sk-admin-", UrlSafe, 32),
    exactly("sk-or-v1-", Hex, 64),
    exactly("sk-", Alphanumeric, 48),
    exactly("hf_", Alphanumeric, 34),
    exactly("gsk_", Alphanumeric, 52),
    exactly("xai-", Alphanumeric, 80),
    // Slack, Stripe, SendGrid, Shopify, Linear, Supabase and Vault
    at_least("xoxb-", UrlSafe, 20),
    at_least("xoxp-", UrlSafe, 20),
    at_least("xapp-1-", UrlSafe, 20),
    at_least("hooks.slack.com/services/", Base64, 40),
    at_least("sk_live_", Alphanumeric, 20),
    at_least("rk_live_", Alphanumeric, 20),
    at_least("whsec_", Base64, 32),
    exactly("SG.", UrlSafe, 66),
    exactly("shpat_", Hex, 32),
    exactly("lin_api_", Alphanumeric, 40),
    exactly("sbp_", Hex, 40),
    at_least("hvs.", UrlSafe, 24),
    // npm, PyPI and Docker Hub
    exactly("npm_", Alphanumeric, 36),
    at_least(":_authToken=", UrlSafe, 20),
    at_least("pypi-AgE", UrlSafe, 50),
    at_least("dckr_pat_", UrlSafe, 27),
    // age, and the first line of an RSA, EC, OpenSSH or PKCS #8 key in base64, as Kubernetes keeps them
    exactly("AGE-SECRET-KEY-1", Upper, 58),
    at_least("AGE-SECRET-KEY-PQ-1", Upper, 58),
    at_least("LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk", Base64, 64),
    at_least("LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtFWS", Base64, 64),
    at_least("LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVEUgS0VZ", Base64, 64),
    at_least("LS0tLS1CRUdJTiBQUklWQVRFIEtFWS", Base64, 64),
];

impl TokenFormat {
    /// The token, if the text `before` and `after` the prefix makes it one.
    pub fn token(&self, before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
        if !self.prefix.starts_with(':') && continues_a_word(before) {
            return None;
        }
        // Such a prefix is the name of a setting, whose value is the token.
        let is_label = self.prefix.ends_with("_key") || self.prefix.ends_with("_KEY");
        let start = if is_label {
            after.find_not_byteset(b" \t\"':=")?
        } else {
            0
        };
        let rest = &after[start..];
        let length = rest.iter().take_while(|byte| self.may_hold(**byte)).count();
        let body = rest[..length].trim_end_with(|end| end == '.');
        let is_token = (self.shortest..=self.longest).contains(&body.len())
            && body.iter().all(|byte| self.alphabet.has(*byte))
            && !is_placeholder(body);
        is_token.then(|| body.to_vec())
    }

    /// A token ends where its word does, so that part of a longer name is not taken for one.
    fn may_hold(&self, byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || byte == b'_' || self.alphabet.has(byte)
    }
}

impl TokenAlphabet {
    fn has(self, byte: u8) -> bool {
        match self {
            Alphanumeric => byte.is_ascii_alphanumeric(),
            Upper => byte.is_ascii_uppercase() || byte.is_ascii_digit(),
            Hex => byte.is_ascii_hexdigit(),
            UrlSafe => byte.is_ascii_alphanumeric() || b"-_.".contains(&byte),
            Base64 => byte.is_ascii_alphanumeric() || b"+/".contains(&byte),
        }
    }
}

/// An escape such as `\n` or `%20` ends a word too, and so does a terminal's colour code.
fn continues_a_word(before: &[u8]) -> bool {
    let is_number = |byte: &&u8| byte.is_ascii_digit() || **byte == b';';
    match before {
        [code @ .., b'm' | b'K'] => code.iter().rev().find(|byte| !is_number(byte)) != Some(&b'['),
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => false,
        [.., last] => last.is_ascii_alphanumeric(),
        [] => false,
    }
}

/// What manuals put in the place of a credential.
pub fn is_placeholder(body: &[u8]) -> bool {
    let lower = body.to_ascii_lowercase();
    let words = ["example", "xxxxxxxx", "your-", "your_", "placeholder"];
    words.iter().any(|word| lower.contains_str(word))
}
