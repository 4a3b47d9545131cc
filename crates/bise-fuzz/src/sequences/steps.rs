//! Makes a random script's steps: one list of events, and variants that begin like an earlier one and then differ.
//!
//! Each runs several times, since one with looks follows a plan only from its second run, and with swapped arrays.

use super::script::{Call, Event, Look, Part};
use super::views::array_of;
use crate::Case;
use crate::data::{chance, pick};
use bise_ir::{Field, FieldId, Program, Range};
use fastrand::Rng;

struct Maker<'a> {
    rng: Rng,
    arrays: &'a Program,
    outputs: &'a [FieldId],
    programs: &'a [Case],
}

pub fn generate(rng: &mut Rng, arrays: &Program, outputs: &[FieldId], programs: &[Case]) -> Vec<Vec<Event>> {
    let mut maker = Maker { rng: rng.fork(), arrays, outputs, programs };
    let mut variants = vec![maker.first()];
    // Now and then there are more of them than a function keeps plans for.
    for _ in 0..if chance(rng, 1) { 60 } else { pick(rng, &[0, 1, 2, 2, 3, 5]) } {
        let earlier = &variants[rng.usize(..variants.len())];
        variants.push(maker.variant(earlier));
    }
    let mut order: Vec<_> = (0..variants.len()).flat_map(|number| vec![number; pick(rng, &[1, 2, 2, 3])]).collect();
    order.extend((0..rng.usize(1..4)).map(|_| rng.usize(..variants.len())));
    order.into_iter().map(|number| maker.instance(&variants[number])).collect()
}

