//! Reads a timeline an event at a time.

use crate::timeline::{FORMAT, VERSION};
use crate::{About, Detail, Event, Kind, Name, Pipeline, Result, Summary};
use bise_perf::text;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;
use std::io::BufRead;
use std::marker::PhantomData;
use std::path::Path;

const MOST_BYTES: u64 = 16_000_000_000;
const WRONG: &str = "is neither a timeline of 'bise trace' nor an SQLite export of Nsight Systems";

/// `output` gets a copy. `go_on` is asked now and then, and its error ends the reading.
pub fn read_timeline(path: &Path, output: Option<&Path>, go_on: &mut dyn FnMut() -> Result<()>) -> Result<Summary> {
    let mut pipeline = Pipeline::new(read_header(path)?, output)?;
    let events = Events { pipeline: &mut pipeline, go_on };
    let mut found = None;
    parse(path, Member { key: "traceEvents", seed: Some(events), found: &mut found, stops: false })?;
    found.ok_or_else(|| format!("{} has no 'traceEvents'", path.display()))?;
    pipeline.finish().map_err(|fault| format!("{}: {fault}", path.display()))
}

fn read_header(path: &Path) -> Result<About> {
    let name = path.display();
    let mut header = None;
    let status =
        parse(path, Member { key: "otherData", seed: Some(PhantomData::<Value>), found: &mut header, stops: true });
    let Some(header) = header.filter(|header| header["format"] == FORMAT) else {
        return Err(status.err().filter(|fault| !fault.contains(FOUND)).unwrap_or(format!("{name} {WRONG}")));
    };
    if header["version"] != VERSION {
        return Err(format!(
            "{name} has version {} of the trace format, and this Bise reads version {VERSION}",
            header["version"]
        ));
    }
    About::deserialize(header).map_err(|fault| format!("{name} is damaged: in 'otherData', {fault}"))
}

fn parse<'de>(path: &Path, visitor: impl Visitor<'de, Value = ()>) -> Result<()> {
    let name = path.display();
    let mut file = text::open(path, MOST_BYTES)?;
    match file.fill_buf().map_err(|fault| text::unreadable(path, fault))?.trim_ascii_start().first() {
        None => return Err(format!("{name} is empty")),
        Some(b'{') => {}
        Some(_) => return Err(format!("{name} {WRONG}")),
    }
    let mut json = serde_json::Deserializer::from_reader(file);
    json.deserialize_map(visitor).and_then(|()| json.end()).map_err(|fault| match fault.is_eof() {
        true => format!("{name} is cut off at line {}", fault.line()),
        false => format!("{name} is damaged: {fault}"),
    })
}

/// An error is the only way to make serde stop early.
const FOUND: &str = "the member was found";

/// Reads one member of an object, and skips the others.
struct Member<'a, S, T> {
    key: &'static str,
    seed: Option<S>,
    found: &'a mut Option<T>,
    stops: bool,
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for Member<'_, S, S::Value> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut members: M) -> std::result::Result<(), M::Error> {
        while let Some(key) = members.next_key::<String>()? {
            if key != self.key {
                members.next_value::<IgnoredAny>()?;
                continue;
            }
            let seed = self.seed.take().ok_or_else(|| de::Error::duplicate_field(self.key))?;
            *self.found = Some(members.next_value_seed(seed)?);
            if self.stops {
                return Err(de::Error::custom(FOUND));
            }
        }
        Ok(())
    }
}

struct Events<'a> {
    pipeline: &'a mut Pipeline,
    go_on: &'a mut dyn FnMut() -> Result<()>,
}

#[derive(Deserialize)]
struct Entry {
    ph: String,
    cat: Option<String>,
    name: Name,
    ts: Option<f64>,
    dur: Option<f64>,
    #[serde(default)]
    args: Detail,
}

impl Entry {
    /// None for an entry that is derived.
    fn event<E: de::Error>(self) -> std::result::Result<Option<Event>, E> {
        if self.ph != "X" || matches!(self.cat.as_deref(), Some("idle" | "program_on_device")) {
            return Ok(None);
        }
        let kind = Kind::deserialize(self.cat.ok_or_else(|| E::missing_field("cat"))?.into_deserializer())?;
        let nanoseconds = |value: Option<f64>, key| {
            value.map(|value| (value * 1e3).round() as i64).ok_or_else(|| E::missing_field(key))
        };
        let start = nanoseconds(self.ts, "ts")?;
        let end = start.saturating_add(nanoseconds(self.dur, "dur")?);
        Ok(Some(Event { kind, name: self.name, start, end, detail: self.args }))
    }
}

impl<'de> DeserializeSeed<'de> for Events<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Events<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of events")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut entries: S) -> std::result::Result<(), S::Error> {
        let mut count = 0_u64;
        while let Some(entry) = entries.next_element::<Entry>()? {
            count += 1;
            if count.is_multiple_of(1 << 16) {
                (self.go_on)().map_err(de::Error::custom)?;
            }
            if let Some(event) = entry.event()? {
                self.pipeline.push(event).map_err(de::Error::custom)?;
            }
        }
        Ok(())
    }
}
