//! Finds the timer tables in an ICON log, a line at a time.
//!
//! A table's header says which columns it has, and how many words a launcher put before each line. Other output may
//! come between the rows, even other ranks' tables. So a row goes to the newest open table that has its rank's label
//! and its columns, and a rule closes the table that is as wide. A line that looks like a row and cannot be read is an
//! error.

use super::icon_rows::{Column, Row, header, times_in};
use super::{MOST_RESULTS, require_at_most};
use crate::Result;
use crate::lines::Lines;
use itertools::Itertools;
use std::collections::HashMap;
use std::io::BufRead;

const MOST_TABLES: usize = 10_000;
/// So many of the newest tables and titles are tried for a line.
const TRIED: usize = 8;

#[derive(Default)]
pub struct Timers {
    /// Of its header.
    pub line: u64,
    pub last_line: u64,
    /// If a title names them.
    pub ranks: Option<Ranks>,
    /// After the name.
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// The launcher's label of the rank that printed it.
    pub printer: String,
    /// A second line had that label. What looks like a rank may change from line to line, as a line number does.
    is_labelled: bool,
    prefix_words: usize,
    width: usize,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Open,
    /// By a later header, and perhaps for good: a run that is killed does not close its table.
    Interrupted,
    /// By a rule of another width, which may be other output.
    PerhapsClosed,
    Closed,
}

#[derive(Clone, Copy)]
pub struct Ranks {
    pub first: u64,
    pub last: u64,
    pub count: u64,
}

#[derive(Default)]
struct Finder {
    tables: Vec<Timers>,
    by_printer: HashMap<String, Vec<usize>>,
    /// Those that no table has taken yet, each with its printer.
    titles: Vec<(String, Option<Ranks>)>,
    rows: usize,
    /// The first line, and the number of lines.
    strays: Option<(u64, usize)>,
    warnings: Vec<String>,
}

pub fn find(source: impl BufRead, warnings: &mut Vec<String>) -> Result<Vec<Timers>> {
    let (mut lines, mut line, mut finder) = (Lines::new(source), String::new(), Finder::default());
    while lines.read(&mut line)? {
        let lower = line.to_ascii_lowercase();
        if let Some((prefix, rest)) = lower.split_once("timer report") {
            finder.titles.drain(..finder.titles.len().saturating_sub(TRIED));
            finder.titles.push((printer(prefix), ranks(rest)));
        } else if let Some((prefix, columns)) = header(&lower) {
            finder.open(prefix, columns, lower[prefix.len()..].trim().len(), lines.number)?;
        } else if finder.tables.last().is_some_and(|table| table.line + 1 == lines.number) && lower.contains("total m")
        {
            return Err(format!("the timer table at line {} is wrapped; join its lines", lines.number - 1));
        } else {
            match finder.take(&line, lines.number, lines.ends_in_word()) {
                // The end of a log that was cut off, which is reported below.
                Err(_) if lines.is_unended() => {}
                taken => taken?,
            }
            require_at_most(MOST_RESULTS, finder.rows, "timers")?;
        }
    }
    let Finder { mut tables, strays, warnings: noted, .. } = finder;
    warnings.extend(noted);
    for table in tables.iter().filter(|table| table.is_open()) {
        warnings.push(format!("the timer table at line {} is cut off after {} rows", table.line, table.rows.len()));
    }
    if let Some((first, count)) = strays {
        warnings.push(format!("from line {first} on, {count} rows of times have no header and are left out"));
    }
    tables.retain(|table| !table.rows.is_empty());
    tables.iter_mut().filter(|table| !table.is_labelled).for_each(|table| table.printer.clear());
    Ok(tables)
}

impl Finder {
    fn open(&mut self, prefix: &str, columns: Vec<Column>, width: usize, line: u64) -> Result<()> {
        require_at_most(MOST_TABLES, self.tables.len() + 1, "timer tables")?;
        let printer = printer(prefix);
        for at in self.candidates(&printer) {
            let earlier = &mut self.tables[at];
            if earlier.state == State::Open && earlier.printer == printer && earlier.columns == columns {
                self.warnings.push(format!(
                    "the timer table at line {line} begins within one with the same columns, so a row may be taken for \
                     the wrong one's"
                ));
            }
            if earlier.state == State::Open {
                earlier.state = State::Interrupted;
            }
        }
        // A single rank has no columns of ranks, and names none in its title.
        let is_parallel = columns.contains(&Column::SlowestRank);
        let fit = |at: &usize| (self.titles[*at].0 == printer, self.titles[*at].1.is_some() == is_parallel);
        let ranks = (0..self.titles.len()).max_by_key(fit).and_then(|at| self.titles.remove(at).1);
        self.by_printer.entry(printer.clone()).or_default().push(self.tables.len());
        let prefix_words = prefix.split_whitespace().count();
        let table = Timers { line, last_line: line, ranks, columns, printer, prefix_words, width, ..Timers::default() };
        self.tables.push(table);
        Ok(())
    }

