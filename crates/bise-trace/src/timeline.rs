//! Writes the timeline file as its events pass, in Chrome's trace event format, which Perfetto opens.
//!
//! `otherData` holds the format's name and version, and the [`About`]. Each recorded event is a complete event whose
//! `cat` is its [`crate::Kind`] and whose `args` are its [`crate::Detail`]. The rest is derived from those for the eye,
//! and is not read back: tracks' names, programs' spans on the device, idle gaps, and arrows from launches.

use crate::attribute::Placed;
use crate::summary::{Cause, Gap};
use crate::{About, Detail, Kind, Method, Name, Result};
use bise_perf::draft::{Draft, unwritable};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub const FORMAT: &str = "bise-trace";
pub const VERSION: u64 = 1;

const HOST: u32 = 1;
const DEVICE: u32 = 2;
const IDLE_TRACK: u32 = 3;

#[derive(Serialize)]
struct Header<'a> {
    format: &'a str,
    version: u64,
    #[serde(flatten)]
    about: &'a About,
}

pub struct Writer {
    path: PathBuf,
    file: Entries,
    method: Method,
    /// By process and lane. Perfetto drops spans that overlap without nesting, so a lane may need several tracks.
    tracks: BTreeMap<(u32, u64), Vec<Track>>,
    track_count: u32,
    /// The gap that is still growing.
    gap: Option<Gap>,
    arrows: u64,
}

struct Track {
    id: u32,
    /// The ends of the spans that are open.
    open: Vec<i64>,
    /// On the device: the call whose work ran last.
    run: Option<Run>,
}

struct Run {
    program: Name,
    /// The call's number, or else the correlation of a graph's launch.
    call: (Option<u64>, Option<u64>),
    start: i64,
    end: i64,
}

#[derive(Serialize)]
struct Entry<'a, Category> {
    ph: &'a str,
    cat: Category,
    name: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    #[serde(flatten)]
    rest: Rest<'a>,
}

/// What only some entries have.
#[derive(Serialize)]
#[serde(untagged)]
enum Rest<'a> {
    Derived { dur: f64 },
    Recorded { dur: f64, args: &'a Detail },
    Arrow { id: u64, bp: &'a str },
}

fn microseconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e3
}

/// The first failure to write is kept until the end.
struct Entries {
    draft: Draft,
    separator: &'static str,
    status: io::Result<()>,
}

impl Entries {
    fn add(&mut self, entry: impl Serialize) {
        if self.status.is_ok() {
            self.status = self.draft.file.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes());
        }
        if self.status.is_ok() {
            self.status = serde_json::to_writer(&mut self.draft.file, &entry).map_err(io::Error::from);
        }
    }

    fn name(&mut self, what: &str, (pid, tid): (u32, u32), name: &str) {
        self.add(json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}));
    }

    /// A span that is there for the eye.
    fn derived(&mut self, cat: &str, name: &str, tid: u32, start: i64, end: i64) {
        let rest = Rest::Derived { dur: microseconds(end - start) };
        self.add(Entry { ph: "X", cat, name, pid: DEVICE, tid, ts: microseconds(start), rest });
    }

    /// `next` is the start of the track's next work.
    fn close_run(&mut self, track: &mut Track, next: i64) {
        if let Some(run) = track.run.take() {
            // Perfetto puts the longer span on top, and a program with one kernel would tie with it.
            self.derived("program_on_device", &run.program, track.id, run.start, next.min(run.end + 1));
        }
    }
}

impl Writer {
    pub fn new(path: &Path, about: &About) -> Result<Self> {
        let begin = || {
            let mut draft = Draft::of(path)?;
            let header = serde_json::to_string(&Header { format: FORMAT, version: VERSION, about })?;
            write!(draft.file, "{{\"otherData\":{header},\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[")?;
            Ok(draft)
        };
        let mut file =
            Entries { draft: begin().map_err(|fault| unwritable(path, fault))?, separator: "\n", status: Ok(()) };
        file.name("process_name", (HOST, HOST), &format!("Host: {}", about.label));
        file.name("process_name", (DEVICE, DEVICE), &format!("Device: {}", about.device));
        file.name("thread_name", (DEVICE, IDLE_TRACK), "idle");
        let (path, method) = (path.to_owned(), about.method);
        Ok(Self { path, file, method, tracks: BTreeMap::new(), track_count: IDLE_TRACK, gap: None, arrows: 0 })
    }

