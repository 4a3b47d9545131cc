//! The command line. The crate's README has examples.

mod campaign;
mod subject;

use bise_fuzz::{Foreign, Outcome, Runner, Size};
use bise_plan::{Machine, Schedule};
use bise_runtime::{Device, Engine, Nvrtc};
use campaign::Campaign;
use lexopt::prelude::*;
use std::error::Error;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use subject::Subject;

const USAGE: &str = "\
Compares Bise's engines with its interpreter, and whole steps with plain execution. A CASE is a seed or a file.

  bise-fuzz run [options]             check random cases, and save those that fail
  bise-fuzz check CASE... [options]   check the given cases
  bise-fuzz shrink CASE [options]     print a small case that fails, or crashes, in the same way
  bise-fuzz show CASE                 print the case
  bise-fuzz c CASE, cuda CASE         print its plan and kernels

  --sequences      seeds give sequences of calls, which run as whole steps; these follow BISE_CHECK
  --engines LIST   of cpu, emulated, gpu, nvrtc, foreign and twice (default: cpu,emulated,twice);
                   for sequences, of interpreter, cpu, emulated and gpu (default: interpreter,cpu,emulated);
                   twice checks that two compilations write the same code;
                   gpu, and nvrtc, which only compiles, need the library's path in BISE_NVRTC
  --compiler CMD   for foreign (default: aarch64-linux-gnu-gcc)
  --emulator CMD   for foreign (default: qemu-aarch64)
  --large          seeds give cases that are large enough for several CPU threads
  --schedule TEXT  name=number pairs that override each case's schedule
  --first SEED     default: 0
  --count N        default: 1000
  --seconds N      start no case after this time
  --jobs N         cases at a time (default: the cores)
  --out FOLDER     for the cases that fail (default: findings)";

type Fallible<T> = Result<T, Box<dyn Error>>;

struct Options {
    words: Vec<String>,
    engines: Option<String>,
    foreign: Foreign,
    campaign: Campaign,
}

fn main() -> ExitCode {
    match options().and_then(run) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(fault) => {
            eprintln!("bise-fuzz: {fault}");
            ExitCode::from(2)
        }
    }
}

