//! Small sequences over a few large fields, and their plans in a form that a test can write out.

#![allow(dead_code, reason = "each test file uses a part")]

use bise_ir::{FieldId, demand};
use bise_opt::{Decision, Event, Planned, Prices, Sequence, Unit};
use bise_plan::{Machine, Schedule};
use std::sync::Arc;

/// Their positions are their buffers. `low` has the first 10 levels, and `near` is a neighbour table.
const FIELDS: [&str; 7] = ["a", "b", "c", "d", "e", "low", "near"];
pub const LEVEL_BYTES: u64 = 100_000 * 8;
pub const FIELD_BYTES: u64 = 40 * LEVEL_BYTES;

pub fn buffer(name: &str) -> usize {
    FIELDS.iter().position(|field| *field == name).unwrap()
}

/// Stores `%out` in some levels of `output`. The lines of `values` end with `;`, and `%a` is a load of `a`.
pub fn store(output: &str, levels: &str, values: &str) -> Event {
    let mut text = format!("program write_{output}\naxis Cell\naxis K vertical\n");
    for name in FIELDS {
        text += &match name {
            "near" => "field near int32 [Cell 0..100000]\n".into(),
            _ => format!("field {name} float64 [Cell 0..100000, K 0..{}]\n", if name == "low" { 10 } else { 40 }),
        };
        text += &format!("%{name} = load {name}\n");
    }
    text += &format!("{}\nstatement\nstore {output} [Cell 0..100000, K {levels}] %out", values.replace(';', "\n"));
    let program = bise_ir::parse(&text).unwrap();
    demand::check_ranges(&program).unwrap();
    let used = demand::used_fields(&program);
    let buffers = (0..FIELDS.len()).map(|number| used.contains(&FieldId::new(number)).then_some(number)).collect();
    let (program, schedule) = (Arc::new(program), Schedule::default());
    Event::Call(Arc::new(Unit { program, schedule, buffers, ..Unit::default() }))
}

pub fn negate(input: &str, output: &str) -> Event {
    store(output, "0..40", &format!("%out = neg %{input}"))
}

pub fn gather(input: &str, output: &str) -> Event {
    store(output, "0..40", &format!("%out = at Cell %near, %{input}"))
}

pub fn look(name: &str) -> Event {
    Event::Look(vec![buffer(name)])
}

pub fn sequence(events: &[Event], scratch: &[&str]) -> Sequence {
    let deaths = vec![(events.len(), scratch.iter().copied().map(buffer).collect())];
    Sequence { events: events.to_vec(), deaths, ..Sequence::default() }
}

pub fn planned_for(machine: &Machine, mut sequence: Sequence, settings: &str, earliest: usize) -> Planned {
    for event in &mut sequence.events {
        if let Event::Call(unit) = event {
            Arc::make_mut(unit).schedule = Schedule::default().changed(settings).unwrap();
        }
    }
    bise_plan::plan_sequence(&sequence, machine, earliest, &mut Prices::default()).unwrap()
}

/// For a GPU.
pub fn planned(events: &[Event], scratch: &[&str], settings: &str) -> Planned {
    planned_for(&Machine::H100, sequence(events, scratch), settings, 0)
}

/// Each unit as the fields that it writes, then those that it only reads: `b c < a`.
pub fn outline(units: &[Unit]) -> Vec<String> {
    let one = |unit: &Unit| {
        let written: Vec<_> = unit.program.stores().filter_map(|store| unit.buffers[store.field.index()]).collect();
        let names = |is_written: bool| {
            let has = |number: &usize| unit.buffers.contains(&Some(*number)) && written.contains(number) == is_written;
            (0..FIELDS.len()).filter(has).map(|number| FIELDS[number]).collect::<Vec<_>>().join(" ")
        };
        format!("{} < {}", names(true), names(false)).trim_end().to_owned()
    };
    units.iter().map(one).collect()
}

/// The units of all stages.
pub fn launched(planned: &Planned) -> Vec<String> {
    planned.stages.iter().flat_map(|stage| outline(&stage.units)).collect()
}

pub fn dropped(call: usize, field: &str, bytes: u64, is_scratch: bool) -> Decision {
    Decision::Dropped { call, field: field.into(), bytes, is_scratch }
}
