//! The timeline file: Chrome's trace event format, which Perfetto opens.
//!
//! `otherData` holds the format's name and version, and the [`About`]. Each recorded event is a complete event whose
//! `cat` is its [`crate::Kind`] and whose `args` are its [`crate::Detail`]. The rest is derived from those for the eye,
//! and is not read back: tracks' names, programs' spans on the device, idle gaps, and arrows from launches.

mod read;
mod write;

pub use read::read_timeline;
pub use write::Writer;

use crate::About;

const FORMAT: &str = "bise-trace";
const VERSION: u64 = 1;

#[derive(serde::Serialize)]
struct Header<'a> {
    format: &'a str,
    version: u64,
    #[serde(flatten)]
    about: &'a About,
}
