//! Tables, units and pages for every report. Whatever they hold comes out as text, never as markup.

mod page;
mod table;
pub mod units;
pub mod words;

pub use page::{Page, Style};
pub use table::Table;
