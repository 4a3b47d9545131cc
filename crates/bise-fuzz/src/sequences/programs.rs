//! Makes a random script's arrays and programs. They are built as one program, which is then cut up.
//!
//! All of them write the same few arrays and prefer to read those, so that most values have a reader or are overwritten.

use super::script::Script;
use super::steps;
use crate::data::{chance, pick};
use crate::expressions::Builder;
use crate::generate::{self, LARGEST, Size};
use crate::{Case, layouts};
use bise_ir::{Domain, Field, FieldId, Node, Program, Range, Store, demand};
use bise_plan::Schedule;
use fastrand::Rng;

impl Script {
    pub fn generate(seed: u64, size: Size) -> Self {
        let mut rng = Rng::with_seed(seed).fork();
        let (mut all, mut counts, outputs) =
            std::iter::repeat_with(|| statements(&mut rng, size)).flatten().next().expect("it goes on");
        if chance(&mut rng, 30) {
            add_maximum(&mut rng, &mut all, &mut counts);
        }
        let (common, percent_sliced) = (schedule(&mut rng), pick(&mut rng, &[0, 0, 15, 50]));
        let (mut rest, mut programs) = (all.statements.iter().cloned(), Vec::new());
        for (number, count) in counts.into_iter().enumerate() {
            let mut own = Program { name: format!("p{number}"), overlaps: Vec::new(), ..all.clone() };
            own.statements = rest.by_ref().take(count).collect();
            cut_slices(&mut rng, &mut own, percent_sliced);
            let schedule = if chance(&mut rng, 10) { schedule(&mut rng) } else { common };
            programs.push(Case { program: renumbered(&mut rng, &own), schedule, data: 0 });
        }
        let arrays = Program { name: "arrays".into(), statements: Vec::new(), scalars: Vec::new(), ..all };
        let steps = steps::generate(&mut rng, &arrays, &outputs, &programs);
        Self { arrays: Case { program: arrays, schedule: Schedule::default(), data: seed }, programs, steps }
    }
}

fn schedule(rng: &mut Rng) -> Schedule {
    let schedule = if rng.bool() { generate::schedule(rng) } else { Schedule::default() };
    let eager =
        pick(rng, &["", "", "fuse_calls=2", "recompute=2", "fuse_calls=2,recompute=2", "fuse_calls=0,recompute=2"]);
    let batch_calls = if rng.bool() { 2 } else { schedule.batch_calls };
    let head_start = if rng.bool() { 0 } else { schedule.head_start };
    // A fused program takes its first call's schedule, so all must round alike.
    Schedule { head_start, batch_calls, cheap_powers: 1, ..schedule.changed(eager).expect("these are options") }
}

/// One program with all statements, how many of them each program gets, and the fields that may be written.
fn statements(rng: &mut Rng, size: Size) -> Option<(Program, Vec<usize>, Vec<FieldId>)> {
    let (mut builder, outputs) = generate::begin(rng, size, &[2, 3, 3, 4, 5, 6]);
    builder.uses_library = outputs.iter().any(|&id| builder.program.field(id).ty.is_float()) && rng.bool();
    let counts: Vec<_> = (0..rng.usize(2..=7)).map(|_| pick(rng, &[1, 1, 1, 1, 2, 3])).collect();
    let (largest, mut recent) = (pick(rng, &[1, 2, 4, 4, 8, 12]), Vec::new());
    for &count in &counts {
        builder.made.retain(|_| chance(rng, 20));
        for _ in 0..count {
            builder.favourites =
                if chance(rng, 70) { recent.iter().rev().take(3).copied().collect() } else { outputs.clone() };
            let stores: Vec<_> = (0..pick(rng, &[1, 1, 1, 2, 3]))
                .flat_map(|_| stores(&mut builder, pick(rng, &outputs), rng.u32(0..=largest)))
                .collect();
            recent.extend(stores.iter().map(|store| store.field));
            builder.program.statements.push(stores);
        }
    }
    if generate::inlined_size(&builder.program) > LARGEST / 4 {
        return None;
    }
    let mut program = generate::finish(rng, builder)?;
    // Arrays of one layout can swap places.
    let mut rest: Vec<_> = (0..program.fields.len()).map(FieldId::new).filter(|_| chance(rng, 70)).collect();
    while let Some(&first) = rest.first() {
        let kind = |id: &FieldId| (program.field(*id).ty, program.field(*id).axes(), program.field(*id).slots.count);
        let alike: Vec<_> = rest.extract_if(.., |id| kind(id) == kind(&first)).collect();
        if alike.len() > 1 {
            layouts::share(rng, &mut program, &alike);
        }
    }
    Some((program, counts, outputs))
}

