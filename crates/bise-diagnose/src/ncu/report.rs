//! Checks that a binary .ncu-rep report is whole. NVIDIA's Python reader takes a cut-off one for a shorter report.
//!
//! After four bytes of magic, a report is a run of headers in Protocol Buffers, each after its length and before the
//! payload that it announces.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

const PAYLOAD_SIZE_FIELD: u64 = 5;

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (number, rest) = bytes.split_at(bytes.iter().position(|byte| byte & 0x80 == 0)? + 1);
    *bytes = rest;
    Some(number.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7f)))
}

fn payload_size(mut header: &[u8]) -> Option<u64> {
    loop {
        let (key, value) = (varint(&mut header)?, varint(&mut header)?);
        match (key >> 3, key & 7) {
            (PAYLOAD_SIZE_FIELD, 0) => return Some(value),
            (_, 0) => {}
            (_, 2) => header = header.get(value as usize..)?,
            _ => return None,
        }
    }
}

pub fn is_whole(path: &Path) -> io::Result<bool> {
    let mut file = BufReader::new(File::open(path)?);
    let (size, mut at, mut word) = (file.get_ref().metadata()?.len(), 4, [0; 4]);
    file.read_exact(&mut word)?;
    while at + 4 <= size {
        file.read_exact(&mut word)?;
        let length = u64::from(u32::from_le_bytes(word));
        let mut header = Vec::new();
        file.by_ref().take(length).read_to_end(&mut header)?;
        let payload = payload_size(&header).unwrap_or(0).min(size);
        file.seek_relative(payload as i64)?;
        at += 4 + length + payload;
    }
    Ok(at == size)
}
