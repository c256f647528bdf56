//! Writes commands for mongosh that mean the same whatever the names in them hold.

use std::fmt::Write;

use serde_json::{Map, Value};

use crate::model::diagnosis::Advice;
use crate::model::index::{Key, Need};
use crate::model::text::printable;

pub fn advice(namespace: &str, key: Key, options: Map<String, Value>, need: Need, saves_ms: u64) -> Advice {
    let fields = object(key.iter().map(|(field, direction)| (field, direction.to_string())));
    let rest = if options.is_empty() { String::new() } else { format!(", {}", document(&options)) };
    let command = format!("{}.createIndex({fields}{rest})", collection(namespace));
    Advice { namespace: namespace.to_owned(), key, options, command, saves_ms, need }
}

pub fn collection(namespace: &str) -> String {
    let (database, name) = namespace.split_once('.').unwrap_or((namespace, ""));
    format!("db.getSiblingDB({}).getCollection({})", string(database), string(name))
}

fn document(fields: &Map<String, Value>) -> String {
    object(fields.iter().map(|(name, value)| match value {
        Value::Object(inner) => (name, document(inner)),
        Value::String(text) => (name, string(text)),
        scalar => (name, scalar.to_string()),
    }))
}

fn object<'a>(fields: impl Iterator<Item = (&'a String, String)>) -> String {
    let field = |(name, value): (&String, String)| match name.as_str() {
        // Without brackets this name would set the object's prototype, and add no field.
        "__proto__" => format!("[{}]: {value}", string(name)),
        _ => format!("{}: {value}", string(name)),
    };
    format!("{{ {} }}", fields.map(field).collect::<Vec<_>>().join(", "))
}

/// A JavaScript string on one line, with nothing in it that a terminal would act on.
pub fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        let mut buffer = [0; 4];
        let alone = &*character.encode_utf8(&mut buffer);
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            // Every such character fits in four digits.
            _ if printable(alone) != alone => _ = write!(quoted, "\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
