//! Random sequences of calls. They run as whole steps, and are compared with plain execution on the same engine.

mod play;
mod programs;
mod script;
mod shrink;
mod steps;
mod views;

pub use script::Script;
