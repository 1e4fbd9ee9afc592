//! One question and its answer, between two processes of one user.

use std::io::{self, Read, Write};

const LONGEST_MESSAGE: u32 = 64 << 20;

/// Answers the one question that comes over a connection.
pub(super) fn answer(
    mut stream: impl Read + Write,
    respond: &dyn Fn(&[u8]) -> Vec<u8>,
) -> io::Result<()> {
    let question = receive(&mut stream)?;
    send(&mut stream, &respond(&question))
}

pub(super) fn exchange(mut stream: impl Read + Write, question: &[u8]) -> io::Result<Vec<u8>> {
    send(&mut stream, question)?;
    receive(&mut stream)
}

pub(super) fn send(stream: &mut impl Write, message: &[u8]) -> io::Result<()> {
    let length = u32::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_le_bytes(), message].concat())
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > LONGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length as usize];
    stream.read_exact(&mut message)?;
    Ok(message)
}
