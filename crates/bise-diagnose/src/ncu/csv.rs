//! The two CSV forms: the raw page, with a row for each launch, and the details page, with a row for each metric.

use super::builder::Builder;
use super::launch::Launch;
use super::metric::Slot;
use super::{lookup, number};
use bise_ir::{Error, Result, error, refuse};
use bise_perf::lines::Lines;
use bise_perf::text::LONGEST_LINE;
use csv::{Position, ReaderBuilder, StringRecord};
use std::io::{BufRead, Cursor, SeekFrom};

/// Splits one row at a time, since the program's output between rows may have stray quotes.
struct Fields {
    /// Kept, since making one takes longer than splitting a row.
    reader: csv::Reader<Cursor<String>>,
    row: StringRecord,
}

impl Fields {
    fn split(&mut self, line: &str) -> Result<()> {
        line.clone_into(self.reader.get_mut().get_mut());
        let rewound = self.reader.seek_raw(SeekFrom::Start(0), Position::new());
        rewound.and_then(|()| self.reader.read_record(&mut self.row)).map(drop).map_err(|fault| error!("{fault}"))
    }

    fn get(&self, column: impl Into<Option<usize>>) -> &str {
        column.into().and_then(|at| self.row.get(at)).unwrap_or("").trim()
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        self.row.iter().map(str::trim)
    }
}

enum Form {
    /// The columns of use, with their names and, once that row is read, their units.
    Raw { columns: Vec<(usize, Slot, String)>, units: Option<Vec<String>> },
    Details {
        section: Option<usize>,
        name: usize,
        unit: Option<usize>,
        value: usize,
        advice: Option<usize>,
        /// A summary's minimum and maximum.
        extremes: [Option<usize>; 2],
    },
}

pub struct Sheet {
    fields: Fields,
    form: Form,
    kernel: usize,
    /// ID, grid, block, process and device.
    identity: [Option<usize>; 5],
    capability: Option<usize>,
    invocations: Option<usize>,
    /// The fields that each row must have.
    width: usize,
    last: LastRow,
}

#[derive(Default)]
struct LastRow {
    id: u64,
    /// Its kernel and identity.
    key: [String; 6],
    /// Its fields, if they are too few.
    short: Option<usize>,
}

impl Sheet {
    pub fn from_header(line: &str) -> Option<Self> {
        const KEY: &[u8] = b"kernel name";
        // Searching every row would take most of the time.
        let is_row = line.trim_start_matches('"').starts_with(|letter: char| letter.is_ascii_digit());
        if is_row || !line.as_bytes().windows(KEY.len()).any(|window| window.eq_ignore_ascii_case(KEY)) {
            return None;
        }
        let delimiter = [b'|', b'\t', b';', b','].into_iter().max_by_key(|&d| line.matches(char::from(d)).count())?;
        let reader =
            ReaderBuilder::new().has_headers(false).delimiter(delimiter).flexible(true).from_reader(Cursor::default());
        let mut fields = Fields { reader, row: StringRecord::new() };
        fields.split(line).ok()?;
        let find = |wanted: &str| fields.all().position(|name| name.eq_ignore_ascii_case(wanted));
        let kernel = find("Kernel Name")?;
        let (form, width) = match (find("Metric Name"), find("Metric Value").or(find("Average"))) {
            (Some(name), Some(value)) => {
                let [section, unit, advice] = ["Section Name", "Metric Unit", "Rule Description"].map(find);
                let extremes = ["Minimum", "Maximum"].map(find);
                (Form::Details { section, name, unit, value, advice, extremes }, value + 1)
            }
            _ if fields.all().any(|name| name.contains("__")) => {
                let known = |(at, name): (usize, &str)| {
                    Some((at, lookup::slot(name, "").filter(|_| name.contains('_'))?, name.to_owned()))
                };
                let width = fields.all().enumerate().filter(|(_, name)| !name.is_empty()).last()?.0 + 1;
                (Form::Raw { columns: fields.all().enumerate().filter_map(known).collect(), units: None }, width)
            }
            _ => return None,
        };
        let identity = ["ID", "Grid Size", "Block Size", "Process ID", "Device"].map(find);
        let [capability, invocations] = ["CC", "Invocations"].map(find);
        Some(Self { fields, form, kernel, identity, capability, invocations, width, last: LastRow::default() })
    }

