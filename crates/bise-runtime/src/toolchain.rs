//! From a kernel's source to its machine code, through the cache.

use crate::background::side_by_side;
use crate::cc::Cc;
use crate::nvrtc::{self, Nvrtc};
use crate::statistics::{KERNELS_COMPILED, KERNELS_FROM_CACHE};
use crate::{Cancel, cache};
use bise_codegen::Code;
use bise_ir::Result;
use bise_plan::{Kernel, Plan, Target};
use std::sync::Arc;

#[derive(Clone)]
pub enum Toolchain {
    C(Arc<Cc>),
    /// With a compute capability such as 90.
    Cuda(Arc<Nvrtc>, u32),
}

pub struct Binary {
    pub key: cache::Key,
    pub image: Vec<u8>,
    /// What the assembler says of a CUDA kernel.
    pub report: String,
}

impl Binary {
    /// The number before `words` in the report.
    fn reported(&self, words: &str) -> Option<u32> {
        self.report[..self.report.find(words)?].split_whitespace().next_back()?.parse().ok()
    }

    pub fn registers(&self) -> Option<u32> {
        self.reported(" registers")
    }

    pub fn spilled_bytes(&self) -> Option<u32> {
        self.reported(" bytes spill stores")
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

    /// Everything besides the source that decides the machine code.
    pub fn identity(&self) -> String {
        match self {
            Self::C(cc) => cc.identity.clone(),
            Self::Cuda(nvrtc, capability) => {
                format!("{} {} sm_{capability} {}", self.describe(), nvrtc.file_size, nvrtc::FLAGS.join(" "))
            }
        }
    }

    fn key(&self, code: &Code) -> cache::Key {
        cache::key([self.identity().as_bytes(), code.source.as_bytes()])
    }

    /// An entry is the report, a zero byte, and the image.
    fn cached(&self, code: &Code) -> Option<Binary> {
        let key = self.key(code);
        let entry = cache::get(&key)?;
        let (report, image) = entry.split_at(entry.iter().position(|&byte| byte == 0)?);
        KERNELS_FROM_CACHE.add(1);
        Some(Binary { key, image: image[1..].to_vec(), report: String::from_utf8_lossy(report).into_owned() })
    }

    fn compile(&self, code: &Code) -> Result<Binary> {
        let (image, report) = match self {
            Self::C(cc) => (cc.compile(&code.name, &code.source)?, String::new()),
            Self::Cuda(nvrtc, capability) => nvrtc.compile(&code.name, &code.source, *capability)?,
        };
        let key = self.key(code);
        cache::put(&key, &[report.replace('\0', "").as_bytes(), &[0], &image].concat());
        KERNELS_COMPILED.add(1);
        Ok(Binary { key, image, report })
    }

    /// Writes and compiles a plan's kernels, and settles their register limits.
    pub fn build_plan(&self, plan: &mut Plan, cancel: &Cancel) -> Result<Vec<(Code, Binary)>> {
        let write = match (self, plan.target) {
            (Self::Cuda(..), _) => bise_codegen::cuda,
            (Self::C(_), Target::Gpu) => bise_codegen::emulated_cuda,
            (Self::C(_), Target::Cpu) => bise_codegen::c,
        };
        let codes: Vec<_> = (0..plan.kernels.len()).map(|number| write(plan, number)).collect();
        let binaries = self.build(&codes, cancel)?;
        let mut built: Vec<_> = codes.into_iter().zip(binaries).collect();

        // An A100's or an H100's. A wrong guess costs one more compilation at the first call.
        let multiprocessors = plan.multiprocessors.unwrap_or(if matches!(self, Self::Cuda(_, 80)) { 108 } else { 132 });
        let (mut retried, mut codes) = (Vec::new(), Vec::new());
        for (number, (_, binary)) in built.iter().enumerate() {
            let kernel = &mut plan.kernels[number];
            let tighter = |registers| kernel.tighter(registers, &plan.schedule, multiprocessors);
            if let Some(shape) = binary.registers().and_then(tighter) {
                retried.push((number, std::mem::replace(&mut kernel.shape, shape)));
                codes.push(write(plan, number));
            }
        }
        for ((number, before), (binary, code)) in
            retried.into_iter().zip(self.build(&codes, cancel)?.into_iter().zip(codes))
        {
            match binary.spilled_bytes().is_some_and(Kernel::tolerates) {
                true => built[number] = (code, binary),
                false => plan.kernels[number].shape = before,
            }
        }
        Ok(built)
    }

    /// Compiles those that the cache lacks, side by side.
    pub fn build(&self, codes: &[Code], cancel: &Cancel) -> Result<Vec<Binary>> {
        let mut binaries: Vec<_> = codes.iter().map(|code| self.cached(code)).collect();
        let missing: Vec<_> = (0..codes.len()).filter(|&number| binaries[number].is_none()).collect();
        if !missing.is_empty() {
            let limit = cache::limit_bytes()?;
            let compile = |&number: &usize| cancel.check().and_then(|()| Ok((number, self.compile(&codes[number])?)));
            side_by_side(&missing, compile)?.into_iter().for_each(|(number, binary)| binaries[number] = Some(binary));
            cache::trim(limit).ok();
        }
        Ok(binaries.into_iter().flatten().collect())
    }
}
