//! `exp`, `log` and `pow` on the CPU.
//!
//! On x86-64 they come from glibc's vector library. A single value takes a whole vector too, so that no result depends
//! on which loop computes it.

use crate::signature::c_type;
use bise_ir::Ty;
use bise_plan::{Body, Inst, ValueId};

const VECTORS: &str = r#"#if defined __x86_64__ && defined __GNUC__ && defined __GLIBC__ && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 22)
#if defined __AVX512F__
#define BISE_VECTOR_BYTES 64
#define BISE_FOR_double "_ZGVeN8"
#define BISE_FOR_float "_ZGVeN16"
#elif defined __AVX2__
#define BISE_VECTOR_BYTES 32
#define BISE_FOR_double "_ZGVdN4"
#define BISE_FOR_float "_ZGVdN8"
#else
#define BISE_VECTOR_BYTES 16
#define BISE_FOR_double "_ZGVbN2"
#define BISE_FOR_float "_ZGVbN4"
#endif
#endif
"#;

/// The function that computes a value, if it is one of the three.
pub fn function(body: &Body, id: ValueId) -> Option<String> {
    let name = if let Inst::Unary(op, _) = body[id] { op.name() } else { "pow" };
    body.is_vector_call(id).then(|| format!("{name}{}", if body.ty(id) == Ty::F32 { "f" } else { "" }))
}

/// `bise_NAME(x...)` for one value, and `bise_NAME_lanes(count, out, x...)` for an array.
pub fn definitions(name: &str, ty: Ty, arity: usize) -> String {
    let (t, names) = (c_type(ty), &["x", "y"][..arity]);
    let each =
        |form: &dyn Fn(&str) -> String, between: &str| names.iter().map(|x| form(x)).collect::<Vec<_>>().join(between);
    let (kinds, vectors) = ("v".repeat(arity), each(&|_| format!("bise_{name}_vector"), ", "));
    let filled = each(&|x| format!("{x}s = (bise_{name}_vector){{0}} + 1"), ", ");
    let copied = each(&|x| format!("__builtin_memcpy(&{x}s, {x} + at, bytes);"), " ");
    let [whole, single, arrays, values, addresses] = [
        each(&|x| format!("{x}s"), ", "),
        each(&|x| format!("{x}[at]"), ", "),
        each(&|x| format!("const {t} *{x}"), ", "),
        each(&|x| format!("{t} {x}"), ", "),
        each(&|x| format!("&{x}"), ", "),
    ];
    format!(
        r#"{VECTORS}#ifdef BISE_VECTOR_BYTES
typedef {t} bise_{name}_vector __attribute__((vector_size(BISE_VECTOR_BYTES)));
bise_{name}_vector bise_{name}_of({vectors}) __asm__(BISE_FOR_{t} "{kinds}_{name}") __attribute__((const));
BISE_HELPER void bise_{name}_lanes(int count, {t} *out, {arrays}) {{
    for (int at = 0; at < count; at += BISE_VECTOR_BYTES / sizeof *out) {{
        const int bytes = BISE_MIN((count - at) * sizeof *out, BISE_VECTOR_BYTES);
        bise_{name}_vector {filled};
        {copied}
        const bise_{name}_vector found = bise_{name}_of({whole});
        __builtin_memcpy(out + at, &found, bytes);
    }}
}}
#else
BISE_HELPER void bise_{name}_lanes(int count, {t} *out, {arrays}) {{
    for (int at = 0; at < count; ++at) out[at] = {name}({single});
}}
#endif
BISE_HELPER {t} bise_{name}({values}) {{ {t} out; bise_{name}_lanes(1, &out, {addresses}); return out; }}
"#
    )
}
