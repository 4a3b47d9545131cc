//! The lines of a tool's output of any size, in bounded memory, and without what a terminal or a web page added.

use crate::Result;
use crate::text::{LONGEST_LINE, overlong};
use std::borrow::Cow;
use std::io::{BufRead, Read};

pub struct Lines<R> {
    /// From [`crate::text`].
    source: R,
    text: String,
    /// Of the last line read, from 1.
    pub number: u64,
    pub all_blank: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, text: String::new(), number: 0, all_blank: true }
    }

    /// Appends the next line that is not blank, without its end. False at the end of the text.
    pub fn append_to(&mut self, line: &mut String) -> Result<bool> {
        loop {
            self.text.clear();
            let mut limited = self.source.by_ref().take(LONGEST_LINE as u64 + 1);
            match limited.read_line(&mut self.text) {
                _ if limited.limit() == 0 => return Err(overlong()),
                Err(fault) => return Err(format!("cannot be read: {fault}")),
                Ok(0) => return Ok(false),
                Ok(_) => self.number += 1,
            }
            let text = with_plain_spaces(without_colours(&self.text));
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
        !self.text.ends_with('\n')
    }

    /// Whether the text ends in that line's last word.
    pub fn ends_in_word(&self) -> bool {
        self.text.ends_with(|letter: char| !letter.is_ascii_whitespace())
    }
}

fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') { anstream::adapter::strip_str(line).to_string().into() } else { line.into() }
}

/// A no-break space becomes a plain one, as does U+FFFD, which stands for Latin-1's. Between two digits either groups
/// them, and stays. So does a U+FFFD in the place of the µ of µs. After another it may be either, so the unit is `?s`.
fn with_plain_spaces(line: Cow<str>) -> Cow<str> {
    if line.is_ascii() {
        return line;
    }
    let is_digit = |letter: char| letter.is_ascii_digit();
    let is_seconds =
        |text: &str| matches!(text.split(|letter: char| !letter.is_alphabetic()).next(), Some("s" | "second"));
    let plain = |(at, letter): (usize, char)| {
        let (before, after) = (&line[..at], &line[at + letter.len_utf8()..]);
        match letter {
            _ if before.ends_with(is_digit) && after.starts_with(is_digit) => letter,
            '\u{fffd}' if is_seconds(after) && before.ends_with('\u{fffd}') => '?',
            '\u{fffd}' if is_seconds(after) => letter,
            '\u{a0}' | '\u{fffd}' => ' ',
            _ => letter,
        }
    };
    String::from_iter(line.char_indices().map(plain)).into()
}

#[cfg(test)]
mod tests {
    use super::with_plain_spaces;

    #[test]
    fn what_may_be_microseconds_never_reads_as_seconds() {
        assert_eq!(with_plain_spaces("time \u{fffd}s\u{fffd}5".into()), "time \u{fffd}s 5");
        assert_eq!(with_plain_spaces("time\u{fffd}\u{fffd}s 5".into()), "time ?s 5");
    }
}
