//! The binary fields in which the scan cache and the list of once-private paths are written.

use crate::platform::Stat;
use crate::store::Id;

/// Writes bytes after their length.
pub fn put_field(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend((bytes.len() as u32).to_le_bytes());
    output.extend(bytes);
}

pub fn put_stat(output: &mut Vec<u8>, stat: &Stat) {
    let numbers = [stat.size, stat.mtime as u64, stat.ctime as u64, stat.inode];
    output.extend(stat.mode.to_le_bytes());
    output.extend(numbers.map(u64::to_le_bytes).as_flattened());
}

/// Every method gives `None` if the input ends too early.
pub struct FieldReader<'a>(&'a [u8]);

impl<'a> FieldReader<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(input)
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    pub fn field(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_le_bytes(self.take()?) as usize;
        self.0.split_off(..length)
    }

    pub fn number(&mut self) -> Option<u64> {
        self.take().map(u64::from_le_bytes)
    }

    pub fn id(&mut self) -> Option<Id> {
        self.take::<20>().map(Id::from)
    }

    pub fn stat(&mut self) -> Option<Stat> {
        Some(Stat {
            mode: u32::from_le_bytes(self.take()?),
            size: self.number()?,
            mtime: self.number()? as i64,
            ctime: self.number()? as i64,
            inode: self.number()?,
        })
    }
}
