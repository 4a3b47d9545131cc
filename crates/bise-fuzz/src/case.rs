//! A test case and its text form: a program, after comment lines that give its schedule and the seed of its data.

use bise_ir::{Program, Result, demand, error};
use bise_plan::{Machine, Schedule};
use std::fmt;

#[derive(Clone, Debug)]
pub struct Case {
    /// It is verified, and passes the range check.
    pub program: Program,
    pub schedule: Schedule,
    /// The seed of the fields' contents, the scalars, and how far apart overlapping fields lie.
    pub data: u64,
}

impl Case {
    /// Reads a program's text, with the optional lines `# schedule: name=number,...` and `# data: seed`.
    pub fn parse(text: &str) -> Result<Self> {
        let setting = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let schedule = Schedule::default().changed(setting("# schedule:").unwrap_or(""))?;
        let data = setting("# data:").unwrap_or("0");
        let data = data.parse().map_err(|_| error!("the seed of the data must be a number, not '{data}'"))?;
        let program = bise_ir::parse(text)?;
        demand::check_ranges(&program)?;
        Ok(Self { program, schedule, data })
    }

    /// The plan's outline, then each kernel's source.
    pub fn code(&self, machine: &Machine) -> Result<String> {
        let plan = bise_plan::plan(self.program.clone(), machine, self.schedule)?;
        Ok((0..plan.kernels.len())
            .fold(plan.to_string(), |text, number| text + &bise_codegen::code(&plan, number).source))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.schedule != Schedule::default() {
            writeln!(f, "# schedule: {}", self.schedule)?;
        }
        write!(f, "# data: {}\n{}", self.data, self.program)
    }
}
