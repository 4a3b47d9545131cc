//! The operations of [`bise_ir::power`] as C functions that give the same bits.

use crate::literal::constant;
use bise_ir::power::{EXP2_SERIES, LARGEST_BINADE, LOG2_SERIES, ROUNDER, STEP_BITS, TABLE};
use bise_ir::{Ty, Value};
use std::sync::LazyLock;

fn number(value: f64) -> String {
    constant(Value::from_float(Ty::F64, value))
}

/// On a GPU one load fetches a row, the terms stay in registers that a warp shares, and a number is two halves.
const MACROS: &str = "#ifdef __CUDA_ARCH__
#define BISE_TABLE static __device__ __align__(16) const
#define BISE_TERMS __constant__
#define BISE_INDEX unsigned
#define BISE_HEAD(x) (unsigned)__double2hiint(x)
#define BISE_TAIL(x) (unsigned)__double2loint(x)
#define BISE_JOIN(head, tail) __hiloint2double(head, tail)
#define BISE_ROW(a, b, table, row) const double2 pair = __ldg((const double2 *)table + (row)); const double a = pair.x, b = pair.y
#else
#define BISE_TABLE static const
#define BISE_TERMS static const
#define BISE_INDEX unsigned long long
#define BISE_HEAD(x) (bise_bits(x) >> 32)
#define BISE_TAIL(x) (bise_bits(x) & 0xffffffff)
#define BISE_JOIN(head, tail) bise_double((unsigned long long)(head) << 32 | (tail))
#define BISE_ROW(a, b, table, row) const double a = table[2 * (row)], b = table[2 * (row) + 1]
#endif
";

/// The series in `r`, whose square is `square`, with `count` coefficients in the array `name`.
fn series(name: &str, count: usize) -> String {
    let chain = |first: usize| {
        let terms = (first..count).step_by(2).rev().map(|term| format!("{name}[{term}]"));
        terms.reduce(|sum, term| format!("fma({sum}, square, {term})")).unwrap_or_default()
    };
    format!("fma({}, r, {})", chain(1), chain(0))
}

pub static DEFINITIONS: LazyLock<String> = LazyLock::new(|| {
    let list = |values: &[f64]| values.iter().map(|&value| number(value)).collect::<Vec<_>>().join(", ");
    let rows: String = TABLE.chunks(2).map(|rows| format!("    {},\n", list(rows.as_flattened()))).collect();
    let (log2_terms, exp2_terms) = (list(&LOG2_SERIES), list(&EXP2_SERIES));
    let (log2, exp2) = (series("bise_log2_terms", LOG2_SERIES.len()), series("bise_exp2_terms", EXP2_SERIES.len()));
    let (half_step, below_step, last_row) = (19 - STEP_BITS, 20 - STEP_BITS, TABLE.len() - 1);
    let (lowest, count) = ((1023 - LARGEST_BINADE) << STEP_BITS, (2 * LARGEST_BINADE) << STEP_BITS);
    // A number whose last bit is one step.
    let base = (1u64 << (52 - STEP_BITS)) as f64;
    let (base_bits, offset, rounder) = (base.to_bits() >> 32, number(base + 1023.0), number(ROUNDER));
    format!(
        "{MACROS}BISE_TABLE double bise_log2_table[] = {{
{rows}}};
BISE_TERMS double bise_log2_terms[] = {{{log2_terms}}};
BISE_TERMS double bise_exp2_terms[] = {{{exp2_terms}}};
typedef union {{ double value; unsigned long long bits; }} bise_word;
BISE_HELPER unsigned long long bise_bits(double value) {{ bise_word word; word.value = value; return word.bits; }}
BISE_HELPER double bise_double(unsigned long long bits) {{ bise_word word; word.bits = bits; return word.value; }}
BISE_HELPER BISE_INDEX bise_steps(double x) {{ return (BISE_HEAD(x) + (1 << {half_step})) >> {below_step} & 0x7ffff; }}
BISE_HELPER double bise_log2_high(double x) {{
    const BISE_INDEX steps = bise_steps(x);
    return BISE_JOIN(steps - {lowest} < {count} ? {base_bits:#x} : 0x7ff80000, steps) - {offset};
}}
BISE_HELPER double bise_log2_low(double x) {{
    const BISE_INDEX steps = bise_steps(x);
    const double fraction = BISE_JOIN(BISE_HEAD(x) - ((steps >> {STEP_BITS}) - 1023 << 20), BISE_TAIL(x));
    BISE_ROW(inverse, rest, bise_log2_table, steps & {last_row});
    const double r = fma(fraction, inverse, -1.0), square = r * r;
    return fma({log2}, r, rest);
}}
BISE_HELPER double bise_exp2_sum(double a, double b) {{
    const double rounded = a + b + {rounder}, r = a - (rounded - {rounder}) + b, square = r * r;
    return fma({exp2}, r, 1.0) * BISE_JOIN(BISE_TAIL(rounded) + 1023 << 20, 0);
}}
"
    )
});
