//! Many more random programs than there is time to compile: they print, parse and plan, and they are varied.

use bise_fuzz::{Case, Outcome, Runner, Size, check, generate};
use bise_ir::{BinaryOp, Ty};
use bise_plan::Schedule;

fn cases() -> impl Iterator<Item = Case> {
    (0..1000).map(|seed| generate(seed, Size::Small))
}

#[test]
fn random_programs_survive_their_text_form() {
    for case in cases() {
        let text = case.to_string();
        assert_eq!(Case::parse(&text).unwrap().to_string(), text);
    }
}

#[test]
fn random_programs_are_planned_the_same_way_twice_and_seldom_refused() {
    let mut refused = 0;
    for case in cases() {
        match check(&case, &[Runner::Twice]) {
            Outcome::Agreed => {}
            Outcome::Refused => refused += 1,
            Outcome::Failed(fault) => panic!("seed {}: {fault}", case.data),
        }
    }
    assert!(refused <= 30, "{refused} were refused");
}

#[test]
fn random_programs_use_the_whole_language_and_every_option() {
    let all: String = cases().map(|case| case.to_string()).collect();
    let constructs = "= shift K,= shift I,= at K,= at Edge,= region,= select,= index,= scalar,= cast,= sqrt,= isnan,\
                      = state s1 2,forward,backward,\noverlap ,slots 3,[],*-,*0,K -,axis M,axis L";
    let operations = BinaryOp::ALL.iter().map(|op| format!("= {} ", op.name()));
    let options = Schedule::OPTIONS.iter().map(|(name, _)| format!("{name}="));
    let types = Ty::ALL.map(|ty| format!(" {ty} ["));
    for wanted in constructs.split(',').map(str::to_owned).chain(operations).chain(options).chain(types) {
        assert!(all.contains(&wanted), "no program has '{wanted}'");
    }
}
