//! The cheap forms of powers against values computed with 192 bits.

use astro_float::{BigFloat, Consts, RoundingMode::ToEven};
use bise_ir::{Program, Ty, Value, interpret};
use bise_opt::Schedule;
use proptest::prelude::*;
use std::cell::RefCell;

const BITS: usize = 192;
const MOST_ULPS: f64 = 4.0;
/// Those with a form of their own, the limits of the general one, and some that it leaves to the library.
const EXPONENTS: [f64; 17] =
    [-8.0, -7.0, -3.0, -2.0, -1.0, -0.5, -1.0 / 6.0, 0.0, 1e-30, 1.0 / 3.0, 0.5, 1.5, 5.0, 6.0, 7.999, 8.5, -301.0];

struct Memory([Value; 3]);

impl interpret::Memory for Memory {
    fn read(&self, field: bise_ir::FieldId, _: i64) -> Value {
        self.0[field.index()]
    }

    fn write(&mut self, field: bise_ir::FieldId, _: i64, value: Value) {
        self.0[field.index()] = value;
    }
}

/// Which operand the compiler knows.
#[derive(Clone, Copy, Debug)]
enum Known {
    Base,
    Exponent,
    Neither,
}

fn rewritten(ty: Ty, x: f64, y: f64, known: Known) -> Program {
    let base = if matches!(known, Known::Base) { format!("const {ty} {x:?}") } else { "load x".into() };
    let exponent = if matches!(known, Known::Exponent) { format!("const {ty} {y:?}") } else { "load y".into() };
    let fields = ["x", "y", "z"].map(|name| format!("field {name} {ty} [I 0..1]\n")).concat();
    let text = format!(
        "program p\naxis I\n{fields}%x = {base}\n%y = {exponent}\n%z = power %x, %y\nstatement\nstore z [I 0..1] %z\n"
    );
    bise_opt::as_rounded(bise_ir::parse(&text).unwrap(), &Schedule::default())
}

/// How far a power is from its exact value, in units of its last place. Anything but a number must be the library's.
fn ulps(ty: Ty, x: f64, y: f64, known: Known) -> f64 {
    thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().unwrap()));
    let mut memory = Memory([x, y, 0.0].map(|value| Value::from_float(ty, value)));
    let [x, y, _] = memory.0.map(Value::float);
    interpret::run(&rewritten(ty, x, y, known), &[], &mut memory);
    let (found, library) = (memory.0[2], Value::from_float(ty, x.powf(y)));
    if library.float().is_nan() || !x.is_finite() || !y.is_finite() || x == 0.0 || library.float().is_infinite() {
        let is_same = found == library || (found.float().is_nan() && library.float().is_nan());
        return if is_same { 0.0 } else { f64::INFINITY };
    }
    if found.float().is_sign_negative() != library.float().is_sign_negative() || !found.float().is_finite() {
        return f64::INFINITY;
    }
    let size = Value::from_float(ty, library.float().abs());
    let unit = Value::from_bits(ty, size.bits() + 1).float() - size.float();
    // Scaled, so that no subnormal number has to be converted.
    let big = |value: f64| {
        let scale = if value < 1.0 { 2f64.powi(200) } else { 1.0 };
        BigFloat::from_f64(value * scale, BITS).div(&BigFloat::from_f64(scale, BITS), BITS, ToEven)
    };
    let exact = CONSTANTS.with_borrow_mut(|constants| {
        big(x.abs())
            .ln(BITS, ToEven, constants)
            .mul(&BigFloat::from_f64(y, BITS), BITS, ToEven)
            .exp(BITS, ToEven, constants)
    });
    let error = exact.sub(&big(found.float().abs()), BITS, ToEven).div(&big(unit), BITS, ToEven);
    if error.is_zero() { 0.0 } else { error.to_string().parse::<f64>().unwrap().abs() }
}

fn bases() -> impl Strategy<Value = f64> {
    let spread = (1.0..2.0f64, -130..130).prop_map(|(fraction, binade)| fraction * 2f64.powi(binade));
    // The ends of the table's steps have the longest series.
    let edges = (128..256, -1e-9..1e-9f64).prop_map(|(step, off)| (f64::from(step) + 0.5 + off) / 128.0);
    prop_oneof![4 => spread, 2 => edges, 1 => 0.99..1.01, 1 => -30.0..30.0, 1 => any::<u64>().prop_map(f64::from_bits)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_power_is_within_four_ulps(
        cases in prop::collection::vec((bases(), prop_oneof![-9.0..9.0, 7.0..8.0, prop::sample::select(&EXPONENTS[..])]), 12),
        ty in prop_oneof![4 => Just(Ty::F64), 1 => Just(Ty::F32)],
        known in prop_oneof![Just(Known::Base), Just(Known::Exponent), Just(Known::Neither)],
    ) {
        for (x, y) in cases {
            let error = ulps(ty, x, y, known);
            prop_assert!(error <= MOST_ULPS, "{x:e} ** {y:e} is off by {error} ulps");
        }
    }
}

#[test]
fn zeros_infinities_nans_and_the_ends_of_the_range_are_the_librarys() {
    let sizes = [
        0.0,
        5e-324,
        1e-310,
        1e-160,
        2f64.powi(-126),
        0.3,
        1.0,
        2f64.powi(126),
        1e155,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    for x in sizes.into_iter().flat_map(|size| [size, -size]) {
        for y in EXPONENTS.into_iter().chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]) {
            for known in [Known::Base, Known::Exponent, Known::Neither] {
                for ty in [Ty::F32, Ty::F64] {
                    let error = ulps(ty, x, y, known);
                    assert!(error <= MOST_ULPS, "{ty} {x:e} ** {y:e} with {known:?} is off by {error} ulps");
                }
            }
        }
    }
}

#[test]
fn the_reference_tells_a_cheap_power_from_the_exact_value() {
    let errors = (1..200).map(|step| ulps(Ty::F64, 1.0 + f64::from(step) / 201.0, 7.3, Known::Exponent));
    assert!(errors.fold(0.0, f64::max) > 0.6, "a correctly rounded power has at most half an ulp");
}
