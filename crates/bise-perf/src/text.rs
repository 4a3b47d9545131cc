//! Text files as people save them, and files written whole or not at all.
//!
//! Reading takes UTF-8, UTF-16 and Latin-1, with or without a byte order mark, and gives UTF-8 with `\n` for each CRLF
//! or CR.

use crate::Result;
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, Cursor, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn decode(bytes: &[u8]) -> String {
    Reader::new(bytes).and_then(io::read_to_string).expect("reading memory cannot fail")
}

pub fn read(path: &Path) -> Result<String> {
    io::read_to_string(open(path)?).map_err(|fault| unreadable(path, fault))
}

pub fn open(path: &Path) -> Result<Reader<'static>> {
    File::open(path).and_then(Reader::new).map_err(|fault| unreadable(path, fault))
}

pub fn unreadable(path: &Path, fault: io::Error) -> String {
    format!("cannot read {}: {fault}", path.display())
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || -> io::Result<()> {
        // A rename would put a file in place of a device, a pipe or a link.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return std::fs::write(path, bytes);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|fault| fault.error)
    };
    replace().map_err(|fault| format!("cannot write {}: {fault}", path.display()))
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