/// Follows one program with another that reduces an output of it along some axes, into a new array.
fn add_maximum(rng: &mut Rng, all: &mut Program, counts: &mut Vec<usize>) {
    let number = rng.usize(..counts.len());
    let position = counts[..=number].iter().sum::<usize>();
    let floats = all.statements[position - 1].iter().filter(|store| all.field(store.field).ty.is_float());
    let Some(source) = rng.choice(floats.cloned().collect::<Vec<_>>()) else { return };
    let mut target = Field { name: "most".into(), ..all.field(source.field).clone() };
    target.dims.iter_mut().filter(|_| chance(rng, 60)).for_each(|dim| dim.stride = 0);
    // With the same layout it could take the source's place.
    if target.dims != all.field(source.field).dims {
        let (field, value) = (FieldId::new(all.fields.len()), all.load(source.field, source.slot));
        all.fields.push(target);
        all.statements.insert(position, vec![Store { field, value, is_maximum: true, ..source }]);
        counts.insert(number + 1, 1);
    }
}

/// Usually one store. Some are of a constant or a scalar, and some fill each slot of a sparse field.
fn stores(builder: &mut Builder, field: FieldId, budget: u32) -> Vec<Store> {
    let (mut store, declared) = (generate::store(builder, field, budget), builder.program.field(field).clone());
    if chance(&mut builder.rng, if builder.uses_library { 20 } else { 5 }) {
        store.value = builder.uniform(declared.ty);
    }
    if builder.rng.bool() {
        return vec![store];
    }
    let mut value =
        |slot| if slot == store.slot { store.value } else { builder.value(declared.ty, declared.axes(), 1) };
    (0..declared.slots.count).map(|slot| Store { slot, value: value(slot), ..store.clone() }).collect()
}

/// Gives some stores a field of their own, as `out=a[domain]` does, and cuts some fields down towards what is used.
fn cut_slices(rng: &mut Rng, program: &mut Program, percent: u32) {
    for store in program.statements.iter_mut().flatten().filter(|_| chance(rng, percent / 2)) {
        let whole = program.fields[store.field.index()].clone();
        store.field = FieldId::new(program.fields.len());
        program.fields.push(Field { name: format!("{}_{}", whole.name, store.field.0), ..whole });
    }
    let mut used: Vec<(FieldId, Domain)> = demand::checked_reads(program);
    used.extend(program.stores().map(|store| (store.field, store.domain.clone())));
    for (number, field) in program.fields.iter_mut().enumerate() {
        if !chance(rng, if field.name.contains('_') { 80 } else { percent }) {
            continue;
        }
        for dim in &mut field.dims {
            let own = used.iter().filter(|(id, _)| id.index() == number).map(|(_, domain)| domain.range(dim.axis));
            let needed = own.filter(|range| range.is_bounded()).fold(Range::EMPTY, Range::hull);
            let needed = if needed.is_empty() { Range::point(rng.i64(dim.range.start..dim.range.end)) } else { needed };
            let some = Range::new(rng.i64(dim.range.start..=needed.start), rng.i64(needed.end..=dim.range.end));
            dim.range = pick(rng, &[needed, needed, some, dim.range]);
        }
    }
}

/// The program without most of the fields and scalars that it does not mention, and with its declarations in any order.
fn renumbered(rng: &mut Rng, program: &Program) -> Program {
    let mut names: Vec<_> = program.stores().map(|store| &program.field(store.field).name).collect();
    for id in program.graph.reachable(program.stores().map(|store| store.value)) {
        match program.graph[id] {
            Node::Load { field, .. } => names.push(&program.field(field).name),
            Node::Scalar(scalar, _) => names.push(&program.scalars[scalar.index()].name),
            _ => {}
        }
    }
    let text = program.to_string();
    let is_kept = |line: &&str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["field" | "scalar", name, ..] => names.iter().any(|known| *known == name) || chance(rng, 5),
        _ => true,
    };
    let mut lines: Vec<_> = text.lines().filter(is_kept).collect();
    for kind in lines.chunk_by_mut(|a, b| a.split(' ').next() == b.split(' ').next()) {
        if ["axis", "field", "scalar"].iter().any(|word| kind[0].starts_with(word)) && rng.bool() {
            rng.shuffle(kind);
        }
    }
    bise_ir::parse(&lines.join("\n")).expect("a program's text parses")
}
