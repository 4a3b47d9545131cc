//! Text files as people save them, up to a limit of size.
//!
//! Reading takes UTF-8, UTF-16 and Latin-1, with or without a byte order mark, and gives UTF-8 with `\n` for each CRLF
//! or CR.

use crate::Result;
use bise_report::units;
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;

pub fn read(path: &Path, most_bytes: u64) -> Result<String> {
    io::read_to_string(open(path, most_bytes)?).map_err(|fault| unreadable(path, fault))
}

pub fn open(path: &Path, most_bytes: u64) -> Result<Reader<'static>> {
    Limited::open(path, most_bytes).and_then(Reader::new).map_err(|fault| unreadable(path, fault))
}

pub fn unreadable(path: &Path, fault: io::Error) -> String {
    format!("cannot read {}: {fault}", path.display())
}

/// Refuses a file at once if its size is past the limit, and a pipe when it gets there.
pub struct Limited<R> {
    source: R,
    most_bytes: u64,
    bytes_read: u64,
}

impl Limited<File> {
    pub fn open(path: &Path, most_bytes: u64) -> io::Result<Self> {
        Self::within(File::open(path)?, path, most_bytes)
    }
}

impl<R> Limited<R> {
    /// `source` reads `path`.
    pub fn within(source: R, path: &Path, most_bytes: u64) -> io::Result<Self> {
        // A file that was removed meanwhile is still read.
        require_within(path.metadata().map_or(0, |found| found.len()), most_bytes)?;
        Ok(Self { source, most_bytes, bytes_read: 0 })
    }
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

const BLOCK: u64 = 1 << 16;

/// Decodes a stream a block at a time.
pub struct Reader<'a> {
    source: Box<dyn Read + Send + 'a>,
    /// The end of the last block, which may be the start of a character.
    pending: Vec<u8>,
    decoded: Cursor<Vec<u8>>,
    after_cr: bool,
}

impl<'a> Reader<'a> {
    pub fn new(mut source: impl Read + Send + 'a) -> io::Result<Self> {
        let mut start = vec![];
        source.by_ref().take(64).read_to_end(&mut start)?;
        // Without a mark, UTF-16 shows as a zero in every other byte of ASCII text.
        let zeros = |first| start.iter().skip(first).step_by(2).filter(|byte| **byte == 0).count();
        let unmarked = match (zeros(0), zeros(1)) {
            (0, odd) if odd > start.len() / 4 => Some(UTF_16LE),
            (even, 0) if even > start.len() / 4 => Some(UTF_16BE),
            _ => None,
        };
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(unmarked).bom_override(true).utf8_passthru(true).strip_bom(true);
        let source = Box::new(builder.build(Cursor::new(start).chain(source)));
        Ok(Self { source, pending: vec![], decoded: Cursor::default(), after_cr: false })
    }

    /// False at the end of the stream.
    fn decode_block(&mut self) -> io::Result<bool> {
        let mut block = std::mem::take(&mut self.pending);
        let goes_on = self.source.by_ref().take(BLOCK).read_to_end(&mut block)? > 0;
        let mut text = Vec::with_capacity(block.len());
        let mut chunks = block.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            text.extend(chunk.valid().as_bytes());
            if goes_on && chunks.peek().is_none() {
                self.pending = chunk.invalid().to_vec();
            } else {
                text.extend(WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0.as_bytes());
            }
        }
        if self.after_cr || text.contains(&b'\r') {
            text.retain_mut(|byte| {
                let is_second_half = std::mem::replace(&mut self.after_cr, *byte == b'\r') && *byte == b'\n';
                if self.after_cr {
                    *byte = b'\n';
                }
                !is_second_half
            });
        }
        self.decoded = Cursor::new(text);
        Ok(goes_on)
    }
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.decoded.fill_buf()?.is_empty() && self.decode_block()? {}
        self.decoded.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.decoded.consume(amount);
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.decoded.read(into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> String {
        Reader::new(bytes).and_then(io::read_to_string).unwrap()
    }

    #[test]
    fn a_stream_is_refused_once_it_passes_the_limit() {
        let read = |bytes| io::read_to_string(Limited::within(io::repeat(b'x').take(bytes), Path::new(""), 1000)?);
        assert_eq!(read(1000).unwrap().len(), 1000);
        assert!(read(u64::MAX).unwrap_err().to_string().contains("limit of 1.00 kB"));
    }

    #[test]
    fn every_encoding_and_line_end_reads_the_same() {
        let clean = "name 5 µs\nnext °\n";
        for saved in [clean.to_owned(), clean.replace('\n', "\r\n"), clean.replace('\n', "\r")] {
            assert_eq!(decode(&saved.chars().map(|c| c as u8).collect::<Vec<_>>()), clean);
            for text in [format!("\u{feff}{saved}"), saved] {
                assert_eq!(decode(text.as_bytes()), clean);
                for order in [u16::to_le_bytes, u16::to_be_bytes] {
                    assert_eq!(decode(&text.encode_utf16().flat_map(order).collect::<Vec<_>>()), clean);
                }
            }
        }
    }

    #[test]
    fn characters_and_line_ends_may_straddle_blocks() {
        for before in BLOCK as usize - 6..=BLOCK as usize {
            let start = "x".repeat(before);
            assert_eq!(decode(format!("{start}€\r\ny").as_bytes()), format!("{start}€\ny"));
        }
        assert_eq!(decode(b"caf\xe9"), "café");
    }
}
