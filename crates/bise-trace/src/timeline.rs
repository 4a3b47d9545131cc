//! Writes the timeline file as its events pass, in Chrome's trace event format, which Perfetto opens.
//!
//! `otherData` holds the format's name and version, and the [`About`]. Each recorded event is a complete event whose
//! `cat` is its [`crate::Kind`] and whose `args` are its [`crate::Detail`]. The rest is derived from those for the eye,
//! and is not read back: tracks' names, programs' spans on the device, idle gaps, and arrows from launches.

use crate::attribute::Placed;
use crate::sweep::{Gap, Idle};
use crate::{About, Kind, Method, Name, Result};
use bise_perf::draft::{Draft, unwritable};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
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
struct Span<'a, T> {
    ph: &'a str,
    cat: T,
    name: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    dur: f64,
}

impl<'a, T> Span<'a, T> {
    fn new(cat: T, name: &'a str, (pid, tid): (u32, u32), start: i64, end: i64) -> Self {
        Self { ph: "X", cat, name, pid, tid, ts: microseconds(start), dur: microseconds(end - start) }
    }
}

fn microseconds(nanoseconds: i64) -> f64 {
    nanoseconds as f64 / 1e3
}

/// The first failure to write is kept until the end.
struct Entries {
    file: BufWriter<Draft>,
    separator: &'static str,
    status: io::Result<()>,
}

impl Entries {
    fn add(&mut self, entry: impl Serialize) {
        if self.status.is_ok() {
            self.status = self.file.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes());
        }
        if self.status.is_ok() {
            self.status = serde_json::to_writer(&mut self.file, &entry).map_err(io::Error::from);
        }
    }

    fn name(&mut self, what: &str, (pid, tid): (u32, u32), name: &str) {
        self.add(json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}));
    }

    /// `next` is the start of the track's next work.
    fn close_run(&mut self, track: &mut Track, next: i64) {
        if let Some(run) = track.run.take() {
            // Perfetto puts the longer span on top, and a program with one kernel would tie with it.
            let end = next.min(run.end + 1);
            self.add(Span::new("program_on_device", &run.program, (DEVICE, track.id), run.start, end));
        }
    }
}

impl Writer {
    pub fn new(path: &Path, about: &About) -> Result<Self> {
        let begin = || {
            let mut file = BufWriter::new(Draft::of(path)?);
            let header = serde_json::to_string(&Header { format: FORMAT, version: VERSION, about })?;
            write!(file, "{{\"otherData\":{header},\n\"displayTimeUnit\":\"ns\",\n\"traceEvents\":[")?;
            Ok(file)
        };
        let mut file =
            Entries { file: begin().map_err(|fault| unwritable(path, fault))?, separator: "\n", status: Ok(()) };
        file.name("process_name", (HOST, HOST), &format!("Host: {}", about.label));
        file.name("process_name", (DEVICE, DEVICE), &format!("Device: {}", about.device));
        file.name("thread_name", (DEVICE, IDLE_TRACK), "idle");
        let (path, method) = (path.to_owned(), about.method);
        Ok(Self { path, file, method, tracks: BTreeMap::new(), track_count: IDLE_TRACK, gap: None, arrows: 0 })
    }

    pub fn event(&mut self, Placed { event, place, launch, .. }: &Placed) {
        #[derive(Serialize)]
        struct Recorded<'a> {
            #[serde(flatten)]
            span: Span<'a, Kind>,
            args: &'a crate::Detail,
        }

        let (process, lane) = (if event.kind.is_on_device() { DEVICE } else { HOST }, event.detail.lane);
        let tracks = self.tracks.entry((process, lane)).or_default();
        let fits = |track: &mut Track| {
            track.open.retain(|end| *end > event.start);
            track.open.last().is_none_or(|end| process == HOST && event.end <= *end)
        };
        let position = tracks.iter_mut().position(fits).unwrap_or_else(|| {
            self.track_count += 1;
            let name = match (process, self.method) {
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
        let span = Span::new(event.kind, &event.name, (process, id), event.start, event.end);
        self.file.add(Recorded { span, args: &event.detail });

        if let Some(launch) = launch.as_ref().filter(|launch| launch.start < event.start)
            && let Some(from) = self.tracks.get(&(HOST, launch.thread)).and_then(|tracks| tracks.first())
        {
            self.arrow([("s", HOST, from.id, launch.start), ("f", DEVICE, id, event.start)]);
        }
    }

    fn arrow(&mut self, ends: [(&str, u32, u32, i64); 2]) {
        #[derive(Serialize)]
        struct End<'a> {
            ph: &'a str,
            cat: &'a str,
            name: &'a str,
            id: u64,
            bp: &'a str,
            pid: u32,
            tid: u32,
            ts: f64,
        }

        self.arrows += 1;
        for (ph, pid, tid, time) in ends {
            // An end binds to the innermost span around it, which is sure only past the span's start.
            self.file.add(End {
                ph,
                cat: "arrow",
                name: "launch",
                id: self.arrows,
                bp: "e",
                pid,
                tid,
                ts: microseconds(time + 1),
            });
        }
    }

    pub fn gap(&mut self, next: Gap) {
        match &mut self.gap {
            Some(gap) if gap.end == next.start && (gap.cause == Idle::Queued) == (next.cause == Idle::Queued) => {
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
            let name = if gap.cause == Idle::Queued { "launched, not yet started" } else { "waiting on the host" };
            self.file.add(Span::new("idle", name, (DEVICE, IDLE_TRACK), gap.start, gap.end));
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.close_gap();
        self.tracks.values_mut().flatten().for_each(|track| self.file.close_run(track, i64::MAX));
        let Entries { mut file, status, .. } = self.file;
        let end = || {
            status?;
            file.write_all(b"\n]}\n")?;
            file.into_inner()?.replace()
        };
        end().map_err(|fault| unwritable(&self.path, fault))
    }
}