    pub fn event(&mut self, Placed { event, place, launch, .. }: &Placed) {
        let (process, lane) = (if event.kind.is_on_device() { DEVICE } else { HOST }, event.detail.lane);
        let tracks = self.tracks.entry((process, lane)).or_default();
        let fits = |track: &mut Track| {
            track.open.retain(|end| *end > event.start);
            track.open.last().is_none_or(|end| process == HOST && event.end <= *end)
        };
        let position = tracks.iter_mut().position(fits).unwrap_or_else(|| {
            self.track_count += 1;
            let name = match (process, self.method) {
                (HOST, _) if event.kind == Kind::Exchange => "exchanges".into(),
                (HOST, _) if lane == 0 => "process".into(),
                (HOST, _) => format!("thread {lane}"),
                (_, Method::Host) => format!("compiled code of thread {lane}"),
                _ => format!("stream {lane}"),
            };
            self.file.name("thread_name", (process, self.track_count), &name);
            tracks.push(Track { id: self.track_count, open: vec![], run: None });
            tracks.len() - 1
        });
        let track = &mut tracks[position];
        track.open.push(event.end);
        let id = track.id;

        if process == DEVICE && self.method.sees_kernels() {
            let call = (place.call, event.detail.correlation.filter(|_| place.call.is_none()));
            match &mut track.run {
                Some(run) if run.call == call && place.program.as_ref() == Some(&run.program) => run.end = event.end,
                _ => {
                    self.file.close_run(track, event.start);
                    track.run =
                        place.program.clone().map(|program| Run { program, call, start: event.start, end: event.end });
                }
            }
        }
        let rest = Rest::Recorded { dur: microseconds(event.end - event.start), args: &event.detail };
        let ts = microseconds(event.start);
        self.file.add(Entry { ph: "X", cat: event.kind, name: &event.name, pid: process, tid: id, ts, rest });

        if let Some(launch) = launch.as_ref().filter(|launch| launch.start < event.start)
            && let Some(from) = self.tracks.get(&(HOST, launch.thread)).and_then(|tracks| tracks.first())
        {
            self.arrows += 1;
            for (ph, pid, tid, time) in [("s", HOST, from.id, launch.start), ("f", DEVICE, id, event.start)] {
                // An end binds to the innermost span around it, which is sure only past the span's start.
                let rest = Rest::Arrow { id: self.arrows, bp: "e" };
                self.file.add(Entry { ph, cat: "arrow", name: "launch", pid, tid, ts: microseconds(time + 1), rest });
            }
        }
    }

    pub fn gap(&mut self, next: Gap) {
        match &mut self.gap {
            Some(gap) if gap.end == next.start && (gap.cause == Cause::Queued) == (next.cause == Cause::Queued) => {
                gap.end = next.end;
            }
            _ => {
                self.close_gap();
                self.gap = Some(next);
            }
        }
    }

    fn close_gap(&mut self) {
        if let Some(gap) = self.gap.take() {
            let name = if gap.cause == Cause::Queued { "launched, not yet started" } else { "waiting on the host" };
            self.file.derived("idle", name, IDLE_TRACK, gap.start, gap.end);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.close_gap();
        self.tracks.values_mut().flatten().for_each(|track| self.file.close_run(track, i64::MAX));
        let Entries { mut draft, status, .. } = self.file;
        let ended = status.and_then(|()| draft.file.write_all(b"\n]}\n"));
        ended.and_then(|()| draft.replace()).map_err(|fault| unwritable(&self.path, fault))
    }
}
