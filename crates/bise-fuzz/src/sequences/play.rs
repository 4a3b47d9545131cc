//! Runs a script twice in lockstep, through a [`Recording`] on one copy of its arrays and call by call on another.
//!
//! What a look sees must agree, and so must all memory but the scratch fields when a step ends.

use super::script::{self, Event, Look, Script};
use super::views::{self, Sharing, Slice};
use crate::check::step;
use crate::image::Image;
use crate::memory::Memory;
use crate::{Outcome, Runner, data};
use bise_ir::{Field, FieldId, Footprint, Patch, Program, Result, Slots, error, refuse};
use bise_runtime::step::{Call, Ending, Recording, Steps};
use bise_runtime::{Cancel, Engine, Routine, Stream, View};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

const STREAM: Stream = Stream(0);

struct Player<'a> {
    script: &'a Script,
    arrays: &'a Program,
    image: &'a Image,
    engine: &'a Engine,
    routines: FxHashMap<(&'a str, Vec<Sharing>), Arc<Routine>>,
    plain: Memory<'a>,
    whole: Memory<'a>,
    /// The bytes that have died in this step, and that nothing overwrites.
    dead: Vec<usize>,
}

impl Script {
    pub fn check(&self, runners: &[Runner]) -> Outcome {
        let image = match step("validity", || self.validate().map(|()| self.image())) {
            Ok(image) => image,
            Err(fault) => return Outcome::Failed(fault.0),
        };
        for runner in runners {
            let player = step(runner.name(), || match runner {
                Runner::Engine(engine) => Player::new(self, &image, engine),
                _ => refuse!("it does not run sequences"),
            });
            // Only a call's own program may be refused. A whole step must run whatever runs plain.
            match player.map(|mut player| step(runner.name(), || player.play())) {
                Ok(Ok(())) => {}
                Ok(Err(fault)) => return Outcome::Failed(fault.0),
                Err(fault) => return Outcome::of(fault),
            }
        }
        Outcome::Agreed
    }

    fn image(&self) -> Image {
        let mut tables = FxHashMap::default();
        for program in self.programs.iter().map(|case| &case.program) {
            for (table, targets) in data::tables(program) {
                let name = views::array_of(program.field(table));
                let array = self.arrays.program.fields.iter().position(|array| array.name == name);
                tables.extend(array.map(|array| (FieldId::new(array), targets)));
            }
        }
        Image::with_tables(&self.arrays, &tables)
    }
}

impl<'a> Player<'a> {
    /// Compiles each call's own program.
    fn new(script: &'a Script, image: &'a Image, engine: &'a Engine) -> Result<Self> {
        let (plain, whole, arrays) = (Memory::new(image, engine)?, Memory::new(image, engine)?, &script.arrays.program);
        let mut player =
            Self { script, arrays, image, engine, routines: FxHashMap::default(), plain, whole, dead: Vec::new() };
        for event in script.steps.iter().flatten() {
            if let Event::Call(call) = event {
                player.bind(call)?.0.compile(&Cancel::default())?;
            }
        }
        Ok(player)
    }

    fn play(&mut self) -> Result<()> {
        let steps = Arc::new(Steps::default());
        for (number, events) in self.script.steps.iter().enumerate() {
            self.plain.write(&self.image.bytes).and(self.whole.write(&self.image.bytes))?;
            let (mut recording, mut escaped) = (Recording::new(steps.clone())?, Vec::new());
            self.dead.clear();
            for (position, event) in events.iter().enumerate() {
                self.event(&mut recording, event, &events[position + 1..], &mut escaped)
                    .map_err(|fault| error!("{fault}, in step {} at event {} ({event})", number + 1, position + 1))?;
            }
        }
        Ok(())
    }

    fn event(
        &mut self,
        recording: &mut Recording,
        event: &'a Event,
        later: &'a [Event],
        escaped: &mut Vec<&'a Look>,
    ) -> Result<()> {
        match event {
            Event::Call(call) => self.call(recording, call)?,
            Event::Look(look) => {
                recording.look(&self.view(&self.script.slice(&look.part)?)?, look.escapes, STREAM)?;
                self.touch(look)?;
                escaped.extend(look.escapes.then_some(look));
            }
            Event::Die(parts) => {
                for part in parts {
                    let slice = self.script.slice(part)?;
                    if let Some(left) = self.unread(&slice, escaped, later)? {
                        recording.declare_dead(&[self.view(&slice)?]);
                        self.dead.extend(left);
                    }
                }
            }
            Event::Cut => recording.end(Ending::Cut, STREAM, &mut || false)?,
            Event::Raise => return recording.end(Ending::Exception, STREAM, &mut || false).and(self.compare_all(&[])),
            Event::Return(parts) => {
                let scratch = parts.iter().map(|part| self.script.slice(part)).collect::<Result<Vec<_>>>()?;
                let views = scratch.iter().map(|slice| self.view(slice)).collect::<Result<Vec<_>>>()?;
                return recording.end(Ending::Return(&views), STREAM, &mut || false).and(self.compare_all(&scratch));
            }
        }
        escaped.iter().try_for_each(|look| self.touch(look))
    }

