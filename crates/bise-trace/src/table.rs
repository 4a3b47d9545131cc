//! Plain text for a terminal or a log.

use bise_perf::table::{Page, Style, Table, printable};

/// The first row is the heading. The first column is set to the left, and the others to the right.
pub fn table(rows: &[Vec<String>]) -> String {
    let heading = |(column, text): (usize, &String)| if column == 0 { text.clone() } else { format!(">{text}") };
    let (mut table, mut page) = (Table::new(rows[0].iter().enumerate().map(heading)), Page::new(Style::Text));
    table.rows = rows[1..].to_vec();
    table.rows.iter_mut().for_each(|row| row.resize(rows[0].len(), String::new()));
    page.table(&table);
    page.finish()
}

/// A name from a trace, on one line, of limited length, and with nothing that a terminal would obey.
pub fn cell(name: &str) -> String {
    const LONGEST: usize = 100;
    let kept: String = name.chars().take(LONGEST).collect();
    printable(&kept) + if kept.len() < name.len() { "…" } else { "" }
}

pub fn microseconds(seconds: f64) -> String {
    // Adding zero turns an empty sum, which is -0, into 0.
    format!("{:.1}", seconds * 1e6 + 0.0)
}

/// A mean over steps.
pub fn count(value: f64) -> String {
    if value.fract() == 0.0 { format!("{}", value + 0.0) } else { format!("{value:.1}") }
}

pub fn counted(value: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1.0 { "" } else { "s" })
}
