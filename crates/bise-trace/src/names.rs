//! What the names of CUDA's calls, of kernels and of NVTX ranges say.

use crate::{Kind, Name};

/// The kind of a call of CUDA's runtime or driver, and its name without the version.
pub fn api(name: &str) -> (Kind, Name) {
    let name = name.split('_').next().filter(|stem| stem.starts_with("cu")).unwrap_or(name);
    let verb = name.strip_prefix("cuda").or(name.strip_prefix("cu")).unwrap_or(name);
    let starts = |starts: &[&str]| starts.iter().any(|start| verb.starts_with(start));
    let allocating = ["Malloc", "Free", "HostAlloc", "MemAlloc", "MemFree", "MemHostAlloc", "MemCreate", "MemRelease"];
    let kind = match verb {
        _ if starts(&["Launch", "GraphLaunch"]) => Kind::Launch,
        _ if starts(&["Memcpy", "Memset", "MemPrefetch"]) => Kind::CopyCall,
        _ if starts(&allocating) => Kind::Allocation,
        _ if verb.ends_with("Synchronize") => Kind::Synchronization,
        _ => Kind::Api,
    };
    (kind, name.into())
}

/// CUPTI and Nsight Systems number the directions alike. The last three are the latter's alone.
pub fn copy(direction: u64) -> &'static str {
    match direction {
        1 | 3 => "host to device",
        2 | 4 => "device to host",
        5..=8 => "device to device",
        9 => "host to host",
        10 => "peer to peer",
        11..=13 => "unified memory",
        _ => "copy",
    }
}

pub const FILL: &str = "fill";
pub const ALLOCATED: &str = "allocated";
pub const FREED: &str = "freed";

/// A C++ kernel's own name, without its namespaces and types, which run to kilobytes.
pub fn kernel(symbol: &str) -> Name {
    let Some(stem) = unmangled(symbol) else { return symbol.into() };
    // All of GTFN's kernels are instances of one template, for a function with a number.
    let function = ["_fun_", "_scan_"].into_iter().filter(|_| symbol.contains("gridtools")).find_map(|mark| {
        let number = symbol.split(mark).skip(1).map(digits).find(|number| !number.is_empty());
        number.map(|number| format!("{mark}{number}"))
    });
    function.map_or_else(|| stem.into(), |function| format!("{stem}<{function}>").into())
}

/// In the Itanium ABI, a qualified name is `_ZN` and then each part after its length.
fn unmangled(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let (mut rest, is_qualified) = rest.strip_prefix('N').map_or((rest, false), |rest| (rest, true));
    let mut last = None;
    loop {
        rest = rest.trim_start_matches('L');
        let length = digits(rest);
        let part = length.parse().ok().and_then(|count| rest[length.len()..].split_at_checked(count));
        let Some((part, after)) = part.filter(|_| is_qualified || last.is_none()) else { return last };
        (last, rest) = (Some(part), after);
    }
}

fn digits(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())]
}

/// GT4Py puts this before the name of a field operator that is called directly.
const OPERATOR: &str = "__field_operator_";

/// Bise names a kernel `bise_<program>_k<number>`, and then its region.
pub fn program_of_kernel(kernel: &str) -> Option<&str> {
    let rest = kernel.strip_prefix("bise_")?;
    let rest = rest.strip_prefix('x').and_then(|rest| rest.strip_prefix(OPERATOR)).unwrap_or(rest);
    let is_number = |after: &str| !digits(after).is_empty() && after.split('_').next() == Some(digits(after));
    rest.match_indices("_k").find(|(at, _)| is_number(&rest[at + 2..])).map(|(at, _)| &rest[..at])
}

/// A whole step names the work of several calls after the heaviest program, with this behind.
pub const FUSED: &str = "_fused";

/// The program and the variant in the text of a range. GT4Py writes `program<backend>#pool[variant]`, DaCe
/// `sdfg_program`, and Bise `program k<number> [region]` around a launch.
pub fn range(text: &str) -> (&str, Option<u32>) {
    let of_gt4py = || {
        let (program, rest) = text.split_once('<')?;
        let variant: i64 = rest.split_once(">#")?.1.split_once('[')?.1.strip_suffix(']')?.parse().ok()?;
        Some((program, Some(variant as u32)))
    };
    let of_launch = text
        .split_once(" k")
        .filter(|(_, rest)| !digits(rest).is_empty() && rest[digits(rest).len()..].starts_with(" ["));
    let program = of_launch.map_or(text, |(program, _)| program);
    of_gt4py().unwrap_or((program.trim_start_matches("sdfg_").trim_start_matches(OPERATOR), None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_sorted_by_what_they_do() {
        for (name, kind, short) in [
            ("cudaLaunchKernel_v7000", Kind::Launch, "cudaLaunchKernel"),
            ("cuGraphLaunch", Kind::Launch, "cuGraphLaunch"),
            ("cuMemcpyDtoHAsync_v2_ptsz", Kind::CopyCall, "cuMemcpyDtoHAsync"),
            ("cudaFreeAsync_v11020", Kind::Allocation, "cudaFreeAsync"),
            ("cuMemAlloc_v2", Kind::Allocation, "cuMemAlloc"),
            ("cuCtxSynchronize_v2", Kind::Synchronization, "cuCtxSynchronize"),
            ("cudaStreamWaitEvent_v3020", Kind::Api, "cudaStreamWaitEvent"),
        ] {
            assert_eq!(api(name), (kind, short.into()));
        }
    }

    #[test]
    fn kernels_lose_their_namespaces_and_types() {
        for (symbol, short) in [
            ("cupy_max", "cupy_max"),
            ("_Z5scale6Matrixi", "scale"),
            ("_ZL6hiddenPd", "hidden"),
            ("_ZN3cub18DeviceReduceKernelIPdEEvT_", "DeviceReduceKernel"),
            ("_ZN9gridtools2fn6kernelI13stencil_fun_fIN9generated12_GLOBAL__N_17_fun_12EEEv", "kernel<_fun_12>"),
            ("_Z99cut", "_Z99cut"),
            ("_Z1é", "_Z1é"),
        ] {
            assert_eq!(&*kernel(symbol), short);
        }
    }

    #[test]
    fn programs_are_found_in_kernels_and_ranges() {
        assert_eq!(program_of_kernel("bise_apply_kh_k2d_k10_Cell_0_9"), Some("apply_kh_k2d"));
        assert_eq!(program_of_kernel("bise_x__field_operator_scale_k0"), Some("scale"));
        assert_eq!(program_of_kernel("bise_apply"), None);
        assert_eq!(range("nabla<run_gtfn_gpu>#1[-1]"), ("nabla", Some(u32::MAX)));
        assert_eq!(range("nabla k12 [Cell 0..9, K 0..80]"), ("nabla", None));
        assert_eq!(range("read k levels"), ("read k levels", None));
        assert_eq!(range("sdfg_nabla"), ("nabla", None));
        assert_eq!(range("sum<double>"), ("sum<double>", None));
    }
}
