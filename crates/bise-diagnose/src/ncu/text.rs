//! The text form of the details and raw pages, and of their summaries by kernel.

use super::launch::Launch;
use super::metric::Slot;
use super::number;
use super::read::Builder;
use bise_ir::{Result, refuse};
use regex_lite::Regex;
use std::sync::LazyLock;

const LONGEST_ADVICE: usize = 1 << 14;

#[derive(Default, PartialEq)]
enum Place {
    #[default]
    Between,
    /// After the line that names a launch or a section.
    Heading,
    TableHead,
    TableRows,
    /// With the indentation of its first line.
    Advice(usize),
    /// After advice, whose own tables hold no metrics.
    Aside,
}

#[derive(Default)]
pub struct Page {
    place: Place,
    advice: String,
    is_started: bool,
    /// Rows end in minimum, maximum and average.
    is_summary: bool,
    /// The raw page has no sections, and no line closes its table.
    has_sections: bool,
    table_width: usize,
    /// The last row is one of use, and ends before the table's edge.
    is_short: bool,
}

fn launch_of(line: &str, position: u64) -> Option<Launch> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        let shape = r" (\(\d+, ?\d+, ?\d+\)x\(\d+, ?\d+, ?\d+\))";
        let pattern = format!(r"(?:{shape}|, \d+-\w+-\d+ [\d:]+)?, (?:Context [^,]+, Stream \d+|Device \d+, CC )");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    // The name can be long, and the pattern is slow.
    let near = line.find(", Context ").or_else(|| line.find(", Device "))?;
    let from = (0..=near.saturating_sub(64)).rfind(|at| line.is_char_boundary(*at))?;
    let found = HEADING.captures(&line[from..])?;
    let capability = line.rsplit_once(", CC ").and_then(|rest| rest.1.split(", ").next()).unwrap_or("");
    let shape = found.get(1).map_or("", |shape| shape.as_str());
    Some(Launch::new(position, &line[..from + found.get(0)?.start()], shape.to_owned(), capability))
}

impl Page {
    pub fn read(&mut self, indented: &str, builder: &mut Builder) -> Result<()> {
        let line = indented.trim_start();
        let indentation = indented.len() - line.len();
        let process = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
        if process.is_some_and(|(id, name)| id.parse::<u64>().is_ok() && name.contains('@')) {
            self.finish(builder)?;
            return builder.finish();
        }
        if let Some(launch) = launch_of(line, builder.started) {
            self.end_advice(builder);
            (self.place, self.is_started, self.has_sections) = (Place::Heading, true, false);
            return builder.start(launch);
        }
        if !self.is_started || !builder.is_open() {
            return Ok(());
        }
        let is_rule = line.starts_with("---");
        let section = line.strip_prefix("Section: ");
        let advice = ["OPT ", "INF ", "WRN ", "ERR "].iter().find_map(|start| line.strip_prefix(start));
        if let Place::Advice(first) = self.place {
            // Text that was pasted may have lost its indentation.
            if !is_rule && section.is_none() && advice.is_none() && (indentation > first || first <= 1) {
                self.add_advice(line);
                return Ok(());
            }
            self.end_advice(builder);
        }
        if let Some(name) = section {
            builder.section(name);
            (self.place, self.has_sections) = (Place::Heading, true);
        } else if let Some(text) = advice {
            self.add_advice(text);
            self.place = Place::Advice(indentation);
        } else if is_rule && self.place != Place::Aside {
            self.table_width = line.len();
            self.place = if self.place == Place::TableRows { Place::Between } else { Place::TableHead };
        } else if line.starts_with("Metric Name") {
            self.is_summary = line.ends_with("Average");
        } else if matches!(self.place, Place::TableHead | Place::TableRows) {
            self.place = Place::TableRows;
            self.is_short = self.row(line, builder)? && line.len() < self.table_width;
        }
        Ok(())
    }

    /// False if the metric is of no use.
    fn row(&self, line: &str, builder: &mut Builder) -> Result<bool> {
        let bytes = line.as_bytes();
        let start = bytes.windows(2).position(|pair| pair[0].is_ascii_whitespace() && pair[1].is_ascii_digit());
        let (before, values) = line.split_at(start.unwrap_or(line.len()));
        let before = before.trim_end();
        builder.row(before.split("  ").next().unwrap_or(before));
        let value = if self.is_summary { values.rsplit(' ').next().unwrap_or(values) } else { values.trim() };
        // The last word may be the unit or, as in "Waves Per SM", part of the name.
        let with_unit = before.rsplit_once([' ', '\t']).filter(|(_, unit)| start.is_some() && unit.len() < 20);
        for (name, unit) in [(before, "")].into_iter().chain(with_unit) {
            if let Some(slot) = Slot::named(name, unit)
                && (number::scale(unit).is_some() || name.ends_with(' '))
            {
                return builder.value(slot, name.trim(), unit, value).map(|()| true);
            }
        }
        Ok(false)
    }

    fn add_advice(&mut self, line: &str) {
        if self.advice.len() < LONGEST_ADVICE {
            self.advice.extend(line.split_ascii_whitespace().flat_map(|word| [word, " "]));
        }
    }

    fn end_advice(&mut self, builder: &mut Builder) {
        if let Place::Advice(_) = self.place {
            builder.advice(&self.advice);
            self.advice.clear();
            self.place = Place::Aside;
        }
    }

    pub fn finish(&mut self, builder: &mut Builder) -> Result<()> {
        match self.place {
            Place::Between | Place::Aside => {}
            Place::TableRows if !self.has_sections && !self.is_short => {}
            Place::Advice(_) if self.advice.trim_end().ends_with(['.', ')']) => {}
            Place::Advice(_) => refuse!("the export is cut off in the middle of a sentence"),
            Place::Heading => refuse!("the export is cut off after a heading"),
            Place::TableHead | Place::TableRows => refuse!("the export is cut off in the middle of a table"),
        }
        self.end_advice(builder);
        (self.place, self.is_started) = (Place::Between, false);
        Ok(())
    }
}
