use super::*;

const BODY: &str = "Zq3vK8mN1pR7tW4yB6dF9hJ2kL5nP0sUaC8eG1iM4oQ7uX0zD3fH6jV9bT2wY5rE8gA1cI4lO7xS0";

fn is_found(path: &str, content: impl AsRef<[u8]>) -> bool {
    !Credentials::in_file(path.as_bytes(), content.as_ref()).is_empty()
}

/// In pieces, so that no scanner takes this file for a leak.
fn armoured(kind: &str, body: &str) -> String {
    format!("-----BEGIN {kind} KEY-----{body}-----END {kind} KEY-----")
}

#[test]
fn credentials_are_found_wherever_they_stand() {
    let body = &BODY[..64];
    for credential in [
        format!("ghp_{}", &BODY[..36]),
        format!("AKIA{}", BODY[..16].to_uppercase()),
        format!("aws_secret_access_key = '{}'", &BODY[..40]),
        format!("sk-ant-api03-{BODY}"),
        format!("sk-{}", &BODY[..48]),
        format!("xoxb-1234-5678-{}", &BODY[..24]),
        format!("//registry.example/:_authToken={}", &BODY[..30]),
        format!("SG.{}.{}", &BODY[..22], &BODY[..43]),
        format!("postgres://app:{}@db.example/x", "hunter2"),
        format!("redis://:{}@localhost", "p%40ssw0rd"),
        crate::config::keys::generate().0,
        armoured(
            "RSA PRIVATE",
            &format!("\nProc-Type: 4,ENCRYPTED\n\n{body}\n"),
        ),
        armoured("PRIVATE", &format!("\\n{body}\\n")),
        armoured("OPENSSH PRIVATE", &format!("\\n\" +\n  \"{body}\\n\" + \"")),
    ] {
        for text in [
            credential.clone(),
            format!("key = \"{credential}\"\r\n"),
            format!("[\"one\\n{credential}\\n\"]"),
        ] {
            assert!(is_found("notes", &text), "{text}");
            let wide = text.bytes().flat_map(|byte| [byte, 0]);
            assert!(is_found(
                "notes",
                Vec::from_iter([0xff, 0xfe].into_iter().chain(wide))
            ));
        }
    }
    assert!(is_found("blob", b"\x30\x07\x02\x01\x00\x30\x02ab"));
}

#[test]
fn what_only_looks_like_one_is_not() {
    for text in [
        format!("ghp_{}", &BODY[..20]),
        format!("ghp_{}", "x".repeat(36)),
        format!("task-{}", &BODY[..48]),
        format!("hf_{}_field", &BODY[..34]),
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        "https://user:password@host/".into(),
        "https://user:${PASSWORD}@host/".into(),
        "https://host:8080/me@example.org".into(),
        "ssh://git@host/x".into(),
        "http://foo:bar:baz@host/".into(),
        "dotenv://:key_1234@dotenv.org/vault".into(),
        armoured("PUBLIC", &format!("\n{BODY}\n")),
        armoured("PRIVATE", "\n...\n"),
        armoured("PRIVATE", "\\n\" + theKeyThatWasJustRead + \""),
    ] {
        assert!(!is_found("notes", &text), "{text}");
    }
    assert!(!is_found("blob", b"\x30\x04\x30\x02ab"));
}

#[test]
fn some_names_mark_a_file() {
    for name in [
        ".env",
        "api/.env.production",
        "prod.env",
        "prod.env.bak",
        "app.env.local",
        ".env copy",
        "#.env#",
        ".prod.env.swp",
        ".netrc.bak",
        ".flaskenv",
        "env.production",
        "vault.env",
        "sign-in.env",
        ".env.default.local",
        ".envrc",
        "deploy.pem",
        "id_rsa",
    ] {
        assert!(is_found(name, "A=1\n"), "{name}");
        assert!(!is_found(name, "\n"), "{name}");
    }
    for name in [
        ".env.example",
        "sample.env",
        ".env.local.template",
        ".env.d.ts",
        "env.py",
    ] {
        assert!(!is_found(name, "A=1\n"), "{name}");
    }
    assert!(!is_found("ca.pem", "-----BEGIN CERTIFICATE-----\nMII\n"));

    let found = |content: &str| Credentials::in_file(b".env", content.as_bytes());
    assert_eq!(found("PORT=1\nAPI_KEY=a"), found("PORT=2\r\nAPI_KEY = 'a'"));
    assert_ne!(found("API_KEY=a"), found("API_KEY=b"));
}

#[test]
fn a_stream_gives_the_same_findings_however_it_is_cut() {
    let mut random = fastrand::Rng::with_seed(4);
    let token = format!(" ghp_{} ", &BODY[..36]);
    for _ in 0..24 {
        let mut content = vec![b'.'; 2 * WINDOW_BYTES];
        let edge = WINDOW_BYTES - random.usize(0..3) * CONTEXT_BYTES;
        let at = edge - random.usize(..60);
        content.splice(at..at, token.bytes());
        let mut tap = CredentialTap::new(&content[..], b"big");
        let mut buffer = vec![0; 1 << random.usize(8..18)];
        while tap.read(&mut buffer).unwrap() > 0 {}
        assert_eq!(tap.finish().0, [BODY.as_bytes()[..36].to_vec()].into());
    }
}
