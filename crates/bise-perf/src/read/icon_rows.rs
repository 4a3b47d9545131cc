//! One line of an ICON timer table: its header, or a row.

use crate::Result;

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

pub struct Row {
    pub name: String,
    /// Zero for a timer without a parent.
    pub indent: usize,
    /// A value too large for its column is absent.
    pub values: Vec<(Column, f64)>,
    pub resolution: Option<f64>,
}

impl Row {
    pub fn get(&self, column: Column) -> Option<f64> {
        self.values.iter().find(|(found, _)| *found == column).map(|(_, value)| *value)
    }

    pub fn read(text: &str, columns: &[Column]) -> Result<Self> {
        let (indent, text) =
            match text.trim_start().strip_prefix('L').filter(|rest| rest.starts_with(char::is_whitespace)) {
                Some(rest) => (text.chars().take_while(|c| c.is_whitespace()).count() + 1, rest),
                None => (0, text),
            };
        // A rank may be padded inside its brackets.
        let words: Vec<_> = text.split_whitespace().filter(|word| *word != "[").collect();
        let name_words = words.len().checked_sub(columns.len()).filter(|count| *count > 0);
        let (name, cells) = words.split_at(name_words.ok_or(format!("it needs {} values", columns.len()))?);
        let mut row = Row { name: name.join(" "), indent, values: vec![], resolution: None };
        if times_in(&row.name) > 0 {
            return Err("it has too many values".into());
        }
        for (&column, cell) in columns.iter().zip(cells) {
            let overflows = cell.trim_end_matches('s').bytes().all(|byte| byte == b'*');
            if column == Column::Other || overflows || ["negative", ">99d"].contains(cell) {
                continue;
            }
            let value = if let Column::Calls | Column::SlowestRank | Column::Ranks = column {
                let digits = if column == Column::SlowestRank { cell.trim_matches(['[', ']']) } else { cell };
                whole(digits).ok_or(format!("'{cell:.40}' is not a whole number"))?
            } else {
                let (seconds, resolution) = duration(cell).ok_or(format!("'{cell:.40}' is not a time"))?;
                row.resolution = row.resolution.or((column == Column::Mean).then_some(resolution));
                seconds
            };
            row.values.push((column, value));
        }
        Ok(row)
    }
}

/// What a launcher put before it, and the columns after the name. `line` is in lower case.
pub fn header(line: &str) -> Option<(&str, Vec<Column>)> {
    let start = line[..line.find("calls")?].rfind("name")?;
    let mut columns = vec![];
    for cell in line[start + 4..].replace('\t', "  ").split("  ") {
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

pub fn times_in(line: &str) -> usize {
    line.split_whitespace()
        .filter(|word| word.ends_with(['s', 'm']) && duration(&word.replace(',', ".")).is_some())
        .count()
}

/// ICON prints a count beyond 32 bits like `2.2E+09`.
fn whole(text: &str) -> Option<f64> {
    let large = || text.parse().ok().filter(|count: &f64| text.contains("E+") && (1e9..1e19).contains(count));
    text.parse::<u64>().ok().map(|count| count as f64).or_else(large)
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