impl Maker<'_> {
    fn first(&mut self) -> Vec<Event> {
        let (mut events, percent) = (Vec::new(), pick(&mut self.rng, &[0, 20, 20, 50]));
        for number in 0..self.programs.len() {
            events.push(self.call(number));
            while chance(&mut self.rng, percent) {
                events.push(self.any());
            }
        }
        while chance(&mut self.rng, 45) {
            self.repeat(&mut events);
        }
        events.push(self.ending());
        events
    }

    /// Some of the last calls again, as a loop over tracers makes them: perhaps as an inner step, and with some other arrays.
    fn repeat(&mut self, events: &mut Vec<Event>) {
        // Some may be left out, so that others' values have taken their fields since.
        let start = events.len().saturating_sub(self.rng.usize(1..9));
        let mut again = Vec::from_iter(events[start..].iter().take(self.rng.usize(1..7)).cloned());
        again.retain(|event| matches!(event, Event::Call(_)));
        for _ in 0..self.rng.u8(0..3) {
            again = self.instance(&again);
        }
        let dying =
            self.outputs.iter().map(|&id| Part { array: self.arrays.field(id).name.clone(), ranges: Vec::new() });
        let death = self.rng.bool().then(|| Event::Die(dying.collect()));
        events.extend(death.clone().into_iter().chain(again).chain(death));
    }

    fn variant(&mut self, earlier: &[Event]) -> Vec<Event> {
        let mut events = earlier.to_vec();
        let looks: Vec<_> = (1..events.len()).filter(|&at| matches!(events[at - 1], Event::Look(_))).collect();
        let at = self.rng.choice(looks).filter(|_| self.rng.bool()).unwrap_or_else(|| self.rng.usize(..events.len()));
        let last = events.len() - 1;
        match self.rng.u8(0..8) {
            0 => events[last] = self.ending(),
            1 => drop(events.splice(at.., [self.ending()])),
            2 => drop(events.splice(at.., [Event::Raise])),
            3 if at < last => drop(events.remove(at)),
            4 => self.rng.shuffle(&mut events[at..last]),
            5 => drop(events.splice(at..last, (0..self.rng.u8(1..5)).map(|_| self.any()))),
            _ => events.insert(at, self.any()),
        }
        events
    }

    /// The same events with other scalars, and perhaps with two arrays in each other's place.
    fn instance(&mut self, events: &[Event]) -> Vec<Event> {
        let array = self.array();
        let (one, other) = (&array.name, if self.rng.bool() { &self.alike(array).name } else { &array.name });
        let swap = |name: &mut String| {
            if name == one || name == other {
                *name = if name == one { other.clone() } else { one.clone() };
            }
        };
        let mut events = events.to_vec();
        for event in &mut events {
            match event {
                Event::Call(call) => {
                    let unnamed =
                        [one, other].into_iter().filter(|name| call.renames.iter().all(|(old, _)| old != *name));
                    let unnamed: Vec<_> = unnamed.map(|name| (name.clone(), name.clone())).collect();
                    call.renames.extend(unnamed);
                    call.renames.iter_mut().for_each(|(_, new)| swap(new));
                    call.renames.retain(|(old, new)| old != new);
                    call.scalars = pick(&mut self.rng, &[0, 0, 0, 1, 2]);
                }
                Event::Look(look) => swap(&mut look.part.array),
                Event::Return(parts) | Event::Die(parts) => parts.iter_mut().for_each(|part| swap(&mut part.array)),
                Event::Cut | Event::Raise => {}
            }
        }
        events
    }

    fn any(&mut self) -> Event {
        let number = self.rng.usize(..self.programs.len());
        match (self.rng.u8(0..40), self.call(number)) {
            (0, _) => Event::Cut,
            (1 | 2, Event::Call(call)) => Event::Call(Call { is_recorded: false, ..call }),
            (3..16, call) => call,
            _ => {
                let array = self.array();
                let (writes, escapes) = (chance(&mut self.rng, 60), chance(&mut self.rng, 15));
                Event::Look(Look { part: self.part(array), writes, escapes })
            }
        }
    }

    /// Sometimes with another array in place of one of its own, which it may then get twice.
    fn call(&mut self, number: usize) -> Event {
        let (program, mut renames) = (&self.programs[number].program, Vec::new());
        if chance(&mut self.rng, 20) {
            let name = array_of(&program.fields[self.rng.usize(..program.fields.len())]);
            let array = self.arrays.fields.iter().find(|array| array.name == name).expect("a field has its array");
            renames.push((array.name.clone(), self.alike(array).name.clone()));
        }
        Event::Call(Call { program: program.name.clone(), scalars: 0, renames, is_recorded: true })
    }

    fn ending(&mut self) -> Event {
        let percent = pick(&mut self.rng, &[0, 30, 60]);
        let scratch: Vec<_> = self.outputs.iter().filter(|_| chance(&mut self.rng, percent)).collect();
        Event::Return(scratch.into_iter().map(|&id| self.part(self.arrays.field(id))).collect())
    }

    /// Often a slice that a program has, if there is one. Otherwise mostly all of the array, or any slice.
    fn part(&mut self, array: &Field) -> Part {
        let fields = self.programs.iter().flat_map(|case| &case.program.fields);
        let slices =
            fields.filter(|field| array_of(field) == array.name && field.domain().volume() < array.domain().volume());
        let own = self.rng.choice(slices.collect::<Vec<_>>()).filter(|_| chance(&mut self.rng, 40));
        let mut ranges = Vec::new();
        if own.is_some() || chance(&mut self.rng, 10) {
            for (number, dim) in array.dims.iter().enumerate() {
                let start = self.rng.i64(dim.range.start..dim.range.end);
                let any = Range::new(start, self.rng.i64(start + 1..=dim.range.end));
                ranges.push((self.arrays.axis_name(dim.axis).into(), own.map_or(any, |own| own.dims[number].range)));
            }
        }
        Part { array: array.name.clone(), ranges }
    }
}

impl<'a> Maker<'a> {
    fn array(&mut self) -> &'a Field {
        let any = FieldId::new(self.rng.usize(..self.arrays.fields.len()));
        self.arrays.field(if self.rng.bool() { pick(&mut self.rng, self.outputs) } else { any })
    }

    /// Another array with the same layout, if there is one.
    fn alike(&mut self, array: &'a Field) -> &'a Field {
        let is_alike =
            |other: &&Field| other.name != array.name && Field { name: other.name.clone(), ..array.clone() } == **other;
        self.rng.choice(self.arrays.fields.iter().filter(is_alike).collect::<Vec<_>>()).unwrap_or(array)
    }
}
