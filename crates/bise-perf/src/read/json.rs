//! JSON that other programs wrote.

use crate::Result;
use crate::record::{Kind, Measurement};
use chrono::{DateTime, NaiveDateTime, Utc};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::borrow::Cow;

/// The objects in a text that holds one, several in a row, or a list of them.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    let mut documents = vec![];
    for parsed in serde_json::Deserializer::from_str(&with_constants_quoted(text)).into_iter() {
        match parsed {
            Ok(Unambiguous(Value::Array(list))) => documents.extend(list),
            Ok(Unambiguous(document)) => documents.push(document),
            Err(fault) if fault.is_eof() => return Err(format!("the JSON is cut off at line {}", fault.line())),
            Err(fault) => return Err(format!("the JSON is not valid: {fault}")),
        }
    }
    if documents.is_empty() { Err("the JSON holds no results".into()) } else { Ok(documents) }
}

/// Python writes NaN and Infinity, which JSON lacks. As strings they harm only where a number is needed.
fn with_constants_quoted(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let (mut quoted, mut is_inside) = (String::new(), false);
    for part in text.split_inclusive('"') {
        if is_inside {
            quoted += part;
            is_inside = part.bytes().rev().skip(1).take_while(|byte| *byte == b'\\').count() % 2 == 1;
        } else {
            quoted += &part.replace("NaN", "\"NaN\"").replace("Infinity", "\"Infinity\"").replace("-\"I", "\"-I");
            is_inside = true;
        }
    }
    quoted.into()
}

/// A value in which no object has a key twice. `Value` itself would keep the last one without a word.
struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        from.deserialize_any(Builder).map(Self)
    }
}

struct Builder;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> std::result::Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str("JSON")
    }

    fn visit_unit<E>(self) -> std::result::Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> std::result::Result<Value, A::Error> {
        std::iter::from_fn(|| from.next_element().transpose()).map(|item| item.map(|Unambiguous(item)| item)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> std::result::Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Unambiguous(value))) = from.next_entry::<String, _>()? {
            if object.insert(key.clone(), value).is_some() {
                return Err(A::Error::custom(format!("the key {key:?} occurs twice")));
            }
        }
        Ok(object.into())
    }
}

/// None if the key is absent or null.
pub fn number(object: &Value, key: &str) -> Result<Option<f64>> {
    match &object[key] {
        Value::Null => Ok(None),
        found => found.as_f64().map(Some).ok_or_else(|| format!("\"{key}\" is {found}, not a number")),
    }
}

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// A time without a zone is UTC.
pub fn date(value: &Value) -> Result<DateTime<Utc>> {
    if value.is_null() {
        return Ok(Utc::now());
    }
    let text = value.as_str().unwrap_or_default().trim().replacen(' ', "T", 1);
    let text = if text.contains('T') { text } else { text + "T00:00:00" };
    let parsed = text.parse().or_else(|_| text.parse().map(|time: NaiveDateTime| time.and_utc()));
    parsed.map_err(|_| format!("{value} is not a date like 2026-01-31T12:00:00Z"))
}

/// A result that is called `name` or `name[variant]`.
pub fn result(label: &str) -> Measurement {
    let split = label.strip_suffix(']').and_then(|label| label.split_once('['));
    let (name, variant) = split.map_or((label, None), |(name, variant)| (name, Some(variant.to_owned())));
    let kind = if ["dycore", "diffusion", "time_step"].contains(&name) { Kind::Granule } else { Kind::Stencil };
    Measurement { kind, name: name.to_owned(), variant, ..Measurement::default() }
}