    /// The bytes of a slice that the later events leave as they are, unless one of them reads a byte before it is written.
    fn unread(&mut self, slice: &Slice, escaped: &[&Look], later: &'a [Event]) -> Result<Option<FxHashSet<usize>>> {
        let (arrays, image) = (self.arrays, self.image);
        let bytes = |slice: &Slice| slice.elements(arrays, image).into_iter().flatten();
        let mut open: FxHashSet<_> = bytes(slice).collect();
        let looks = later.iter().filter_map(|event| if let Event::Look(look) = event { Some(look) } else { None });
        for look in escaped.iter().copied().chain(looks) {
            if bytes(&self.script.slice(&look.part)?).any(|byte| open.contains(&byte)) {
                return Ok(None);
            }
        }
        for event in later {
            let Event::Call(call) = event else { continue };
            let (program, slices) = (self.bind(call)?.0.program.clone(), self.script.arguments(call)?);
            let of_patch = |patch: &Patch| {
                let Slice { array, field } = &slices[patch.field.index()];
                let mut part = Field { slots: Slots::DENSE, ..field.clone() };
                let own = part.dims.iter_mut().zip(&program.field(patch.field).dims);
                own.for_each(|(dim, own)| dim.range = patch.domain.range(own.axis));
                let offset = i64::from(patch.slot) * field.slots.stride * field.ty.bytes() as i64;
                bytes(&Slice { array: *array, field: part }).map(move |byte| byte.wrapping_add_signed(offset as isize))
            };
            for Footprint { reads, writes } in program.statements.iter().map(|stores| Footprint::of(&program, stores)) {
                if reads.iter().flat_map(of_patch).any(|byte| open.contains(&byte)) {
                    return Ok(None);
                }
                writes.iter().flat_map(of_patch).for_each(|byte| _ = open.remove(&byte));
            }
        }
        Ok(Some(open))
    }

    fn view(&self, slice: &Slice) -> Result<View> {
        slice.view(self.arrays, self.image, self.whole.base, self.engine.ordinal())
    }

    /// The same routine for the same program and sharing, as the variants of a real program are.
    fn bind(&mut self, call: &'a script::Call) -> Result<(Arc<Routine>, Vec<View>)> {
        let (case, arguments) = (self.script.program(&call.program)?, self.script.arguments(call)?);
        let views = arguments.iter().map(|slice| self.view(slice)).collect::<Result<Vec<_>>>()?;
        let routine = self.routines.entry((&call.program, views::sharing(&case.program, &views))).or_insert_with_key(
            |(_, sharing)| {
                Routine::new(views::specialized(&case.program, sharing).into(), self.engine.clone(), case.schedule)
            },
        );
        Ok((routine.clone(), views))
    }

    fn call(&mut self, recording: &mut Recording, call: &'a script::Call) -> Result<()> {
        let ((routine, views), seed) = (self.bind(call)?, self.script.arrays.data);
        let scalars = routine.program.scalars.iter().map(|scalar| {
            let mut rng = data::source(seed, &format!("{} {}", scalar.name, call.scalars));
            data::value(&mut rng, scalar.ty, data::percent_extreme(seed))
        });
        let recorded = Call { routine: &routine, views: &views, scalars: &scalars.collect::<Vec<_>>(), stream: STREAM };
        let run_in = |memory: &Memory| {
            let addresses: Vec<_> = views.iter().map(|view| view.address - self.whole.base + memory.base).collect();
            // SAFETY: the views have the layouts of the fields and lie in the image, and the routine is for their sharing.
            unsafe { routine.compiled()?.run(&addresses, recorded.scalars, STREAM) }
        };
        run_in(&self.plain)?;
        match call.is_recorded {
            // SAFETY: as above, and the memory outlives the recording.
            true => unsafe { recording.call(&recorded, || run_in(&self.whole)) },
            false => recording.give_way(&recorded).and_then(|()| run_in(&self.whole)),
        }
    }

    /// Compares what the look sees, and then writes if it does.
    fn touch(&mut self, look: &Look) -> Result<()> {
        let slice = self.script.slice(&look.part)?;
        let (mut plain, mut whole) = (self.plain.read()?, self.whole.read()?);
        let (elements, mut seen) = (slice.elements(self.arrays, self.image), plain.clone());
        elements.iter().for_each(|place| seen[place.clone()].copy_from_slice(&whole[place.clone()]));
        self.compare(&plain, &seen)?;
        if !look.writes {
            return Ok(());
        }
        // The old contents count, so that no write repeats the one before it.
        let old = elements.iter().flat_map(|place| &plain[place.clone()]).map(|&byte| u64::from(byte));
        let mut rng = data::source(old.sum(), &look.part.array);
        for place in elements {
            let bytes = data::value(&mut rng, slice.field.ty, 0).bits().to_le_bytes();
            plain[place.clone()].copy_from_slice(&bytes[..place.len()]);
            whole[place.clone()].copy_from_slice(&bytes[..place.len()]);
        }
        self.plain.write(&plain).and(self.whole.write(&whole))
    }

    fn compare_all(&self, scratch: &[Slice]) -> Result<()> {
        let (plain, mut whole) = (self.plain.read()?, self.whole.read()?);
        for place in scratch.iter().flat_map(|slice| slice.elements(self.arrays, self.image)) {
            whole[place.clone()].copy_from_slice(&plain[place]);
        }
        self.dead.iter().for_each(|&byte| whole[byte] = plain[byte]);
        self.compare(&plain, &whole)
    }

    fn compare(&self, plain: &[u8], whole: &[u8]) -> Result<()> {
        self.image.difference(self.arrays, plain, whole).map_or(Ok(()), |difference| Err(error!("{difference}")))
    }
}
