//! Raises an element that threads share to a value, in the order of `Value::larger`.

use crate::signature::c_type;
use bise_ir::Ty;

/// `bise_raise_TYPE(&element, value)`. A float with its sign clear orders as a signed integer does, and one with its
/// sign set as an unsigned one does in reverse. A GPU needs no loop for that, and does not wait for the answer.
pub fn definition(ty: Ty) -> String {
    let (t, bits, top) = (c_type(ty), if ty == Ty::F64 { "long long" } else { "int" }, 8 * ty.bytes() - 1);
    format!(
        "BISE_HELPER void bise_raise_{ty}({t} *element, {t} value) {{
    union {{ {t} number; {bits} bits; }} own = {{value}};
    if (value != value) own.bits = (1ull << {top}) - 1;
#ifdef __CUDA_ARCH__
    if (own.bits >= 0) atomicMax(({bits} *)element, own.bits);
    else atomicMin((unsigned {bits} *)element, (unsigned {bits})own.bits);
#else
    {bits} old = __atomic_load_n(({bits} *)element, __ATOMIC_RELAXED);
    while ((own.bits >= 0 ? own.bits > old : (unsigned {bits})own.bits < (unsigned {bits})old)
           && !__atomic_compare_exchange_n(({bits} *)element, &old, own.bits, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {{}}
#endif
}}
"
    )
}