fn options() -> Fallible<Options> {
    let (mut words, mut engines) = (Vec::new(), None);
    let mut foreign = Foreign { compiler: "aarch64-linux-gnu-gcc".into(), emulator: "qemu-aarch64".into() };
    let jobs = std::thread::available_parallelism()?;
    let mut campaign = Campaign {
        overrides: String::new(),
        first: 0,
        count: 1000,
        size: Size::Small,
        sequences: false,
        time: Duration::MAX,
        jobs,
        out: "findings".into(),
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("engines") => engines = Some(parser.value()?.string()?),
            Long("sequences") => campaign.sequences = true,
            Long("compiler") => foreign.compiler = parser.value()?.string()?,
            Long("emulator") => foreign.emulator = parser.value()?.string()?,
            Long("large") => campaign.size = Size::Large,
            Long("schedule") => {
                campaign.overrides = parser.value()?.string()?;
                Schedule::default().changed(&campaign.overrides)?;
            }
            Long("first") => campaign.first = parser.value()?.parse()?,
            Long("count") => campaign.count = parser.value()?.parse()?,
            Long("seconds") => campaign.time = Duration::from_secs(parser.value()?.parse()?),
            Long("jobs") => campaign.jobs = parser.value()?.parse()?,
            Long("out") => campaign.out = parser.value()?.into(),
            Long("help") | Short('h') => words.insert(0, "help".into()),
            Value(word) => words.push(word.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    Ok(Options { words, engines, foreign, campaign })
}

/// Whether all went well.
fn run(options: Options) -> Fallible<bool> {
    match options.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["run"] => return Ok(options.campaign.run(&options.runners(options.campaign.sequences)?)),
        ["check", ref names @ ..] if !names.is_empty() => {
            let (mut all_agree, mut any_sequence) = (true, false);
            for name in names {
                let case = options.case(name)?;
                let is_sequence = matches!(case, Subject::Sequence(_));
                let outcome = case.check(&options.runners(is_sequence)?);
                any_sequence |= is_sequence;
                all_agree &= !matches!(outcome, Outcome::Failed(_));
                match outcome {
                    Outcome::Agreed => println!("{name}: agreed"),
                    Outcome::Refused => println!("{name}: refused"),
                    Outcome::Failed(fault) => println!("{name}: {fault}"),
                }
            }
            if any_sequence {
                campaign::report_plans();
            }
            return Ok(all_agree);
        }
        ["shrink", name] => {
            let case = options.case(name)?;
            let kind = options.failure(&case)?.ok_or_else(|| format!("{name} does not fail"))?;
            print!("{}", case.shrink(|case| options.failure(case).is_ok_and(|found| found.as_ref() == Some(&kind))));
        }
        ["show", name] => write!(stdout(), "{}", options.case(name)?)?,
        ["c", name] => write!(stdout(), "{}", options.case(name)?.code(&Machine::X86)?)?,
        ["cuda", name] => write!(stdout(), "{}", options.case(name)?.code(&Machine::H100)?)?,
        ["help", ..] => println!("{USAGE}"),
        _ => return Err(USAGE.into()),
    }
    Ok(true)
}

impl Options {
    fn case(&self, name: &str) -> Fallible<Subject> {
        if let Ok(seed) = name.parse() {
            return Ok(self.campaign.case(seed));
        }
        let text = std::fs::read_to_string(name).map_err(|fault| format!("cannot read {name}: {fault}"))?;
        Ok(Subject::parse(&text).map_err(|fault| format!("{name}: {fault}"))?.overridden(&self.campaign.overrides))
    }

    fn runners(&self, for_sequences: bool) -> Fallible<Vec<Runner>> {
        let nvrtc = || -> Fallible<_> {
            let path = std::env::var_os("BISE_NVRTC").ok_or("set BISE_NVRTC to the path of libnvrtc.so")?;
            Ok(Nvrtc::load(&PathBuf::from(path))?)
        };
        let runner = |name| -> Fallible<Runner> {
            Ok(Runner::Engine(match name {
                "cpu" => Engine::Cpu,
                "emulated" => Engine::EmulatedGpu,
                "gpu" => Engine::Gpu(nvrtc()?, Device::get(0)?),
                "interpreter" if for_sequences => Engine::Interpreter,
                _ if for_sequences => return Err(format!("'{name}' is not an engine for sequences; see --help").into()),
                "twice" => return Ok(Runner::Twice),
                "nvrtc" => return Ok(Runner::Nvrtc(nvrtc()?)),
                "foreign" => return Ok(Runner::Foreign(self.foreign.clone())),
                _ => return Err(format!("'{name}' is not an engine; see --help").into()),
            }))
        };
        let usual = if for_sequences { "interpreter,cpu,emulated" } else { "cpu,emulated,twice" };
        self.engines.as_deref().unwrap_or(usual).split(',').map(runner).collect()
    }

    /// How the case fails, if it does. It runs in a process of its own, since it may crash.
    fn failure(&self, case: &Subject) -> Fallible<Option<String>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, case.to_string())?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("check").arg(file.path()).args(self.engines.iter().flat_map(|list| ["--engines", list]));
        let output =
            command.args(["--compiler", &self.foreign.compiler, "--emulator", &self.foreign.emulator]).output()?;
        Ok(match output.status.code() {
            Some(0) => None,
            Some(1) => String::from_utf8_lossy(&output.stdout).split(": ").nth(1).map(str::to_owned),
            Some(_) => return Err(String::from_utf8_lossy(&output.stderr).trim().into()),
            None => Some("crash".into()),
        })
    }
}
