//! JSON that other programs wrote.

use crate::Result;
use crate::record::{Kind, Measurement};
use chrono::{DateTime, NaiveDateTime, Utc};
use jiter::JsonErrorType::*;
use jiter::serde::{Error::Syntax, JiterDeserializer};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// In memory an object takes about a kilobyte and any other value 32 bytes, however few they take in the file.
const MOST_OBJECTS: usize = 1_000_000;
const MOST_VALUES: usize = 10_000_000;
const DEEPEST: usize = 128;

/// The objects in a text that holds one, several in a row, or a list of them.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    // Python writes NaN and Infinity, which JSON lacks. They come as strings, and harm only where a number is needed.
    let mut json = JiterDeserializer::new(text.as_bytes()).with_allow_inf_nan().with_recursion_limit(DEEPEST);
    let (mut documents, mut builder) = (vec![], Builder::default());
    while json.finish().is_err() {
        match (&mut builder).deserialize(&mut json).map_err(|fault| complaint(fault, text))? {
            Value::Array(list) => documents.extend(list),
            document => documents.push(document),
        }
    }
    if documents.is_empty() { Err("the JSON holds no results".into()) } else { Ok(documents) }
}

fn complaint(fault: jiter::serde::Error, text: &str) -> String {
    let Syntax(fault) = fault else {
        return format!("the JSON cannot be used: {}", fault.description(text.as_bytes()));
    };
    match fault.error_type {
        EofWhileParsingList | EofWhileParsingObject | EofWhileParsingString | EofWhileParsingValue => {
            format!("the JSON is cut off at line {}", fault.get_position(text.as_bytes()).line)
        }
        _ => format!("the JSON is not valid: {}", fault.description(text.as_bytes())),
    }
}

fn count<E: Error>(counter: &mut usize, most: usize, what: &str) -> std::result::Result<(), E> {
    *counter += 1;
    super::require_at_most(most, *counter, what).map_err(E::custom)
}

/// Builds a value in which no object has a key twice. `Value` itself would keep the last one without a word.
#[derive(Default)]
struct Builder {
    objects: usize,
    values: usize,
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> std::result::Result<Value, D::Error> {
        count(&mut self.values, MOST_VALUES, "values")?;
        from.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty $(as $wider:ty)?),*) => {
        $(fn $method<E>(self, value: $type) -> std::result::Result<Value, E> {
            Ok(Value::from(value $(as $wider)?))
        })*
    };
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Value;

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
    scalars!(visit_i128: i128 as f64, visit_u128: u128 as f64);

    fn expecting(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str("JSON")
    }

    fn visit_unit<E>(self) -> std::result::Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> std::result::Result<Value, A::Error> {
        std::iter::from_fn(|| from.next_element_seed(&mut *self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> std::result::Result<Value, A::Error> {
        count(&mut self.objects, MOST_OBJECTS, "objects")?;
        let mut object = Map::new();
        while let Some(key) = from.next_key::<String>()? {
            if object.insert(key.clone(), from.next_value_seed(&mut *self)?).is_some() {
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
