//! The lines of a text of any size, in bounded memory.

use bise_ir::{Result, error};
use std::io::{BufRead, Read};

/// Far more than a row with every metric of a GPU. The rest of a longer line comes as further lines.
pub const LONGEST: usize = 1 << 23;

pub struct Lines<R> {
    source: R,
    bytes: Vec<u8>,
    /// Of the last line read, from 1.
    pub number: u64,
    pub all_blank: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, bytes: Vec::new(), number: 0, all_blank: true }
    }

    /// Appends the next line that is not blank, without its end. False at the end of the text.
    pub fn append_to(&mut self, line: &mut String) -> Result<bool> {
        loop {
            self.bytes.clear();
            let read = self.source.by_ref().take(LONGEST as u64).read_until(b'\n', &mut self.bytes);
            if read.map_err(|fault| error!("cannot be read: {fault}"))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.bytes.trim_ascii().is_empty() {
                self.all_blank = false;
                let text = self.bytes.trim_ascii_end();
                match str::from_utf8(text) {
                    Ok(text) => line.push_str(text),
                    Err(_) => line.push_str(&String::from_utf8_lossy(text)),
                }
                return Ok(true);
            }
        }
    }

    pub fn read(&mut self, line: &mut String) -> Result<bool> {
        line.clear();
        self.append_to(line)
    }
}
