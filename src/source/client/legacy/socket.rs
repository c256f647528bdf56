//! One connection that speaks OP_QUERY and OP_REPLY.

use bson::raw::cstr;
use bson::{RawDocument, RawDocumentBuf, rawdoc};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::model::APP_NAME;
use crate::source::client::Error;
use crate::source::client::target::{Access, Address};
use crate::source::client::transport::{self, Stream};

const OP_REPLY: i32 = 1;
const OP_QUERY: i32 = 2004;
/// Lets a secondary answer.
const SLAVE_OK: i32 = 4;
const QUERY_FAILURE: i32 = 2;
/// The message header, then flags, cursor id, starting offset and document count.
const REPLY_HEADER_BYTES: usize = 36;
/// MongoDB's own `maxMessageSizeBytes`.
const MAX_REPLY_BYTES: usize = 48_000_000;

pub struct Socket {
    stream: Box<dyn Stream>,
    last_request: i32,
    pub is_local: bool,
}

impl Socket {
    /// Connects and sends isMaster, which needs no login and is the one OP_QUERY that new servers still take.
    pub async fn open(address: &Address, access: &Access) -> Result<(Self, RawDocumentBuf), Error> {
        let (stream, is_local) = transport::connect(address, access.tls.as_ref()).await?;
        let mut socket = Self { stream, last_request: 0, is_local };
        let mut hello = rawdoc! { "isMaster": 1, "client": {
            "application": { "name": access.application() },
            "driver": { "name": APP_NAME, "version": env!("CARGO_PKG_VERSION") },
            "os": { "type": std::env::consts::OS },
        } };
        if let Some((user, database)) = access.user() {
            hello.append(cstr!("saslSupportedMechs"), format!("{database}.{user}"));
        }
        if access.load_balanced {
            hello.append(cstr!("loadBalanced"), true);
        }
        let reply = socket.command("admin", &hello).await.map_err(|error| match error {
            Error::Network(reason) if access.tls.is_none() => {
                Error::Network(format!("{reason}. If the server requires TLS, add tls=true to the URI"))
            }
            other => other,
        })?;
        Ok((socket, reply))
    }

    pub async fn command(&mut self, database: &str, command: &RawDocument) -> Result<RawDocumentBuf, Error> {
        let reply =
            self.query(&format!("{database}.$cmd"), command, None, 1).await?.pop().ok_or_else(malformed)?;
        Error::in_reply(&reply).map_or(Ok(reply), Err)
    }

    /// Reads one batch of at most `limit` documents, and leaves no cursor open.
    pub async fn query(
        &mut self,
        namespace: &str,
        query: &RawDocument,
        projection: Option<&RawDocument>,
        limit: i32,
    ) -> Result<Vec<RawDocumentBuf>, Error> {
        self.last_request = self.last_request.wrapping_add(1);
        let mut message = [0, self.last_request, 0, OP_QUERY, SLAVE_OK].map(i32::to_le_bytes).concat();
        message.extend(namespace.bytes().chain([0]));
        message.extend([0, -limit].map(i32::to_le_bytes).concat());
        message.extend(query.as_bytes());
        message.extend(projection.map_or(&[][..], RawDocument::as_bytes));
        let length = (message.len() as i32).to_le_bytes();
        message[..4].copy_from_slice(&length);
        self.stream.write_all(&message).await?;
        self.stream.flush().await?;

        let mut header = [0; REPLY_HEADER_BYTES];
        self.stream.read_exact(&mut header).await?;
        let (length, flags) = read_header(&header, self.last_request)?;
        let mut body = vec![0; length - REPLY_HEADER_BYTES];
        self.stream.read_exact(&mut body).await?;
        let documents = split_documents(&body)?;
        if flags & QUERY_FAILURE != 0 {
            return Err(documents
                .first()
                .and_then(|failure| Error::in_reply(failure))
                .unwrap_or_else(malformed));
        }
        Ok(documents)
    }
}

fn malformed() -> Error {
    Error::Network("the answer is not a MongoDB reply".to_owned())
}

/// The whole reply's length, and its flags.
fn read_header(header: &[u8; REPLY_HEADER_BYTES], request: i32) -> Result<(usize, i32), Error> {
    let word = |index: usize| i32::from_le_bytes(header.as_chunks().0[index]);
    let length = usize::try_from(word(0)).unwrap_or(0);
    if word(3) != OP_REPLY || word(2) != request || length < REPLY_HEADER_BYTES {
        return Err(malformed());
    }
    if length > MAX_REPLY_BYTES {
        return Err(Error::Network(format!(
            "a reply of {length} bytes is over the limit of {MAX_REPLY_BYTES}"
        )));
    }
    Ok((length, word(4)))
}

fn split_documents(mut body: &[u8]) -> Result<Vec<RawDocumentBuf>, Error> {
    let mut documents = Vec::new();
    while !body.is_empty() {
        let length = body.first_chunk().map(|length| u32::from_le_bytes(*length) as usize);
        let (document, rest) =
            length.and_then(|length| body.split_at_checked(length)).ok_or_else(malformed)?;
        documents.push(RawDocument::from_bytes(document).map_err(|_| malformed())?.to_owned());
        body = rest;
    }
    Ok(documents)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_web_server_or_a_huge_length_is_refused_from_the_header() {
        let text = *b"HTTP/1.1 400 Bad Request\r\nServer: x\r";
        assert_eq!(read_header(&text, 1), Err(malformed()));
        let huge = [i32::MAX, 9, 1, OP_REPLY, 8, 0, 0, 0, 1].map(i32::to_le_bytes).concat();
        assert!(
            read_header(&huge.try_into().unwrap(), 1).unwrap_err().to_string().contains("over the limit")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_body_is_read_whole_or_refused(texts in prop::collection::vec("[a-z]{0,40}", 1..5), cut in 1..5_usize) {
            let documents: Vec<_> = texts.iter().map(|text| rawdoc! { "text": text.as_str() }).collect();
            let body: Vec<u8> = documents.iter().flat_map(|document| document.as_bytes().to_vec()).collect();
            prop_assert_eq!(split_documents(&body), Ok(documents));
            prop_assert_eq!(split_documents(&body[..body.len() - cut]), Err(malformed()));
        }
    }
}
