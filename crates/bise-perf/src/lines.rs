//! The lines of a tool's output of any size, in bounded memory, and without what a terminal or a web page added.

use crate::Result;
use bise_report::units;
use std::borrow::Cow;
use std::io::{BufRead, Read};

/// Far more than a row with every metric of a GPU.
pub const LONGEST: usize = 8_000_000;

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
            let read = self.source.by_ref().take(LONGEST as u64 + 1).read_until(b'\n', &mut self.bytes);
            if read.map_err(|fault| format!("cannot be read: {fault}"))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if self.bytes.len() > LONGEST {
                return Err(format!("it is no text, or a line exceeds the limit of {}", units::bytes(LONGEST as f64)));
            }
            // Checking first is several times as fast as converting.
            let text = str::from_utf8(&self.bytes).map_or_else(|_| String::from_utf8_lossy(&self.bytes), Cow::from);
            let text = with_plain_spaces(without_colours(text));
            if !text.trim_ascii().is_empty() {
                self.all_blank = false;
                line.push_str(text.trim_ascii_end());
                return Ok(true);
            }
        }
    }

    pub fn read(&mut self, line: &mut String) -> Result<bool> {
        line.clear();
        self.append_to(line)
    }

    /// Whether the text ends in the last line read, which may then be cut off.
    pub fn is_unended(&self) -> bool {
        !self.bytes.ends_with(b"\n")
    }

    /// Whether the text ends in that line's last word.
    pub fn ends_in_word(&self) -> bool {
        self.bytes.last().is_some_and(|byte| !byte.is_ascii_whitespace())
    }
}

fn without_colours(line: Cow<str>) -> Cow<str> {
    if line.contains('\x1b') { anstream::adapter::strip_str(&line).to_string().into() } else { line }
}

/// Between two digits a no-break space groups them, and stays.
fn with_plain_spaces(line: Cow<str>) -> Cow<str> {
    const SPACE: char = '\u{a0}';
    if line.is_ascii() {
        return line;
    }
    let is_digit = |letter: char| letter.is_ascii_digit();
    let groups = |at: usize| line[..at].ends_with(is_digit) && line[at + SPACE.len_utf8()..].starts_with(is_digit);
    let plain = |(at, letter)| if letter == SPACE && !groups(at) { ' ' } else { letter };
    String::from_iter(line.char_indices().map(plain)).into()
}
