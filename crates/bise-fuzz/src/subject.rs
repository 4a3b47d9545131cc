//! What the commands work on: one program, or a sequence of calls.

use bise_fuzz::{Case, Outcome, Runner, Script, check, shrink};
use bise_ir::Result;
use bise_plan::Machine;
use std::fmt;

pub enum Subject {
    Program(Case),
    Sequence(Script),
}

impl Subject {
    pub fn parse(text: &str) -> Result<Self> {
        match text.lines().any(|line| line.trim() == "step") {
            true => Script::parse(text).map(Self::Sequence),
            false => Case::parse(text).map(Self::Program),
        }
    }

    /// With valid `settings` on top of each schedule.
    pub fn overridden(mut self, settings: &str) -> Self {
        let cases = match &mut self {
            Self::Program(case) => std::slice::from_mut(case),
            Self::Sequence(script) => &mut script.programs,
        };
        cases.iter_mut().for_each(|case| case.schedule = case.schedule.changed(settings).expect("they are valid"));
        self
    }

    pub fn check(&self, runners: &[Runner]) -> Outcome {
        match self {
            Self::Program(case) => check(case, runners),
            Self::Sequence(script) => script.check(runners),
        }
    }

    pub fn shrink(self, mut fails: impl FnMut(&Self) -> bool) -> Self {
        match self {
            Self::Program(case) => Self::Program(shrink(case, |case| fails(&Self::Program(case.clone())))),
            Self::Sequence(script) => Self::Sequence(script.shrink(|script| fails(&Self::Sequence(script.clone())))),
        }
    }

    pub fn code(&self, machine: &Machine) -> Result<String> {
        match self {
            Self::Program(case) => case.code(machine),
            Self::Sequence(script) => script.programs.iter().map(|case| case.code(machine)).collect(),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(case) => case.fmt(f),
            Self::Sequence(script) => script.fmt(f),
        }
    }
}
