//! Finds the timer tables in an ICON log, a line at a time.
//!
//! A table's header says which columns it has, and how many words a launcher put before each line. Other output may
//! come between the rows, even another rank's table. A line that looks like a row and cannot be read is an error.

use crate::Result;
use std::io::BufRead;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    Calls,
    Min,
    Mean,
    Max,
    TotalMin,
    TotalMean,
    TotalMax,
    SlowestRank,
    Ranks,
    Other,
}

/// A heading comes before those that are its start.
const HEADINGS: [(&str, Column); 20] = [
    ("# calls", Column::Calls),
    ("#calls", Column::Calls),
    ("calls", Column::Calls),
    ("t_min", Column::Min),
    ("t_avg", Column::Mean),
    ("t_average", Column::Mean),
    ("t_max", Column::Max),
    ("t_total", Column::TotalMean),
    ("min rank", Column::Other),
    ("max rank", Column::Other),
    ("total min rank", Column::Other),
    ("total max rank", Column::SlowestRank),
    ("total min (s)", Column::TotalMin),
    ("total max (s)", Column::TotalMax),
    ("total avg (s)", Column::TotalMean),
    ("total min", Column::TotalMin),
    ("total max", Column::TotalMax),
    ("total avg", Column::TotalMean),
    ("total (s)", Column::TotalMean),
    ("# pes", Column::Ranks),
];

pub struct Table {
    pub line: usize,
    /// The first and the last, if a title names them.
    pub ranks: Option<(u64, u64)>,
    /// After the name.
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// The launcher's label of the rank that printed it.
    pub printer: String,
    prefix_words: usize,
    is_closed: bool,
}

pub struct Row {
    pub name: String,
    /// Zero for a timer without a parent.
    pub indent: usize,
    /// A value too large for its column is absent.
    values: Vec<(Column, f64)>,
    pub resolution: Option<f64>,
}

impl Row {
    pub fn get(&self, column: Column) -> Option<f64> {
        self.values.iter().find(|(found, _)| *found == column).map(|(_, value)| *value)
    }
}

pub fn find(mut source: impl BufRead, warnings: &mut Vec<String>) -> Result<Vec<Table>> {
    let mut tables: Vec<Table> = vec![];
    let (mut title, mut strays, mut raw) = (None, vec![], String::new());
    for number in 1.. {
        raw.clear();
        if source.read_line(&mut raw).map_err(|fault| fault.to_string())? == 0 {
            break;
        }
        let line = without_colours(&raw);
        let lower = line.to_ascii_lowercase();
        if let Some((_, rest)) = lower.split_once("timer report") {
            title = ranks(rest);
        } else if let Some((prefix, columns)) = header(&lower) {
            let (prefix_words, printer) = (prefix.split_whitespace().count(), printer(prefix));
            let ranks = title.take();
            tables.push(Table { line: number, ranks, columns, rows: vec![], printer, prefix_words, is_closed: false });
        } else {
            match table_of(&mut tables, &line).map(|table| table.take(&line, number)) {
                // The end of a log that was cut off, which is reported below.
                Some(Err(_)) if !raw.ends_with('\n') => {}
                Some(taken) => taken?,
                None if times_in(&line) >= 3 => strays.push(number),
                None => {}
            }
        }
    }
    for table in tables.iter().filter(|table| !table.is_closed) {
        warnings.push(format!("the timer table at line {} is cut off after {} rows", table.line, table.rows.len()));
    }
    if let [first, ..] = strays[..] {
        warnings.push(format!("from line {first} on, {} rows of times have no header and are left out", strays.len()));
    }
    tables.retain(|table| !table.rows.is_empty());
    Ok(tables)
}

/// The open table that a line belongs to, if it is a row.
fn table_of<'a>(tables: &'a mut [Table], line: &str) -> Option<&'a mut Table> {
    let is_its_own = |table: &Table| table.printer.is_empty() || table.printer == printer(table.split(line).0);
    if let Some(own) = tables.iter().rposition(is_its_own).filter(|at| !tables[*at].is_closed) {
        return Some(&mut tables[own]);
    }
    // What looked like a rank changes from line to line, as a line number does.
    let last = tables.last_mut().filter(|last| !last.is_closed && last.row(last.split(line).1).is_ok())?;
    last.printer.clear();
    Some(last)
}

fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or(part, |(_, text)| text));
    std::iter::once(first).chain(rest).collect()
}

fn ranks(title: &str) -> Option<(u64, u64)> {
    let mut numbers = title.split_once("rank")?.1.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
    let first = numbers.next()?;
    Some((first, numbers.last().unwrap_or(first).max(first)))
}

/// The words of a prefix that name a rank, as in `12:` and `[1,12]<stdout>:`, and not a time.
fn printer(prefix: &str) -> String {
    let is_rank = |word: &&str| {
        let label = word.strip_prefix('[').and_then(|word| word.split_once(']')).map(|(inside, _)| inside);
        label.or(word.strip_suffix(':')).is_some_and(|label| label.bytes().all(|b| b.is_ascii_digit() || b == b','))
    };
    prefix.split_whitespace().filter(is_rank).collect()
}

