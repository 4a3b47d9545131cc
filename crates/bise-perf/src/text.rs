//! Text files as people save them, up to a limit of size.
//!
//! Text is UTF-8, or what its byte order mark says, and any other byte becomes U+FFFD. It comes with `\n` for each CRLF
//! or CR, and without NUL characters, which pad the logs of jobs that were killed and ASCII in wider encodings.

use crate::Result;
use bise_report::units;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

const BLOCK: usize = 1 << 16;
/// Far more than a row with every metric of a GPU.
pub const LONGEST_LINE: usize = 8_000_000;

pub fn read(path: &Path, most_bytes: u64) -> Result<String> {
    io::read_to_string(open(path, most_bytes)?).map_err(|fault| unreadable(path, fault))
}

pub fn open(path: &Path, most_bytes: u64) -> Result<BufReader<impl Read + use<>>> {
    let file = File::open(path).and_then(|file| limited(file, path, most_bytes));
    file.map(decoded).map_err(|fault| unreadable(path, fault))
}

pub fn decoded(bytes: impl Read) -> BufReader<impl Read> {
    let source = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
    BufReader::with_capacity(BLOCK, Plain { source, after_cr: false })
}

pub fn unreadable(path: &Path, fault: io::Error) -> String {
    format!("cannot read {}: {fault}", path.display())
}

/// Refuses a file at once if its size is past the limit, and a pipe when it gets there. `source` reads `path`.
pub fn limited<R: Read>(source: R, path: &Path, most_bytes: u64) -> io::Result<impl Read + use<R>> {
    // A file that was removed meanwhile is still read.
    require_within(path.metadata().map_or(0, |found| found.len()), most_bytes)?;
    Ok(Limited { source, most_bytes, bytes_read: 0 })
}

struct Limited<R> {
    source: R,
    most_bytes: u64,
    bytes_read: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(into)?;
        self.bytes_read += count as u64;
        require_within(self.bytes_read, self.most_bytes).map(|()| count)
    }
}

fn require_within(bytes: u64, most_bytes: u64) -> io::Result<()> {
    if bytes > most_bytes {
        let limit = units::bytes(most_bytes as f64);
        return Err(io::Error::other(format!("it exceeds the limit of {limit} for this kind of file")));
    }
    Ok(())
}

pub(crate) fn overlong() -> String {
    format!("it is no text, or a line exceeds the limit of {}", units::bytes(LONGEST_LINE as f64))
}

/// Drops NUL characters, and gives each line the same end.
struct Plain<R> {
    source: R,
    after_cr: bool,
}

impl<R: Read> Read for Plain<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // A read of nothing would mean the end.
        for _ in (0..LONGEST_LINE).step_by(into.len().max(1)) {
            let mut block = Vec::with_capacity(into.len());
            let has_ended = self.source.by_ref().take(into.len() as u64).read_to_end(&mut block)? == 0;
            if self.after_cr || block.contains(&b'\r') || block.contains(&0) {
                block.retain(|&byte| {
                    byte != 0 && !(std::mem::replace(&mut self.after_cr, byte == b'\r') && byte == b'\n')
                });
                block.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
            }
            if has_ended || !block.is_empty() {
                return block.as_slice().read(into);
            }
        }
        Err(io::Error::other(overlong()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> String {
        io::read_to_string(decoded(bytes)).unwrap()
    }

    #[test]
    fn a_stream_is_refused_once_it_passes_the_limit() {
        let read = |bytes| io::read_to_string(limited(io::repeat(b'x').take(bytes), Path::new(""), 1000)?);
        assert_eq!(read(1000).unwrap().len(), 1000);
        assert!(read(u64::MAX).unwrap_err().to_string().contains("limit of 1.00 kB"));
    }

    #[test]
    fn every_encoding_and_line_end_reads_the_same() {
        let clean = "name 5 µs\nnext °\n";
        for saved in [clean.to_owned(), clean.replace('\n', "\r\n"), clean.replace('\n', "\r")] {
            let marked = format!("\u{feff}{saved}");
            assert_eq!([decode(saved.as_bytes()), decode(marked.as_bytes())], [clean; 2]);
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                assert_eq!(decode(&Vec::from_iter(marked.encode_utf16().flat_map(order))), clean);
            }
            // Latin-1, and UTF-16 and UTF-32 without a mark.
            for (before, after) in [(0, 0), (0, 1), (1, 0), (0, 3), (3, 0)] {
                let padded = |letter| [vec![0; before], vec![letter as u8], vec![0; after]].concat();
                assert_eq!(
                    decode(&Vec::from_iter(saved.chars().flat_map(padded))),
                    "name 5 \u{fffd}s\nnext \u{fffd}\n"
                );
            }
        }
    }

    #[test]
    fn zeros_are_dropped_up_to_the_length_of_a_line() {
        assert_eq!(decode(&[b"a\r", &[0; 3 * BLOCK][..], b"\nb"].concat()), "a\nb");
        assert!(io::read_to_string(decoded(io::repeat(0))).unwrap_err().to_string().contains("it is no text"));
    }

    #[test]
    fn characters_and_line_ends_may_straddle_blocks() {
        for before in BLOCK - 6..=BLOCK {
            let start = "x".repeat(before);
            assert_eq!(decode(format!("{start}€\r\ny").as_bytes()), format!("{start}€\ny"));
        }
        assert_eq!(decode(b"caf\xe9"), "caf\u{fffd}");
    }
}
