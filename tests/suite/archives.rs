//! An archive is imported exactly, or refused with the reason.

use std::io::Write;

use crate::sandbox::{BINARY, Ran, Sandbox, finish};

fn import(sandbox: &Sandbox, archive: &[u8]) -> Ran {
    let mut command = sandbox.command(BINARY);
    command.args(["import", "-"]);
    finish(command, archive)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn archive_of(names: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o644);
        header.set_size(600);
        archive
            .append_data(&mut header, name, &[b'x'; 600][..])
            .unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn an_archive_that_is_cut_anywhere_is_refused() {
    let sandbox = Sandbox::ready();
    let whole = archive_of(&["a", &"long".repeat(40), "c"]);
    for length in (1..whole.len()).filter(|length| matches!(length % 512, 0 | 1 | 511)) {
        import(&sandbox, &whole[..length])
            .exits(1)
            .says("nothing was imported");
    }
    for length in (512..whole.len()).step_by(512) {
        import(&sandbox, &gzip(&whole[..length]))
            .exits(1)
            .says("nothing was imported");
    }
    let zipped = gzip(&whole);
    for length in [2, 10, zipped.len() / 2, zipped.len() - 8, zipped.len() - 1] {
        import(&sandbox, &zipped[..length])
            .exits(1)
            .says("nothing was imported");
    }
    assert_eq!(sandbox.numbers(), [1]);
    import(&sandbox, &whole).exits(0);
    import(&sandbox, &zipped).exits(0);
}

#[test]
fn what_follows_a_blank_block_is_not_dropped_in_silence() {
    let sandbox = Sandbox::ready();
    let joined = [archive_of(&["a"]), archive_of(&["b"])].concat();
    import(&sandbox, &joined)
        .exits(1)
        .says("more follows the end");
    let mut blanked = archive_of(&["a", "b", "c"]);
    blanked[1536..2048].fill(0);
    import(&sandbox, &blanked)
        .exits(1)
        .says("nothing was imported");
}

#[test]
fn other_formats_are_named_with_the_way_in() {
    let sandbox = Sandbox::ready();
    for (start, advice) in [
        (&b"PK\x03\x04"[..], "it is a zip archive"),
        (b"7z\xbc\xaf\x27\x1c", "it is a 7z archive"),
        (b"\xfd7zXZ\0", "xz -dc FILE"),
        (b"BZh9", "bzip2 -dc FILE"),
        (b"\x28\xb5\x2f\xfd", "zstd -dc FILE"),
        (b"\x1b[31m", "not a whole tar"),
    ] {
        for length in [20, 3000] {
            let refused = import(&sandbox, &[start, &vec![0xee; length]].concat());
            assert!(refused.exits(1).says(advice).err.is_ascii());
        }
    }
    import(&sandbox, &archive_of(&["BZh9 is a name"])).exits(0);
}

/// The options are GNU tar's.
#[cfg(target_os = "linux")]
#[test]
fn a_sparse_file_is_imported_exactly_or_refused() {
    use crate::sandbox::files;

    let sandbox = Sandbox::ready();
    sandbox.bash(
        "mkdir ../in; cd ../in; echo after > z; truncate -s 9M holes
         for at in $(seq 30); do echo $at | dd of=holes bs=256k seek=$at conv=notrunc; done",
    );
    for version in ["0.0", "0.1", "1.0"] {
        sandbox
            .try_bash(&format!(
                "tar -cSf - --format=pax --sparse-version={version} -C ../in holes z | cb import -"
            ))
            .exits(1)
            .says("holes is a sparse file");
    }
    for options in [
        "-S --format=gnu",
        "-S --format=oldgnu",
        "--format=pax",
        "--format=v7",
    ] {
        sandbox.bash(&format!(
            "rm -rf ../out; tar -cf ../a.tar {options} -C ../in holes z; cb import ../a.tar; cb restore latest --into ../out"
        ));
        assert!(
            files(&sandbox.home.join("in")) == files(&sandbox.home.join("out")),
            "{options}"
        );
    }
}
