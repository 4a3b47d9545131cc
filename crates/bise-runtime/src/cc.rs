//! The system's C compiler.

use crate::fork::ForkSafe;
use crate::statistics::COMPILE_NANOSECONDS;
use bise_ir::{Result, error, refuse};
use std::fs;
use std::process::{Command, Stdio};
use std::sync::Arc;

/// Nothing here changes a result: no contraction, no reordering, no flush to zero.
pub const FLAGS: &str = "-O2 -fopenmp-simd -ffp-contract=off -fno-math-errno -fno-trapping-math -fno-strict-aliasing \
                         -pipe -w -shared -fPIC";
/// Each is used if the compiler takes it. The last ones turn off passes of GCC that leave loops unfit to vectorise.
const OPTIONAL_FLAGS: &[&str] =
    &["-march=native", "-mprefer-vector-width=512", "-fno-thread-jumps -fno-tree-pre -fno-tree-sink"];

pub struct Cc {
    command: Vec<String>,
    /// The command and the macros that it defines, which name its version and the processor's features.
    pub identity: String,
}

impl Cc {
    /// The compiler that `BISE_CC` or `CC` names, or else `cc`.
    pub fn find() -> Result<Arc<Self>> {
        static FOUND: ForkSafe<Option<(String, Arc<Cc>)>> = ForkSafe::new(None);
        let named = ["BISE_CC", "CC"].into_iter().filter_map(|name| std::env::var(name).ok());
        let name = named.into_iter().find(|name| !name.trim().is_empty()).unwrap_or_else(|| "cc".into());
        if let Some((_, cc)) = FOUND.with(|found| found.clone()).filter(|(known, _)| *known == name) {
            return Ok(cc);
        }
        let cc = Arc::new(Self::probe(&name)?);
        FOUND.with(|found| *found = Some((name, cc.clone())));
        Ok(cc)
    }

    fn probe(name: &str) -> Result<Self> {
        let is_path = std::path::Path::new(name).is_file();
        let mut command: Vec<_> = if is_path { vec![name] } else { name.split_whitespace().collect() };
        command.extend(FLAGS.split_whitespace());
        let macros = |command: &[&str]| {
            let output =
                Command::new(command[0]).args(&command[1..]).args(["-dM", "-E", "-x", "c", "/dev/null"]).output();
            match output {
                Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
                Ok(output) => Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim())),
                Err(fault) => Err(fault.to_string()),
            }
        };
        let mut known = macros(&command).map_err(|fault| {
            error!("cannot run the C compiler '{name}' ({fault}); install GCC or Clang, or name one in CC")
        })?;
        for flags in OPTIONAL_FLAGS {
            let longer: Vec<_> = command.iter().copied().chain(flags.split(' ')).collect();
            if let Ok(macros) = macros(&longer) {
                (command, known) = (longer, macros);
            }
        }
        let identity = format!("{}\n{known}", command.join(" "));
        Ok(Self { command: command.into_iter().map(str::to_owned).collect(), identity })
    }

    pub fn describe(&self) -> String {
        let version = self.identity.lines().find_map(|line| line.strip_prefix("#define __VERSION__ "));
        format!("{} {}", self.command[0], version.unwrap_or("").trim_matches('"'))
    }

    /// A shared library's bytes.
    pub fn compile(&self, name: &str, source: &str) -> Result<Vec<u8>> {
        let no_room = |fault| error!("cannot write to {} ({fault}); set TMPDIR", std::env::temp_dir().display());
        let folder = tempfile::Builder::new().prefix("bise-").tempdir().map_err(no_room)?;
        let [input, output, log] = ["kernel.c", "kernel.so", "log"].map(|file| folder.path().join(file));
        fs::write(&input, source).map_err(no_room)?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).arg(&input).arg("-o").arg(&output).arg("-lm");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&log).map_err(no_room)?);
        if !succeeds(command).map_err(|fault| error!("cannot run the C compiler '{}': {fault}", self.command[0]))? {
            let log: String = fs::read_to_string(log).unwrap_or_default().chars().take(2000).collect();
            refuse!("the C compiler '{}' failed on {name}: {}", self.command[0], log.trim());
        }
        fs::read(output).map_err(|fault| error!("the C compiler '{}' wrote nothing: {fault}", self.command[0]))
    }
}

/// Runs a command, and counts its CPU time.
fn succeeds(mut command: Command) -> std::io::Result<bool> {
    let child = command.spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child, &mut status, 0, &mut usage) } < 0 {
        match std::io::Error::last_os_error() {
            fault if fault.kind() == std::io::ErrorKind::Interrupted => {}
            // The process ignores SIGCHLD. The child has ended, and its output shows how.
            fault if fault.raw_os_error() == Some(libc::ECHILD) => break,
            fault => return Err(fault),
        }
    }
    let microseconds = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec * 1_000_000 + time.tv_usec);
    COMPILE_NANOSECONDS.add(1000 * (microseconds[0] + microseconds[1]) as u64);
    Ok(status == 0)
}
