//! Reads a timeline an event at a time.

use crate::timeline::{FORMAT, VERSION};
use crate::{About, Detail, Event, Kind, Name, Pipeline, Result, Summary};
use bise_perf::text;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use std::fmt;
use std::io::BufRead;
use std::path::Path;

const MOST_BYTES: u64 = 16_000_000_000;
const WRONG: &str = "is neither a timeline of 'bise trace' nor an SQLite export of Nsight Systems";

/// `output` gets a copy. `go_on` is asked now and then, and its error ends the reading.
pub fn read_timeline(path: &Path, output: Option<&Path>, go_on: &mut dyn FnMut() -> Result<()>) -> Result<Summary> {
    let name = path.display();
    let mut reader = Reader { path, output, go_on, pipeline: None, has_events: false };
    let mut parsed = parse(path, &mut reader);
    // A file that was saved again may have its events before its header.
    if parsed.is_ok() && reader.pipeline.is_some() && !reader.has_events {
        parsed = parse(path, &mut reader);
    }
    let pipeline = reader.pipeline.transpose()?;
    let pipeline = parsed.and(pipeline.ok_or_else(|| format!("{name} {WRONG}")))?;
    if !reader.has_events {
        return Err(format!("{name} has no 'traceEvents'"));
    }
    pipeline.finish().map_err(|fault| format!("{name}: {fault}"))
}

fn about(header: Value, path: &Path) -> Result<About> {
    let name = path.display();
    let version = &header["version"];
    if header["format"] != FORMAT {
        return Err(format!("{name} {WRONG}"));
    }
    if *version != VERSION {
        return Err(format!("{name} has version {version} of the trace format, and this Bise reads version {VERSION}"));
    }
    About::deserialize(header).map_err(|fault| format!("{name} is damaged: in 'otherData', {fault}"))
}

fn parse(path: &Path, reader: &mut Reader) -> Result<()> {
    let name = path.display();
    let mut file = text::open(path, MOST_BYTES)?;
    match file.fill_buf().map_err(|fault| text::unreadable(path, fault))?.trim_ascii_start().first() {
        None => return Err(format!("{name} is empty")),
        Some(b'{') => {}
        Some(_) => return Err(format!("{name} {WRONG}")),
    }
    let mut json = serde_json::Deserializer::from_reader(file);
    json.deserialize_map(reader).and_then(|()| json.end()).map_err(|fault| match fault.is_eof() {
        true => format!("{name} is cut off at line {}", fault.line()),
        false => format!("{name} is damaged: {fault}"),
    })
}

/// Visits the file's object, and the list of events in it.
struct Reader<'a> {
    path: &'a Path,
    output: Option<&'a Path>,
    go_on: &'a mut dyn FnMut() -> Result<()>,
    /// Once the header is read.
    pipeline: Option<Result<Pipeline>>,
    has_events: bool,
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
    /// Of several ranks' timeline, the first one's events are read.
    #[serde(default)]
    rank: u64,
}

impl Entry {
    /// None for an entry that is derived.
    fn event<E: de::Error>(self) -> std::result::Result<Option<Event>, E> {
        if self.ph != "X" || self.rank > 0 || matches!(self.cat.as_deref(), Some("idle" | "program_on_device")) {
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

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of events")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> std::result::Result<(), M::Error> {
        while let Some(key) = members.next_key::<String>()? {
            match (key.as_str(), &self.pipeline) {
                (_, Some(Err(fault))) => return Err(de::Error::custom(fault)),
                ("otherData", None) => {
                    let about = about(members.next_value()?, self.path);
                    self.pipeline = Some(about.and_then(|about| Pipeline::new(about, self.output)));
                }
                ("traceEvents", _) if self.has_events => return Err(de::Error::duplicate_field("traceEvents")),
                ("traceEvents", Some(_)) => self.has_events = members.next_value_seed(&mut *self).map(|()| true)?,
                _ => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut entries: S) -> std::result::Result<(), S::Error> {
        let mut count = 0_u64;
        while let Some(entry) = entries.next_element::<Entry>()? {
            count += 1;
            if count.is_multiple_of(1 << 16) {
                (self.go_on)().map_err(de::Error::custom)?;
            }
            if let (Some(event), Some(Ok(pipeline))) = (entry.event()?, &mut self.pipeline) {
                pipeline.push(event).map_err(de::Error::custom)?;
            }
        }
        Ok(())
    }
}
