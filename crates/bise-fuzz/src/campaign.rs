//! Checks a run of seeds on several threads, and saves the cases that fail.

use crate::subject::Subject;
use bise_fuzz::{Outcome, Runner, Script, Size, generate};
use bise_runtime::statistics::LAUNCHES;
use bise_runtime::step::counts;
use std::cell::Cell;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// One fault tends to show in many cases, and one on a GPU makes all later cases fail.
const MOST_FINDINGS: u64 = 20;
/// For each finding. The `shrink` command goes on from where this stops.
const SHRINKING_TIME: Duration = Duration::from_secs(15);
const PROGRESS_EVERY: u64 = 1000;

thread_local! {
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
    static SHRINKING: Cell<bool> = const { Cell::new(false) };
}

pub struct Campaign {
    /// Valid settings, which go on top of each case's schedule.
    pub overrides: String,
    pub first: u64,
    pub count: u64,
    pub size: Size,
    /// Whether seeds give sequences of calls, rather than single programs.
    pub sequences: bool,
    pub time: Duration,
    pub jobs: NonZeroUsize,
    pub out: PathBuf,
}

impl Campaign {
    pub fn case(&self, seed: u64) -> Subject {
        let subject = match self.sequences {
            true => Subject::Sequence(Script::generate(seed, self.size)),
            false => Subject::Program(generate(seed, self.size)),
        };
        subject.overridden(&self.overrides)
    }

    /// Whether no case failed.
    pub fn run(&self, runners: &[Runner]) -> bool {
        name_the_seed_on_a_crash();
        // A check reports a panic itself, and shrinking meets it hundreds of times.
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !SHRINKING.get() {
                report_panic(panic);
            }
        }));
        let (began, [taken, agreed, refused, failed]) = (Instant::now(), [0; 4].map(AtomicU64::new));
        let report = || {
            let [agreed, refused, failed] = [&agreed, &refused, &failed].map(|count| count.load(Relaxed));
            let (cases, first, launches) = (agreed + refused + failed, self.first, LAUNCHES.get());
            println!(
                "{cases} cases from seed {first}: {agreed} agreed, {refused} refused, {failed} failed \
                 ({launches} launches, {:.0} s)",
                began.elapsed().as_secs_f64()
            );
            if self.sequences {
                report_plans();
            }
        };
        let work = || {
            while began.elapsed() < self.time && failed.load(Relaxed) < MOST_FINDINGS {
                let number = taken.fetch_add(1, Relaxed);
                if number >= self.count {
                    break;
                }
                if number > 0 && number.is_multiple_of(PROGRESS_EVERY) {
                    report();
                }
                let seed = self.first.wrapping_add(number);
                SEED.set(Some(seed));
                let case = self.case(seed);
                let count = match case.check(runners) {
                    Outcome::Agreed => &agreed,
                    Outcome::Refused => &refused,
                    Outcome::Failed(fault) => {
                        println!("seed {seed}: {fault:.500}");
                        SHRINKING.set(true);
                        self.save(seed, case, &fault, runners);
                        SHRINKING.set(false);
                        &failed
                    }
                };
                count.fetch_add(1, Relaxed);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..self.jobs.get() {
                std::thread::Builder::new().stack_size(1 << 26).spawn_scoped(scope, work).expect("a thread starts");
            }
        });
        report();
        failed.into_inner() == 0
    }

    fn save(&self, seed: u64, case: Subject, fault: &str, runners: &[Runner]) {
        let (began, kind) = (Instant::now(), fault.split(':').next());
        let at_fault: Vec<_> = runners.iter().filter(|runner| Some(runner.name()) == kind).cloned().collect();
        let mut fault = fault.to_owned();
        let case = case.shrink(|case| match (began.elapsed() < SHRINKING_TIME).then(|| case.check(&at_fault)) {
            Some(Outcome::Failed(found)) if found.split(':').next() == kind => {
                fault = found;
                true
            }
            _ => false,
        });
        let (path, fault) = (self.out.join(format!("{seed}.ir")), fault.lines().next().unwrap_or_default());
        match std::fs::create_dir_all(&self.out).and_then(|()| std::fs::write(&path, format!("# {fault}\n{case}"))) {
            Ok(()) => println!("seed {seed}: saved as {}", path.display()),
            Err(cause) => println!("seed {seed}: cannot write {} ({cause})\n{case}", path.display()),
        }
    }
}

pub fn report_plans() {
    let counters = [
        ("fusions", &counts::FUSED),
        ("repeats", &counts::REPEATED),
        ("batches", &counts::BATCHED),
        ("recomputations", &counts::RECOMPUTED),
        ("dropped stores", &counts::DROPPED),
        ("owed stores", &counts::OWED),
        ("branches", &counts::BRANCHES),
        ("head starts", &counts::HEAD_STARTS),
    ];
    println!("plans ran with {}", counters.map(|(name, counter)| format!("{} {name}", counter.get())).join(", "));
}

/// A stray access to a protected page ends the process, and then the seed is all that is left to go by.
fn name_the_seed_on_a_crash() {
    extern "C" fn handler(signal: libc::c_int) {
        let mut text = std::io::Cursor::new([0; 100]);
        match SEED.get() {
            Some(seed) => writeln!(text, "seed {seed}: signal {signal}; try 'bise-fuzz shrink {seed}'").ok(),
            None => writeln!(text, "signal {signal} in a worker thread; BISE_NUM_THREADS=1 shows the seed").ok(),
        };
        // SAFETY: both calls are allowed in a signal handler, and the text is a local.
        unsafe {
            libc::write(libc::STDOUT_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize);
            libc::_exit(1);
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: the handler neither allocates nor locks, and does not return.
        unsafe { libc::signal(signal, handler as *const () as libc::sighandler_t) };
    }
}
