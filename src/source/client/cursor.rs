//! Queries and their first batch, which is all that is ever read.

use bson::{RawDocument, RawDocumentBuf};

use crate::model::reply::Reply;

/// A query that reads one batch.
#[derive(Clone, Debug, Default)]
pub struct Find<'a> {
    pub database: &'a str,
    pub collection: &'a str,
    pub filter: RawDocumentBuf,
    pub sort: RawDocumentBuf,
    pub projection: RawDocumentBuf,
    pub limit: i32,
}

/// The documents in a command's reply that opened a cursor.
pub fn first_batch(reply: &RawDocument) -> impl Iterator<Item = &RawDocument> {
    reply.documents("cursor/firstBatch")
}
