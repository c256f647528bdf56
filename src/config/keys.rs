//! Reads the keys of the config file that take more than one type of value.

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A string, or a number as if it were one.
pub(super) fn as_text(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Gives a value to the parser that its flag uses.
pub(super) fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, D::Error> {
    parse(&as_text(&toml::Value::deserialize(input)?)).map(Some).map_err(D::Error::custom)
}

/// A string, or a table that says more. An untagged enum would lose the line and the name of a wrong key.
#[derive(Clone)]
pub(super) struct TextOrTable<T>(pub T);

impl<'de, T: From<String> + Deserialize<'de>> Deserialize<'de> for TextOrTable<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<T>(std::marker::PhantomData<T>);
        impl<'de, T: From<String> + Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str("a string or a table")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
                Ok(text.to_owned().into())
            }

            fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<T, M::Error> {
                T::deserialize(MapAccessDeserializer::new(table))
            }
        }
        input.deserialize_any(Either(std::marker::PhantomData)).map(Self)
    }
}
