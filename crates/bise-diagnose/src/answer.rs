//! What a diagnosis comes to.

/// Of the JSON. Keys may be added without raising it.
pub const VERSION: u32 = 1;

/// An answer in words, and the same for programs.
pub struct Answer {
    pub page: bise_report::Page,
    pub data: serde_json::Value,
}
