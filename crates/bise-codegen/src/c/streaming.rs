//! Outputs that go to memory without being read into the cache first.
//!
//! An ordinary store fetches its cache line. So a column's levels are gathered on the stack, and then written as whole
//! lines with streaming stores.

use crate::signature::stored_type;
use crate::writer::Writer;
use bise_plan::{MOST_STREAMED_LEVELS, Streamed};

/// Arm's cores notice whole lines by themselves.
pub const DEFINITIONS: &str = r#"#ifdef __AVX__
typedef long long bise_half_line __attribute__((vector_size(32), aligned(1)));
static void bise_stream(void *target, const void *source, unsigned long bytes)
{
    char *to = target, *const end = to + bytes;
    const char *from = source;
    const unsigned long head = BISE_MIN(-(unsigned long)to % 64, bytes);
    if (head) __builtin_memcpy(to, from, head);
    for (to += head, from += head; end - to >= 64; to += 64, from += 64)
        for (int half = 0; half < 2; ++half)
            __asm__("vmovntdq %1, %0" : "=m"(((bise_half_line *)to)[half]) : "x"(((const bise_half_line *)from)[half]));
    if (to < end) __builtin_memcpy(to, from, end - to);
}
#define BISE_FENCE() __asm__ volatile("sfence" ::: "memory")
#else
#define bise_stream __builtin_memcpy
#define BISE_FENCE()
#endif
"#;

/// Writes `column`, whose stores to these outputs go to the stack, and then copies those out.
pub fn around(w: &mut Writer, streamed: &[Streamed], column: impl FnOnce(&mut Writer)) {
    for (number, output) in streamed.iter().enumerate() {
        let ty = stored_type(w.plan.program.field(output.field).ty);
        // The odd length keeps equal levels of different outputs out of one cache set.
        w.line(format!("{ty} staged{number}[{}] __attribute__((aligned(64)));", MOST_STREAMED_LEVELS + 88));
        w.staged.push((output.field, output.slot));
    }
    column(w);
    w.staged.clear();
    for (number, output) in streamed.iter().enumerate() {
        let [start, end] = w.bounds("level", output.levels);
        w.block("", |w| {
            w.line(format!("const int {} = {start};", w.level()));
            let (to, from) = (w.own_element(output.field, output.slot), format!("staged{number}[{start} - base]"));
            w.line(format!("bise_stream(&{to}, &{from}, ({end} - {start}) * sizeof {from});"));
        });
    }
}
