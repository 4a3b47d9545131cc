//! All that running a program needs of its plan, in a form that the cache can hold.

use crate::cache::{self, Cache};
use crate::{Binary, Cancel, Engine, Toolchain, build_id};
use bise_codegen::Argument;
use bise_ir::{FieldId, Program, Result, Uniforms};
use bise_plan::{Plan, Schedule};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub kernels: Vec<Kernel>,
    pub uniforms: Uniforms,
    pub scratch_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// Its key in the cache of kernels.
    binary: [u8; blake3::OUT_LEN],
    pub blocks: u32,
    pub threads: u32,
    pub points: i64,
    pub tile_bytes: usize,
    pub starts_early: bool,
    /// The program, the kernel and its region, for a profiler.
    pub label: String,
    pub slots: Vec<Slot>,
}

/// Where a kernel's argument comes from.
#[derive(Serialize, Deserialize)]
pub enum Slot {
    Fixed(u64),
    Uniform(usize),
    Field { field: usize, offset: u64 },
    Scratch { offset: u64 },
}

impl Recipe {
    /// With each kernel's machine code. The program is planned unless the caches have all of it.
    pub fn of(
        program: Program,
        (engine, toolchain): (&Engine, &Toolchain),
        schedule: Schedule,
        cancel: &Cancel,
    ) -> Result<(Self, Vec<Binary>)> {
        let Some(build) = build_id() else { return Self::plan(program, (engine, toolchain), schedule, cancel) };
        let inputs = cache::encode(&(format!("{:?}", engine.machine()), toolchain.identity(), schedule, &program))?;
        let key = cache::key([b"recipe", &build.as_bytes()[..], &inputs]);
        if let Some(found) = Self::cached(&key) {
            return Ok(found);
        }
        let _claim = Cache::Plans.claim(&key, &format!("planning {}", program.name), cancel)?;
        if let Some(found) = Self::cached(&key) {
            return Ok(found);
        }
        let (recipe, binaries) = Self::plan(program, (engine, toolchain), schedule, cancel)?;
        Cache::Plans.put(&key, &cache::encode(&recipe)?)?;
        Ok((recipe, binaries))
    }

    fn cached(key: &cache::Key) -> Option<(Self, Vec<Binary>)> {
        let recipe: Self = postcard::from_bytes(&Cache::Plans.get(key)?).ok()?;
        let binaries =
            recipe.kernels.iter().map(|kernel| Binary::cached(kernel.binary.into())).collect::<Option<_>>()?;
        Some((recipe, binaries))
    }

    fn plan(
        program: Program,
        (engine, toolchain): (&Engine, &Toolchain),
        schedule: Schedule,
        cancel: &Cancel,
    ) -> Result<(Self, Vec<Binary>)> {
        let mut plan = bise_plan::plan(program, &engine.machine(), schedule)?;
        let built = toolchain.build_plan(&mut plan, cancel)?;

        let (mut kernels, mut uniforms, mut binaries) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (kernel, ((code, binary), _))) in plan.kernels.iter().zip(built).enumerate() {
            let slot = |argument: &Argument| match *argument {
                Argument::Integer(value) => Slot::Fixed(value as u64),
                Argument::Field(field) => field_slot(&plan, field),
                Argument::Uniform(node) => {
                    uniforms.push(node);
                    Slot::Uniform(uniforms.len() - 1)
                }
            };
            let shape = &kernel.shape;
            kernels.push(Kernel {
                slots: code.arguments.iter().map(slot).collect(),
                name: code.name,
                binary: binary.key.into(),
                blocks: kernel.total_blocks() as u32,
                threads: shape.threads() as u32,
                points: kernel.points(),
                tile_bytes: if engine.ordinal().is_some() { shape.shared_bytes() } else { shape.tile_bytes },
                starts_early: shape.starts_early,
                label: format!("{} k{number} {}", plan.program.name, plan.region(kernel)),
            });
            binaries.push(binary);
        }
        let uniforms = Uniforms::new(&plan.program.graph, &uniforms);
        Ok((Self { kernels, uniforms, scratch_bytes: plan.scratch_bytes }, binaries))
    }
}

fn field_slot(plan: &Plan, id: FieldId) -> Slot {
    let field = plan.program.field(id);
    let offset = field.origin_offset().wrapping_mul(-(field.ty.bytes() as i64)) as u64;
    match id.index().checked_sub(plan.first_scratch.index()) {
        Some(number) => Slot::Scratch { offset: offset.wrapping_add(plan.scratch_offsets[number] as u64) },
        None => Slot::Field { field: id.index(), offset },
    }
}
