//! Spoils a reply, and leaves it valid BSON.

use bson::{Bson, Document, RawDocument, RawDocumentBuf, doc};
use fastrand::Rng;

/// About one value in `rarity` is dropped, or becomes an extreme of its own type or of another.
pub fn damaged(reply: &RawDocument, rarity: u32, random: &mut Rng) -> RawDocumentBuf {
    let Ok(document) = Document::try_from(reply) else { return reply.to_owned() };
    RawDocumentBuf::try_from(&fields(document, rarity, random)).unwrap()
}

fn fields(document: Document, rarity: u32, random: &mut Rng) -> Document {
    let field = |(key, old): (String, Bson)| {
        Some((key.clone(), if key == "ok" { old } else { value(old, rarity, random)? }))
    };
    document.into_iter().filter_map(field).collect()
}

fn value(old: Bson, rarity: u32, random: &mut Rng) -> Option<Bson> {
    let extreme = random.choice([i64::MIN, i64::MAX, -1, 0, 1 << 32, 1 << 53]).unwrap();
    Some(match (old, random.u32(..rarity * 4)) {
        (_, 0) => return None,
        (_, 1) => random.choice([
            Bson::Null,
            doc! {}.into(),
            Bson::Array(vec![]),
            "".into(),
            true.into(),
            extreme.into(),
        ])?,
        (Bson::Document(inner), _) => fields(inner, rarity, random).into(),
        (Bson::Array(items), _) => items.into_iter().filter_map(|item| value(item, rarity, random)).collect(),
        (old, 4..) => old,
        (Bson::DateTime(_), _) => bson::DateTime::from_millis(extreme).into(),
        (Bson::Timestamp(_), _) => bson::Timestamp { time: extreme as u32, increment: 0 }.into(),
        (Bson::String(text), _) => {
            random.choice([String::new(), ".".into(), "é".repeat(700), text.repeat(2)])?.into()
        }
        (_, 2) => extreme.into(),
        _ => random.choice([f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, f64::MIN_POSITIVE])?.into(),
    })
}