    /// False if the line is no row of this table.
    pub fn read(&mut self, line: &mut String, more: &mut Lines<impl BufRead>, builder: &mut Builder) -> Result<bool> {
        self.fields.split(line)?;
        let is_quoted = line.trim_start().starts_with('"');
        if !self.is_row(is_quoted) {
            return Ok(false);
        }
        if has_odd_quotes(line) {
            close_field(line, more)?;
            self.fields.split(line)?;
        }
        if self.fields.all().all(str::is_empty) {
            return Ok(true);
        }
        // A cut just after a comma leaves an empty field without quotes.
        let count = self.fields.row.len() - usize::from(is_quoted && line.ends_with("\","));
        self.last.short = (count < self.width).then_some(count);
        match (self.last.short, &self.form) {
            (None, _) => self.row(builder)?,
            // `--print-details all` puts small tables of another shape between the rows.
            (_, Form::Details { .. }) if self.fields.get(self.kernel) != self.last.key[0] => {}
            _ => self.finish()?,
        }
        Ok(true)
    }

    fn is_row(&self, is_quoted: bool) -> bool {
        let id = self.fields.get(self.identity[0].or(self.identity[3]).unwrap_or(0));
        let is_numbered = id.starts_with(char::is_numeric) && !id.contains(char::is_alphabetic);
        let count = self.fields.row.len();
        match is_quoted {
            true => is_numbered || id.is_empty() || count >= self.width,
            false => count >= self.width || (is_numbered && count > self.kernel + 1),
        }
    }

    pub fn finish(&self) -> Result<()> {
        match self.last.short {
            Some(count) => refuse!("the export is cut off: a row has {count} of {} fields", self.width),
            None => Ok(()),
        }
    }

    fn row(&mut self, builder: &mut Builder) -> Result<()> {
        let fields = &self.fields;
        let kernel = fields.get(self.kernel);
        let [id, grid, block, process, device] = self.identity.map(|column| fields.get(column));
        let key = [kernel, id, grid, block, process, device];
        if !kernel.is_empty() && (matches!(self.form, Form::Raw { .. }) || self.last.key != key) {
            builder.has_fixed_decimals |= ["0.000", "0,000"].contains(&id);
            self.last.id = number::whole(id, self.last.id).unwrap_or(builder.started);
            let shape = if grid.is_empty() { String::new() } else { format!("{grid}x{block}") };
            let mut launch = Launch::new(self.last.id, kernel, shape, fields.get(self.capability));
            launch.invocations = number::whole(fields.get(self.invocations), u64::MAX).unwrap_or(1).max(1);
            builder.start(launch)?;
            self.last.key = key.map(str::to_owned);
        }
        match &mut self.form {
            Form::Raw { columns, units } if kernel.is_empty() => {
                units.get_or_insert_with(|| columns.iter().map(|column| fields.get(column.0).to_owned()).collect());
            }
            Form::Raw { units: None, .. } => refuse!("the row of units below the header is missing"),
            Form::Raw { columns, units: Some(units) } => {
                for ((column, slot, name), unit) in columns.iter().zip(units) {
                    builder.value(*slot, name, unit, fields.get(*column), [""; 2])?;
                }
            }
            Form::Details { section, name, unit, value, advice, extremes } => {
                let (name, unit) = (fields.get(*name), fields.get(*unit));
                if !name.is_empty() {
                    builder.section(fields.get(*section));
                    builder.row(name);
                } else if !fields.get(*advice).is_empty() {
                    builder.advice(fields.get(*advice));
                }
                if let Some(slot) = lookup::slot(name, unit) {
                    builder.value(slot, name, unit, fields.get(*value), extremes.map(|column| fields.get(column)))?;
                }
            }
        }
        Ok(())
    }
}

fn has_odd_quotes(text: &str) -> bool {
    text.bytes().filter(|byte| *byte == b'"').count() % 2 == 1
}

/// Appends the lines over which a field goes on.
fn close_field(line: &mut String, more: &mut Lines<impl BufRead>) -> Result<()> {
    while line.len() <= LONGEST_LINE {
        line.push(' ');
        let start = line.len();
        let is_next_row =
            |text: &str| text.strip_prefix('"').is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        if !more.append_to(line).map_err(Error)? || is_next_row(&line[start..]) {
            break;
        }
        if has_odd_quotes(&line[start..]) {
            return Ok(());
        }
    }
    refuse!("the export is cut off in the middle of a field")
}
