//! A test case for whole steps, and its text form: arrays, programs, and what each call of one function does.
//!
//! The first program only declares the arrays. In the others, a field `a` or `a_anything` is the array `a` or a slice
//! of it. Then come the steps, each of which starts from the same data:
//!
//! ```text
//! step
//!   call p0 7 a=b b=a    with scalars from the seed 7, and with two arrays swapped
//!   aside p1 0           a call that is not recorded
//!   read a:K=2..5        a look at a slice; `write` also changes it
//!   write b escapes      from now on it is read, and written, after every event
//!   die a b              an inner step returns with these scratch fields, but for any that would be read afterwards
//!   cut
//!   return a b:K=0..1    with scratch fields; or `raise`
//! ```

use crate::Case;
use bise_ir::{Range, Result, error, refuse};
use std::fmt;

#[derive(Clone, Debug)]
pub struct Script {
    /// It has no statements, and its seed is that of all data.
    pub arrays: Case,
    pub programs: Vec<Case>,
    /// The last event of each, and no other, is `Return` or `Raise`.
    pub steps: Vec<Vec<Event>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Call(Call),
    Look(Look),
    Die(Vec<Part>),
    Cut,
    Return(Vec<Part>),
    Raise,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub program: String,
    pub scalars: u64,
    /// In place of the first array of each pair, the program gets the second.
    pub renames: Vec<(String, String)>,
    pub is_recorded: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Look {
    pub part: Part,
    pub writes: bool,
    pub escapes: bool,
}

/// An array, with narrower ranges on some axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub array: String,
    pub ranges: Vec<(String, Range)>,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut sections, mut comments, mut steps) = (Vec::<String>::new(), String::new(), Vec::<Vec<_>>::new());
        for (number, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
            match steps.last_mut() {
                _ if line == "step" => steps.push(Vec::new()),
                // They belong to the next program.
                _ if line.is_empty() || line.starts_with('#') => comments += &format!("{line}\n"),
                Some(step) => step
                    .push(Event::parse(line).ok_or_else(|| error!("line {}: '{line}' is not an event", number + 1))?),
                None => {
                    sections.extend((sections.is_empty() || line.starts_with("program")).then(String::new));
                    *sections.last_mut().expect("one has begun") +=
                        &format!("{}{line}\n", std::mem::take(&mut comments));
                }
            }
        }
        let case = |(number, text): (usize, &String)| {
            Case::parse(text).map_err(|fault| error!("program number {}: {fault}", number + 1))
        };
        let mut cases = sections.iter().enumerate().map(case);
        let arrays = cases.next().ok_or_else(|| error!("there are no arrays"))??;
        let script = Self { arrays, programs: cases.collect::<Result<_>>()?, steps };
        script.validate().map(|()| script)
    }

    /// Refuses steps that name what is not there, or do not end once.
    pub(super) fn validate(&self) -> Result<()> {
        for (number, step) in self.steps.iter().enumerate() {
            let end = step.iter().position(|event| matches!(event, Event::Return(_) | Event::Raise));
            if end.is_none_or(|end| end + 1 != step.len()) {
                refuse!("step {} must end with its only 'return' or 'raise'", number + 1);
            }
        }
        self.steps.iter().flatten().try_for_each(|event| match event {
            Event::Call(call) => self.arguments(call).map(drop),
            Event::Look(look) => self.slice(&look.part).map(drop),
            Event::Return(parts) | Event::Die(parts) => parts.iter().try_for_each(|part| self.slice(part).map(drop)),
            Event::Cut | Event::Raise => Ok(()),
        })
    }

    pub(super) fn program(&self, name: &str) -> Result<&Case> {
        self.programs.iter().find(|case| case.program.name == name).ok_or_else(|| error!("'{name}' is no program"))
    }
}

impl Event {
    pub fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split('#').next()?.split_whitespace().collect();
        Some(match words[..] {
            [verb @ ("call" | "aside"), program, scalars, ref renames @ ..] => {
                let pair = |word: &&str| word.split_once('=').map(|(old, new)| (old.into(), new.into()));
                let (scalars, renames) = (scalars.parse().ok()?, renames.iter().map(pair).collect::<Option<_>>()?);
                Self::Call(Call { program: program.into(), scalars, renames, is_recorded: verb == "call" })
            }
            [verb @ ("read" | "write"), part] | [verb @ ("read" | "write"), part, "escapes"] => {
                Self::Look(Look { part: Part::parse(part)?, writes: verb == "write", escapes: words.len() == 3 })
            }
            ["cut"] => Self::Cut,
            ["return", ref parts @ ..] => Self::Return(parts.iter().copied().map(Part::parse).collect::<Option<_>>()?),
            ["die", ref parts @ ..] => Self::Die(parts.iter().copied().map(Part::parse).collect::<Option<_>>()?),
            ["raise"] => Self::Raise,
            _ => return None,
        })
    }
}

impl Part {
    fn parse(word: &str) -> Option<Self> {
        let range = |text: &str| {
            let (axis, range) = text.split_once('=')?;
            let (start, end) = range.split_once("..")?;
            Some((axis.into(), Range::new(start.parse::<i32>().ok()?.into(), end.parse::<i32>().ok()?.into())))
        };
        let mut pieces = word.split(':');
        Some(Self { array: pieces.next()?.into(), ranges: pieces.map(range).collect::<Option<_>>()? })
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.arrays)?;
        for case in &self.programs {
            writeln!(f, "{}", case.to_string().replace("# data: 0\n", ""))?;
        }
        for step in &self.steps {
            writeln!(f, "step")?;
            step.iter().try_for_each(|event| writeln!(f, "  {event}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(Call { program, scalars, renames, is_recorded }) => {
                write!(f, "{} {program} {scalars}", if *is_recorded { "call" } else { "aside" })?;
                renames.iter().try_for_each(|(old, new)| write!(f, " {old}={new}"))
            }
            Self::Look(Look { part, writes, escapes }) => {
                write!(f, "{} {part}{}", if *writes { "write" } else { "read" }, if *escapes { " escapes" } else { "" })
            }
            Self::Cut => write!(f, "cut"),
            Self::Return(parts) => write!(f, "return").and(parts.iter().try_for_each(|part| write!(f, " {part}"))),
            Self::Die(parts) => write!(f, "die").and(parts.iter().try_for_each(|part| write!(f, " {part}"))),
            Self::Raise => write!(f, "raise"),
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.array)?;
        self.ranges.iter().try_for_each(|(axis, range)| write!(f, ":{axis}={range}"))
    }
}
