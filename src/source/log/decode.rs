//! Turns a log as it was saved into a stream of UTF-8.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const COMPRESSED_BUFFER_BYTES: usize = 128 * 1024;

/// Undoes gzip or zstd, then UTF-16 or a byte-order mark, each known by its first bytes.
///
/// It waits for the first four bytes, and after that gives out whatever has arrived. Reading a
/// compressed stream that was cut short ends in `ErrorKind::UnexpectedEof`.
pub fn decode(mut reader: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    let mut magic = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(reader);
    let bytes: Box<dyn Read + Send> = match magic[..] {
        [0x1f, 0x8b, ..] => {
            Box::new(MultiGzDecoder::new(BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, whole)))
        }
        // The second is a skippable frame, with which pzstd begins.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}
