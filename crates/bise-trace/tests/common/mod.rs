//! Timelines written out by hand, in microseconds.
#![allow(dead_code)]

use bise_trace::{About, Detail, Event, Kind, Method, Pipeline, Summary};

pub fn about(label: &str) -> About {
    let (label, device) = (label.into(), "a GPU".into());
    let copy_bandwidth = Some(1e12);
    About { label, device, method: Method::Cupti, case: None, copy_bandwidth, untraced_seconds: None, notes: vec![] }
}

#[derive(Default)]
pub struct Timeline(pub Vec<Event>);

impl Timeline {
    pub fn add(&mut self, kind: Kind, name: &str, (start, end): (i64, i64)) -> &mut Detail {
        let detail = Detail { lane: 1, ..Detail::default() };
        self.0.push(Event { kind, name: name.into(), start: 1000 * start, end: 1000 * end, detail });
        &mut self.0.last_mut().unwrap().detail
    }

    /// A launch, and the kernel or copy that it causes.
    pub fn work(&mut self, kind: Kind, name: &str, launch: (i64, i64), run: (i64, i64)) -> &mut Detail {
        let correlation = Some(self.0.len() as u64);
        let call = if kind == Kind::Kernel { Kind::Launch } else { Kind::CopyCall };
        self.add(call, "call", launch).correlation = correlation;
        let detail = self.add(kind, name, run);
        detail.correlation = correlation;
        detail
    }

    pub fn summary(&self, label: &str) -> Summary {
        Pipeline::new(about(label), None).unwrap().run(self.0.clone()).unwrap()
    }
}

pub fn rounded(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e3
}

/// Each part that is not zero, sorted by name.
pub fn parts(summary: &Summary) -> String {
    let programs = summary.programs.iter().map(|program| (program.name.to_string(), program.kernel_seconds));
    let copies = summary.copies.iter().map(|copies| (copies.name.to_string(), copies.seconds));
    let idle = summary.idle.iter().map(|idle| (format!("{:?}", idle.cause), idle.seconds));
    let all: Vec<_> = programs.chain(copies).chain(idle).filter(|(_, time)| *time > 0.0).collect();
    assert_eq!(rounded(all.iter().map(|(_, time)| time).sum()), rounded(summary.wall_seconds));
    let mut texts: Vec<_> = all.iter().map(|(name, time)| format!("{name} {}", rounded(*time))).collect();
    texts.sort();
    texts.join(", ")
}
