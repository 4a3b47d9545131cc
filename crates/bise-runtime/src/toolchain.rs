//! From a kernel's source to its machine code, through the cache.

use crate::Cancel;
use crate::background::side_by_side;
use crate::cache::{self, Cache};
use crate::cc::Cc;
use crate::nvrtc::{self, Nvrtc};
use crate::statistics::{KERNELS_COMPILED, KERNELS_FROM_CACHE};
use bise_codegen::Code;
use bise_ir::Result;
use bise_plan::{Machine, Plan, Usage};
use std::sync::Arc;

#[derive(Clone)]
pub enum Toolchain {
    C(Arc<Cc>),
    Cuda(Arc<Nvrtc>, Machine),
}

pub struct Binary {
    pub key: cache::Key,
    pub image: Vec<u8>,
    /// What the assembler says of a CUDA kernel.
    pub report: String,
}

type Built = (Code, Binary);

/// A kernel's lines, for a hash. The comments have the user's line numbers, which an edit to another operator moves.
pub fn without_comments(code: &Code) -> impl Iterator<Item = &[u8]> {
    code.source.lines().map(|line| match line.split_once("  // ") {
        Some((statement, _)) if !statement.contains('"') => statement.as_bytes(),
        _ => line.as_bytes(),
    })
}

impl Binary {
    /// An entry is the report, a zero byte, and the image.
    pub(crate) fn cached(key: cache::Key) -> Option<Self> {
        let entry = Cache::Kernels.get(&key)?;
        let (report, image) = entry.split_at(entry.iter().position(|&byte| byte == 0)?);
        KERNELS_FROM_CACHE.add(1);
        Some(Self { key, image: image[1..].to_vec(), report: String::from_utf8_lossy(report).into_owned() })
    }

    /// The number before `words` in the report.
    fn reported(&self, words: &str) -> Option<u32> {
        self.report[..self.report.find(words)?].split_whitespace().next_back()?.parse().ok()
    }

    fn usage(&self) -> Option<Usage> {
        Some(Usage { registers: self.reported(" registers")?, spilled_bytes: self.reported(" bytes spill stores")? })
    }
}

impl Toolchain {
    /// What every C compiler is given, whatever the processor.
    pub const C_FLAGS: &str = crate::cc::FLAGS;

    pub fn c() -> Result<Self> {
        Cc::find().map(Self::C)
    }

    pub fn describe(&self) -> String {
        match self {
            Self::C(cc) => cc.describe(),
            Self::Cuda(nvrtc, _) => format!("NVRTC {}.{}", nvrtc.version.0, nvrtc.version.1),
        }
    }

    pub fn machine(&self) -> Machine {
        if let Self::Cuda(_, machine) = self { *machine } else { Machine::HOST }
    }

    /// Everything besides the source that decides the machine code. The rest of the machine shows in the source.
    pub fn identity(&self) -> String {
        match self {
            Self::C(cc) => cc.identity.clone(),
            Self::Cuda(nvrtc, machine) => {
                let capability = machine.capability.unwrap_or_default();
                format!("{} {} sm_{capability} {}", self.describe(), nvrtc.file_size, nvrtc::FLAGS.join(" "))
            }
        }
    }

    fn key(&self, code: &Code) -> cache::Key {
        cache::key([self.identity().as_bytes()].into_iter().chain(without_comments(code)))
    }

    fn compile(&self, code: &Code, cancel: &Cancel) -> Result<Binary> {
        let key = self.key(code);
        let _claim = Cache::Kernels.claim(&key, &format!("compiling the kernel {}", code.name), cancel)?;
        if let Some(binary) = Binary::cached(key) {
            return Ok(binary);
        }
        let (image, report) = match self {
            Self::C(cc) => (cc.compile(&code.name, &code.source)?, String::new()),
            Self::Cuda(nvrtc, machine) => {
                nvrtc.compile(&code.name, &code.source, machine.capability.unwrap_or_default())?
            }
        };
        Cache::Kernels.put(&key, &[report.replace('\0', "").as_bytes(), &[0], &image].concat())?;
        KERNELS_COMPILED.add(1);
        Ok(Binary { key, image, report })
    }

    /// Writes and compiles a plan's kernels, as often as the planner asks in settling their register limits.
    pub fn build_plan(&self, plan: &mut Plan, cancel: &Cancel) -> Result<Vec<(Built, Option<Usage>)>> {
        let is_emulated = matches!(self, Self::C(_)) && plan.machine.is_gpu();
        let write = if is_emulated { bise_codegen::emulated_cuda } else { bise_codegen::code };
        bise_plan::settle(plan, |plan, numbers| {
            let codes: Vec<_> = numbers.iter().map(|&number| write(plan, number)).collect();
            let binaries = self.build(&codes, cancel)?;
            let usages: Vec<_> = binaries.iter().map(Binary::usage).collect();
            Ok(codes.into_iter().zip(binaries).zip(usages).collect())
        })
    }

    /// Compiles those that the cache lacks, side by side.
    fn build(&self, codes: &[Code], cancel: &Cancel) -> Result<Vec<Binary>> {
        let mut binaries: Vec<_> = codes.iter().map(|code| Binary::cached(self.key(code))).collect();
        let missing: Vec<_> = (0..codes.len()).filter(|&number| binaries[number].is_none()).collect();
        if !missing.is_empty() {
            let compile =
                |&number: &usize| cancel.check().and_then(|()| Ok((number, self.compile(&codes[number], cancel)?)));
            side_by_side(&missing, compile)?.into_iter().for_each(|(number, binary)| binaries[number] = Some(binary));
        }
        Ok(binaries.into_iter().flatten().collect())
    }
}
