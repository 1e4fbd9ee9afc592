//! Collects what a running git says, and ends one that has stalled.

use std::io::{self, Read};
use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use bstr::ByteSlice;

use super::remote::mask_urls;
use crate::{platform, text};

const TICK: Duration = Duration::from_millis(100);
/// How long a transfer may stay silent while another push waits for it. A host needs time to take in what
/// it was sent, so each megabyte adds a second.
const SILENCE_WHEN_IN_THE_WAY: Duration = Duration::from_secs(10);

/// How the lines start that say nothing about a failure.
const NOISE: &[&str] = &[
    "Enumerating",
    "Counting",
    "Compressing",
    "Writing",
    "Receiving",
    "Resolving",
    "hint:",
    "Delta compression",
    "Total ",
    "error: failed to push some refs",
];

/// Receives git's latest line of progress.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// How long git may stay silent. Transfers report progress, so only a stall reaches these limits.
#[derive(Clone, Copy)]
pub struct TransferWatch<'a> {
    pub before_first_output: Duration,
    pub between_outputs: Duration,
    /// Whether another push waits for this one to end.
    pub is_in_the_way: &'a (dyn Fn() -> bool + Sync),
    pub progress: Progress<'a>,
}

impl TransferWatch<'_> {
    fn has_stalled(&self, output: &GitOutput, silence: Duration) -> bool {
        let limit = if output.stdout.is_empty() && output.stderr.is_empty() {
            self.before_first_output
        } else {
            self.between_outputs
        };
        let for_size = Duration::from_secs(output.bytes_written() / text::MB);
        silence > limit || (silence > SILENCE_WHEN_IN_THE_WAY + for_size && (self.is_in_the_way)())
    }
}

#[derive(Default)]
pub struct GitOutput {
    pub success: bool,
    pub stalled: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

enum PipeChunk {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
}

impl GitOutput {
    /// Waits for the child to end.
    pub fn collect(mut child: Child, watch: Option<TransferWatch>) -> io::Result<Self> {
        let (sender, chunks) = mpsc::channel();
        forward(child.stdout.take(), PipeChunk::Stdout, sender.clone());
        forward(child.stderr.take(), PipeChunk::Stderr, sender);

        let mut output = Self::default();
        // Ticks are counted, so that the time that a laptop sleeps is not taken for silence.
        let mut silence = Duration::ZERO;
        loop {
            match chunks.recv_timeout(TICK) {
                Ok(chunk) => {
                    let chunk = chunk?;
                    if let Some(watch) = watch {
                        report_progress(&chunk, watch.progress);
                    }
                    silence = Duration::ZERO;
                    output.append(chunk);
                }
                Err(RecvTimeoutError::Disconnected) => break,
                // A shared SSH connection or a credential daemon can hold the pipes after git ends.
                Err(RecvTimeoutError::Timeout) if child.try_wait()?.is_some() => {
                    while let Ok(chunk) = chunks.recv_timeout(TICK) {
                        output.append(chunk?);
                    }
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {
                    silence += TICK;
                    if watch.is_some_and(|watch| watch.has_stalled(&output, silence)) {
                        platform::kill_tree(&mut child);
                        output.stalled = true;
                        return Ok(output);
                    }
                }
            }
        }
        let status = child.wait()?;
        output.success = status.success();
        // A git that is killed has no last words.
        if status.code().is_none() {
            output
                .stderr
                .extend(format!("\ngit ended by {status}").as_bytes());
        }
        Ok(output)
    }

    fn append(&mut self, chunk: PipeChunk) {
        match chunk {
            PipeChunk::Stdout(bytes) => self.stdout.extend(bytes),
            PipeChunk::Stderr(bytes) => self.stderr.extend(bytes),
        }
    }

    /// How much a push has sent. Git prints no count until it has sent all, or if it had nothing to send.
    pub fn bytes_written(&self) -> u64 {
        count_written(&self.stderr).unwrap_or(0)
    }

    /// What git said, without progress lines, hints or passwords.
    pub fn complaint(&self) -> String {
        let stderr = self.stderr.to_str_lossy();
        let lines = stderr.split(['\n', '\r', '\0']).map(str::trim);
        let lines: Vec<_> = lines.filter(|line| !is_noise(line)).collect();
        mask_urls(&lines.join("\n"))
    }
}

/// From the last line like `Writing objects: 100% (3/3), 1.50 KiB | 1.50 MiB/s, done.`
fn count_written(stderr: &[u8]) -> Option<u64> {
    let line = stderr[stderr.rfind("Writing objects: 100%")?..].to_str_lossy();
    let (_, amount) = line.split_once("), ")?;
    let (number, rest) = amount.split_once(' ')?;
    let unit = match rest.get(..3)? {
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        "GiB" => 1 << 30,
        _ => 1,
    };
    Some((number.parse::<f64>().ok()? * f64::from(unit)) as u64)
}

fn is_noise(line: &str) -> bool {
    let line = line.trim_start_matches("remote:").trim();
    line.is_empty() || NOISE.iter().any(|start| line.starts_with(start))
}

fn report_progress(chunk: &PipeChunk, progress: Progress) {
    let is_line_end = |byte: &u8| matches!(byte, b'\r' | b'\n');
    if let PipeChunk::Stderr(bytes) = chunk
        && let Some(last_line) = bytes.trim().rsplit(is_line_end).next()
        && last_line.contains(&b'%')
    {
        progress(&text::printable(last_line));
    }
}

/// Reads a pipe on a thread of its own, until it ends or nobody listens any more.
fn forward(
    pipe: Option<impl Read + Send + 'static>,
    label: fn(Vec<u8>) -> PipeChunk,
    sender: mpsc::Sender<io::Result<PipeChunk>>,
) {
    let Some(mut pipe) = pipe else { return };
    std::thread::spawn(move || {
        let mut buffer = vec![0; 32 * 1024];
        loop {
            let chunk = match pipe.read(&mut buffer) {
                Ok(0) => return,
                Ok(length) => Ok(label(buffer[..length].to_vec())),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error),
            };
            let has_failed = chunk.is_err();
            if sender.send(chunk).is_err() || has_failed {
                return;
            }
        }
    });
}
