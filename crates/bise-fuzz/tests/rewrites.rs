//! The optimiser's passes on random programs, with the interpreter alone.

use bise_fuzz::{Case, Size, generate, interpreted};
use bise_ir::{FieldId, demand};
use bise_opt::{Event, Prices, Sequence, Unit};
use bise_plan::{Machine, Schedule};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::Arc;

fn cases() -> impl Strategy<Value = Case> {
    any::<u32>().prop_map(|seed| generate(seed.into(), Size::Small))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_pass_but_the_first_changes_a_bit(case in cases()) {
        let mut stages = Vec::new();
        bise_opt::optimise_call(&mut case.program.clone(), &case.schedule, |pass, after| stages.push((pass, after.clone()))).unwrap();
        let rounded = Case { schedule: Schedule { cheap_powers: 0, ..case.schedule }, ..case.clone() };
        for (pass, program) in stages {
            prop_assert_eq!(interpreted(&case, &Case { program, ..rounded.clone() }).unwrap(), None, "{}", pass);
        }
    }

    #[test]
    fn a_sequence_of_one_call_gives_the_call(case in cases()) {
        let Case { program, schedule, .. } = case;
        let used = demand::used_fields(&program);
        let buffers = (0..program.fields.len()).map(|field| used.contains(&FieldId::new(field)).then_some(field)).collect();
        let scalars = (0..program.scalars.len()).collect();
        let overlaps = program.overlaps.iter().map(|(a, b)| (a.index(), b.index())).collect();
        let schedule = Schedule { recompute: schedule.recompute.min(1), drop_dead: 0, drop_repeats: 0, ..schedule };
        let call = Arc::new(Unit { program: Arc::new(program), schedule, buffers, scalars, ..Unit::default() });
        let sequence = Sequence { events: vec![Event::Call(call.clone())], overlaps, ..Sequence::default() };
        let planned = bise_plan::plan_sequence(&sequence, &Machine::X86, 0, &mut Prices::default()).unwrap();
        let mut units = planned.stages.iter().flat_map(|stage| &stage.units);
        prop_assert!(units.clone().count() <= 1 && units.all(|unit| Arc::ptr_eq(&unit.program, &call.program)));
    }
}
