//! A GTIR program, and the variants of it that calls have needed.

use crate::arguments::Alias;
use crate::checked::{Checked, Mode};
use crate::fork::ForkSafe;
use crate::{Arguments, Cancel, Compiled, Engine, Layout, Routine, Stream};
use bise_gtir::{Call, Offset, Source, Specialized};
use bise_ir::{Program, Result, Uniforms, Value, demand, refuse};
use bise_plan::Schedule;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A program keeps so many variants. One that is dropped comes back from the kernel cache.
const VARIANTS: usize = 64;

pub struct Executable {
    pub source: Source,
    /// The one that was used last comes first.
    variants: ForkSafe<Vec<Arc<Variant>>>,
}

/// The program for every call whose arguments have the same layouts and aliases, and pass the guards.
pub struct Variant {
    device: Option<i32>,
    layouts: Vec<Arc<Layout>>,
    offsets: Vec<Offset>,
    aliases: Vec<Alias>,
    guards: Uniforms,
    guarded: Vec<Value>,
    /// With `BISE_CHECK`, what runs in place of the routine.
    checked: Option<(Checked, Compiled)>,
    pub routine: Arc<Routine>,
}

/// The program for one call. Sharing between arrays that are only read does not matter, and is left out.
pub fn specialize(source: &Source, arguments: &Arguments) -> Result<Specialized> {
    let mut call = Call {
        arrays: arguments.views.iter().map(|view| &view.layout.array).collect(),
        scalars: arguments.scalars.iter().copied().map(Some).collect(),
        offsets: arguments.offsets.clone(),
        ..Call::default()
    };
    let apart = bise_gtir::specialize(source, &call)?;
    let written: BTreeSet<_> = apart.program.stores().map(|store| store.field.index()).collect();
    for Alias { pair, twins } in arguments.aliases() {
        if written.contains(&pair.0) || written.contains(&pair.1) {
            if twins { &mut call.twins } else { &mut call.overlaps }.push(pair);
        }
    }
    if call.twins.is_empty() && call.overlaps.is_empty() { Ok(apart) } else { bise_gtir::specialize(source, &call) }
}

/// Refuses arrays that the program cannot use as it must. Those that it leaves alone may be anywhere.
fn check_access(program: &Program, arguments: &Arguments, engine: &Engine) -> Result<()> {
    let place = |device: Option<i32>| device.map_or("in host memory".into(), |ordinal| format!("on GPU {ordinal}"));
    let needed = engine.ordinal();
    for field in demand::used_fields(program) {
        let (name, layout) = (&program.field(field).name, &arguments.views[field.index()].layout);
        if layout.device != needed {
            let (given, needed) = (place(layout.device), place(needed));
            refuse!("'{name}' is {given}, but must be {needed}; allocate it with this backend as the allocator");
        }
        if program.stores().any(|store| store.field == field) {
            if !layout.writable {
                refuse!("'{name}' is an output, but its array is read-only");
            }
            if layout.array.extents.iter().any(|extent| extent.stride == 0 && extent.range.len() > 1) {
                refuse!("'{name}' is an output, but several of its points are one element of memory");
            }
        }
    }
    Ok(())
}

impl Executable {
    pub fn new(source: Source) -> Self {
        Self { source, variants: ForkSafe::default() }
    }

    pub fn find(&self, arguments: &Arguments, engine: &Engine) -> Option<Arc<Variant>> {
        let (aliases, mode) = (arguments.aliases(), Mode::current().ok()?);
        let fits = |known: &Arc<Variant>| {
            known.device == engine.ordinal()
                && known.mode() == mode
                && known.aliases == aliases
                && known.fits(arguments)
        };
        self.variants.with(|variants| {
            let position = variants.iter().position(fits)?;
            variants[..=position].rotate_right(1);
            Some(variants[0].clone())
        })
    }

    pub fn compile(
        &self,
        arguments: &Arguments,
        engine: &Engine,
        schedule: impl FnOnce(&Program) -> Result<Schedule>,
        cancel: &Cancel,
    ) -> Result<Arc<Variant>> {
        let Specialized { mut program, guards } = specialize(&self.source, arguments)?;
        check_access(&program, arguments, engine)?;
        let plain = Arc::new(program.clone());
        let checked = Checked::new(Mode::current()?, &mut program, engine.driver())?;
        let ((nodes, guarded), schedule): ((Vec<_>, _), _) = (guards.into_iter().unzip(), schedule(&program)?);
        let (guards, routine) = (Uniforms::new(&program.graph, &nodes), Routine::new(plain, engine.clone(), schedule));
        let checked = match checked {
            Some(checked) => Some((checked, Compiled::new(program, engine, schedule, cancel)?)),
            None => routine.compile(cancel).map(|_| None)?,
        };
        let variant = Arc::new(Variant {
            device: engine.ordinal(),
            layouts: arguments.views.iter().map(|view| view.layout.clone()).collect(),
            offsets: arguments.offsets.clone(),
            aliases: arguments.aliases(),
            guards,
            guarded,
            checked,
            routine,
        });
        let _oldest = self.variants.with(|variants| {
            variants.insert(0, variant.clone());
            variants.split_off(variants.len().min(VARIANTS))
        });
        Ok(variant)
    }
}

impl Variant {
    pub fn mode(&self) -> Mode {
        self.checked.as_ref().map_or(Mode::Off, |(checked, _)| checked.mode)
    }

    fn fits(&self, arguments: &Arguments) -> bool {
        let same = |known: &Arc<Layout>, given: &Arc<Layout>| Arc::ptr_eq(known, given) || known == given;
        self.offsets == arguments.offsets
            && self.layouts.iter().zip(&arguments.views).all(|(known, view)| same(known, &view.layout))
            && self.guards.evaluate(|scalar| arguments.scalars.get(scalar.index()).copied()).as_ref()
                == Some(&self.guarded)
    }

    /// # Safety
    /// The variant was found or compiled for `arguments`, whose views describe memory that is alive.
    pub unsafe fn run(&self, arguments: &Arguments, stream: Stream) -> Result<()> {
        let run = |compiled: &Compiled, flags: Vec<u64>| {
            let addresses: Vec<_> = arguments.views.iter().map(|view| view.address).chain(flags).collect();
            // SAFETY: the layouts and aliases are those that the program was checked for.
            unsafe { compiled.run(&addresses, &arguments.scalars, stream) }
        };
        match &self.checked {
            Some((checked, compiled)) => checked.run(stream, |flags| run(compiled, flags)),
            None => run(self.routine.compiled()?, Vec::new()),
        }
    }
}