    /// The tables that a line with this label may belong to, the likeliest first.
    fn candidates(&self, printer: &str) -> Vec<usize> {
        let own = self.by_printer.get(printer).into_iter().flatten().copied().rev().take(TRIED);
        let is_anyones = |at: &usize| !self.tables[*at].is_labelled && self.tables[*at].printer != printer;
        let all = own.chain((0..self.tables.len()).rev().take(TRIED).filter(is_anyones));
        let unclosed = all.filter(|at| self.tables[*at].state != State::Closed);
        unclosed.sorted_by_key(|at| (self.tables[*at].printer != printer, !self.tables[*at].is_open())).collect()
    }

    fn take(&mut self, line: &str, number: u64, ends_in_word: bool) -> Result<()> {
        let (prefix, text) = split(line, self.tables.last().map_or(0, |table| table.prefix_words));
        let printer = printer(prefix);
        let candidates = self.candidates(&printer);
        if let Some(table) = candidates.first().map(|at| &mut self.tables[*at]) {
            table.is_labelled |= !printer.is_empty() && table.printer == printer;
        }
        if text.contains("---") && text.chars().all(|c| c == '-' || c.is_whitespace()) {
            self.close(&candidates, text.trim(), number);
            return Ok(());
        }
        let mut damage = None;
        for at in candidates {
            let table = &mut self.tables[at];
            match Row::read(text, &table.columns) {
                Ok(mut row) => {
                    // The file ends here, perhaps within the number.
                    row.values.retain(|(column, _)| !ends_in_word || table.columns.last() != Some(column));
                    table.rows.push(row);
                    (table.state, table.last_line) = (State::Open, number);
                    self.rows += 1;
                    return Ok(());
                }
                Err(fault) if table.state == State::Open && (table.printer == printer || !table.rows.is_empty()) => {
                    damage = damage.or(Some((table.line, fault)));
                }
                Err(_) => {}
            }
        }
        match (damage, times_in(text)) {
            (Some((table, fault)), times) if times >= 2 || text.trim_start().starts_with("L ") => Err(format!(
                "line {number} is a damaged row of the timer table at line {table}: {fault}; mend or remove it"
            )),
            (_, 3..) => {
                self.strays.get_or_insert((number, 0)).1 += 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn close(&mut self, candidates: &[usize], rule: &str, number: u64) {
        // A rule for each column stands above or below a header.
        if rule.contains(char::is_whitespace) {
            return;
        }
        let begun = || candidates.iter().copied().filter(|at| !self.tables[*at].rows.is_empty());
        let is_as_wide = |at: &usize| self.tables[*at].width.abs_diff(rule.len()) <= rule.len() / 10;
        let closed = begun().find(is_as_wide).map(|at| (at, State::Closed));
        let perhaps = || begun().find(|at| self.tables[*at].is_open()).map(|at| (at, State::PerhapsClosed));
        if let Some((at, state)) = closed.or_else(perhaps) {
            let table = &mut self.tables[at];
            // A rule that may be another table's is no sign that this one went on.
            if table.state == State::Open {
                table.last_line = number;
            }
            table.state = state;
        }
    }
}

impl Timers {
    fn is_open(&self) -> bool {
        matches!(self.state, State::Open | State::Interrupted)
    }
}

/// The first words of a line, and the rest.
fn split(line: &str, words: usize) -> (&str, &str) {
    let mut rest = line;
    for _ in 0..words.min(line.len()) {
        rest = rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
    }
    line.split_at(line.len() - rest.len())
}

/// From a list such as `ranks 0-3, 8`.
fn ranks(title: &str) -> Option<Ranks> {
    let range = |part: &str| {
        let mut numbers = part.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u64>);
        let first = numbers.next()?;
        let last = numbers.last().unwrap_or(first).max(first);
        Some(Ranks { first, last, count: (last - first).saturating_add(1) })
    };
    title.split_once("rank")?.1.split(',').filter_map(range).reduce(|all, next| Ranks {
        first: all.first.min(next.first),
        last: all.last.max(next.last),
        count: all.count.saturating_add(next.count),
    })
}

/// The words of a prefix that name a rank, as in `12:` and `[1,12]<stdout>:`, and not a time.
fn printer(prefix: &str) -> String {
    let is_rank = |word: &&str| {
        let label = word.strip_prefix('[').and_then(|word| word.split_once(']')).map(|(inside, _)| inside);
        label.or(word.strip_suffix(':')).is_some_and(|label| label.bytes().all(|b| b.is_ascii_digit() || b == b','))
    };
    prefix.split_whitespace().filter(is_rank).collect()
}
