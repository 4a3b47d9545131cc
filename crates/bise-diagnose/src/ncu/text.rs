//! The text form of the details and raw pages, and of their summaries by kernel.

use super::builder::Builder;
use super::launch::Launch;
use super::{lookup, number};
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
pub struct Printout {
    place: Place,
    advice: String,
    is_started: bool,
    /// Rows end in minimum, maximum and average.
    is_summary: bool,
    /// No line closes the table of the raw page, which has no sections, or those of an earlier release's summary.
    is_ruled_off: bool,
    table_width: usize,
    /// The last row is one of use, and ends before the table's edge.
    is_short: bool,
}

fn launch_of(line: &str, position: u64) -> Option<Launch> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        let shape = r" (\(\d+, ?\d+, ?\d+\)x\(\d+, ?\d+, ?\d+\))";
        // Earlier releases give a launch's date, and a summary's sizes in words.
        let earlier = r", \d+-\w+-\d+ [\d:]+|, (Block Size \d[^A-Z]*, Grid Size \d[^A-Z]*)";
        let place = r"Context [^,]+, Stream \d|Device \d+, (?:CC |\d)|(?:CC [\d.]+, )?Invocations \d|\d\S* invocations";
        Regex::new(&format!("(?:{shape}|{earlier})?, (?:{place})")).expect("the pattern is valid")
    });
    // The name can be long, and the pattern is slow.
    let near = [", Context ", ", Device ", ", Invocations ", " invocations"].iter().find_map(|mark| line.find(mark))?;
    let from = (0..=near.saturating_sub(128)).rfind(|at| line.is_char_boundary(*at))?;
    let found = HEADING.captures(&line[from..])?;
    let (name, about) = line.split_at(from + found.get(0)?.start());
    let shape = found.get(1).or(found.get(2)).map_or("", |shape| shape.as_str());
    let detail = |take: fn(&str) -> Option<&str>| about.split(", ").find_map(take).unwrap_or("");
    let mut launch = Launch::new(position, name, shape.to_owned(), detail(|part| part.strip_prefix("CC ")));
    let count = detail(|part| part.strip_prefix("Invocations ").or(part.strip_suffix(" invocations")));
    launch.invocations = number::whole(count, u64::MAX).unwrap_or(1).max(1);
    // The program's own output may speak of invocations too.
    (!shape.is_empty() || about.contains(", Context ") || about.contains(", Device ")).then_some(launch)
}

impl Printout {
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
            (self.place, self.is_started, self.is_ruled_off, self.is_summary) = (Place::Heading, true, false, false);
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
            (self.place, self.is_ruled_off) = (Place::Heading, true);
        } else if let Some(text) = advice {
            self.add_advice(text);
            self.place = Place::Advice(indentation);
        } else if is_rule && self.place != Place::Aside {
            self.table_width = line.len();
            self.place = if self.place == Place::TableRows { Place::Between } else { Place::TableHead };
        } else if line.starts_with("Metric Name") {
            self.is_summary = line.ends_with("Average");
            self.is_ruled_off &= self.place != Place::Heading;
        } else if matches!(self.place, Place::TableHead | Place::TableRows) {
            self.place = Place::TableRows;
            self.is_short = self.row(line, builder)? && line.len() < self.table_width && !self.is_summary;
        }
        Ok(())
    }

    /// False if the metric is of no use.
    fn row(&self, line: &str, builder: &mut Builder) -> Result<bool> {
        let bytes = line.as_bytes();
        let start = bytes.windows(2).position(|pair| pair[0].is_ascii_whitespace() && pair[1].is_ascii_digit());
        let no_number = || ["(!)", " nan", " -nan", " n/a"].iter().find_map(|mark| line.find(mark));
        let start = start.or_else(no_number);
        let (before, values) = line.split_at(start.unwrap_or(line.len()));
        let before = before.trim_end();
        builder.row(before.split("  ").next().unwrap_or(before));
        let mut words = values.split([' ', '\t']).filter(|word| !word.is_empty() && *word != "(!)");
        let (value, extremes) = match (words.next_back(), words.next_back(), words.next_back()) {
            _ if !self.is_summary => (values.trim().trim_start_matches("(!)"), [""; 2]),
            (Some(mean), Some(most), Some(least)) => (mean, [least, most]),
            (None, ..) => ("", [""; 2]),
            _ if lookup::slot(before.split("  ").next().unwrap_or(before), "").is_none() => return Ok(false),
            _ => refuse!("the export is cut off in the middle of a row"),
        };
        // The last word may be the unit or, as in "Waves Per SM", part of the name.
        let with_unit = before.rsplit_once([' ', '\t']).filter(|(_, unit)| start.is_some() && unit.len() < 20);
        for (name, unit) in [(before, "")].into_iter().chain(with_unit) {
            if let Some(slot) = lookup::slot(name, unit)
                && (number::scale(unit).is_some() || name.ends_with(' '))
            {
                return builder.value(slot, name.trim(), unit, value, extremes).map(|()| true);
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
            Place::TableRows if !self.is_ruled_off && !self.is_short => {}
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