fn header(line: &str) -> Option<(&str, Vec<Column>)> {
    let start = line[..line.find("calls")?].rfind("name")?;
    let mut columns = vec![];
    for cell in line[start + 4..].replace('\t', "  ").replace('\u{a0}', " ").split("  ") {
        let mut rest = cell.trim();
        while !rest.is_empty() {
            let known = HEADINGS.iter().find_map(|(heading, column)| Some((rest.strip_prefix(heading)?, *column)));
            let (after, column) = known.unwrap_or(("", Column::Other));
            columns.push(column);
            rest = after.trim();
        }
    }
    (columns.contains(&Column::Calls) && columns.contains(&Column::Mean)).then_some((&line[..start], columns))
}

fn times_in(line: &str) -> usize {
    line.split_whitespace()
        .filter(|word| word.ends_with(['s', 'm']) && duration(&word.replace(',', ".")).is_some())
        .count()
}

impl Table {
    fn split<'a>(&self, line: &'a str) -> (&'a str, &'a str) {
        let after_word = |rest: &'a str| rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
        let rest = (0..self.prefix_words).fold(line, |rest, _| after_word(rest));
        line.split_at(line.len() - rest.len())
    }

    fn take(&mut self, line: &str, number: usize) -> Result<()> {
        let text = self.split(line).1;
        if text.contains("---") && text.chars().all(|c| c == '-' || c.is_whitespace()) {
            self.is_closed = !self.rows.is_empty();
            return Ok(());
        }
        match self.row(text) {
            Ok(mut row) => {
                if !line.ends_with(char::is_whitespace) {
                    // The file ends here, perhaps within the number.
                    row.values.retain(|(column, _)| Some(column) != self.columns.last());
                }
                self.rows.push(row);
            }
            Err(fault) if times_in(text) >= 2 || text.trim_start().starts_with("L ") => {
                return Err(format!(
                    "line {number} is a damaged row of the timer table at line {}: {fault}; mend or remove it",
                    self.line
                ));
            }
            Err(_) => {}
        }
        Ok(())
    }

    fn row(&self, text: &str) -> Result<Row> {
        let (indent, text) =
            match text.trim_start().strip_prefix('L').filter(|rest| rest.starts_with(char::is_whitespace)) {
                Some(rest) => (text.chars().take_while(|c| c.is_whitespace()).count() + 1, rest),
                None => (0, text),
            };
        // A rank may be padded inside its brackets.
        let words: Vec<_> = text.split_whitespace().filter(|word| *word != "[").collect();
        let name_words = words.len().checked_sub(self.columns.len()).filter(|count| *count > 0);
        let (name, cells) = words.split_at(name_words.ok_or(format!("it needs {} values", self.columns.len()))?);
        let mut row = Row { name: name.join(" "), indent, values: vec![], resolution: None };
        if times_in(&row.name) > 0 {
            return Err("it has too many values".into());
        }
        for (&column, cell) in self.columns.iter().zip(cells) {
            if column == Column::Other || cell.trim_end_matches('s').bytes().all(|byte| byte == b'*') {
                continue;
            }
            let value = if let Column::Calls | Column::SlowestRank | Column::Ranks = column {
                let digits = if column == Column::SlowestRank { cell.trim_matches(['[', ']']) } else { cell };
                digits.parse::<u64>().map_err(|_| format!("'{cell}' is not a whole number"))? as f64
            } else {
                let (seconds, resolution) = duration(cell).ok_or(format!("'{cell}' is not a time"))?;
                row.resolution = row.resolution.or((column == Column::Mean).then_some(resolution));
                seconds
            };
            row.values.push((column, value));
        }
        Ok(row)
    }
}

/// Seconds, and the size of the last digit, from `0.11028s`, `27m37s`, `1h02m` or a bare number of seconds.
fn duration(text: &str) -> Option<(f64, f64)> {
    const UNITS: [(&str, f64); 6] =
        [("d", 86400.0), ("h", 3600.0), ("m", 60.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6)];
    let text = text.to_ascii_lowercase();
    let (mut rest, mut seconds, mut resolution, mut larger) = (text.as_str(), 0.0, 0.0, f64::INFINITY);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !"0123456789.e+-".contains(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let size = if number == text { 1.0 } else { UNITS.iter().find(|(name, _)| *name == unit)?.1 };
        let value = number.parse::<f64>().ok().filter(|value| value.is_finite() && *value >= 0.0 && size < larger)?;
        let (digits, exponent) = number.split_once('e').unwrap_or((number, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        resolution = size * 10f64.powf(exponent.parse::<f64>().ok()? - decimals as f64);
        (rest, seconds, larger) = (after, seconds + value * size, size);
    }
    larger.is_finite().then_some((seconds, resolution))
}

#[test]
fn durations() {
    let good = ["0.25s", ".5s", "27m37s", "1h02m", "1H02M03S", "2d03h", "251.5", "1.5E+02s"];
    assert_eq!(good.map(|text| duration(text).unwrap().0), [0.25, 0.5, 1657.0, 3720.0, 3723.0, 183600.0, 251.5, 150.0]);
    assert_eq!(["27m37s", "1h02m", "1.5s"].map(|text| duration(text).unwrap().1), [1.0, 60.0, 0.1]);
    for bad in ["", "s", "0,25s", "-1s", "37s27m", "27m37", "nan", "1e999s", "[3]"] {
        assert_eq!(duration(bad), None, "{bad}");
    }
}
