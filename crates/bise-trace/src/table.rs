//! Plain text for a terminal or a log.

/// The first row is the heading. The first column is set to the left, and the others to the right.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| match column {
            0 => format!("{cell:width$}"),
            _ => format!("  {cell:>width$}"),
        };
        format!("{}\n", row.iter().zip(&widths).enumerate().map(cell).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A name from a trace, on one line, of limited length, and with nothing that a terminal would obey.
pub fn cell(name: &str) -> String {
    const LONGEST: usize = 100;
    let kept: String = name.chars().take(LONGEST).collect();
    printable(&kept) + if kept.len() < name.len() { "…" } else { "" }
}

pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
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
