//! Runs a case's C code on another architecture: as a program of its own, cross-compiled and started by an emulator.
//!
//! The program reads the image from its input, runs the kernels on one thread, and writes the image to its output.

use crate::Case;
use crate::image::Image;
use bise_codegen::{Argument, HOST_ENTRY};
use bise_ir::{Result, Uniforms, error, refuse};
use bise_plan::{Machine, Plan};
use bise_runtime::Toolchain;
use std::fs;
use std::process::Command;

/// Two commands, such as `aarch64-linux-gnu-gcc` and `qemu-aarch64`.
#[derive(Clone)]
pub struct Foreign {
    pub compiler: String,
    pub emulator: String,
}

impl Foreign {
    pub(crate) fn run(&self, case: &Case, image: &Image) -> Result<Vec<u8>> {
        let plan = bise_plan::plan(case.program.clone(), &Machine::GRACE, case.schedule)?;
        let no_room = |fault| error!("cannot use a temporary folder: {fault}");
        let folder = tempfile::tempdir().map_err(no_room)?;
        let (mut files, mut calls) = (Vec::new(), String::new());
        for (number, kernel) in plan.kernels.iter().enumerate() {
            let code = bise_codegen::code(&plan, number);
            let values = code.arguments.iter().map(|&given| argument(&plan, image, given));
            let values = values.collect::<Result<Vec<_>>>()?.join(", ");
            let (blocks, tiles) = (kernel.total_blocks(), kernel.shape.tile_bytes);
            calls += &format!(
                "    void kernel{number}(const word *, long long, long long, void *);\n    \
                 kernel{number}((word[]){{{values}}}, 0, {blocks}, allocate({tiles}));\n"
            );
            files.push((format!("kernel{number}.c"), format!("#define {HOST_ENTRY} kernel{number}\n{}", code.source)));
        }
        files.push(("main.c".into(), main_source(image.bytes.len(), plan.scratch_bytes, &calls)));
        files.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text)).map_err(no_room)?;
        fs::write(folder.path().join("image"), &image.bytes).map_err(no_room)?;

        let flags = Toolchain::C_FLAGS.split_whitespace().filter(|&flag| flag != "-shared");
        let mut compile = command(&self.compiler);
        compile.args(flags).args(files.iter().map(|(name, _)| name)).args(["-static", "-o", "case", "-lm"]);
        output(compile.current_dir(&folder))?;
        let input = fs::File::open(folder.path().join("image")).map_err(no_room)?;
        let bytes = output(command(&self.emulator).arg(folder.path().join("case")).stdin(input))?;
        if bytes.len() != image.bytes.len() {
            refuse!("'{}' wrote {} bytes, not {}", self.emulator, bytes.len(), image.bytes.len());
        }
        Ok(bytes)
    }
}

fn main_source(size: usize, scratch_bytes: usize, calls: &str) -> String {
    format!(
        "#include <stdio.h>
#include <stdlib.h>
typedef unsigned long long word;
static void *allocate(word bytes) {{ return aligned_alloc(64, bytes / 64 * 64 + 64); }}
int main(void) {{
    char *image = allocate({size}), *scratch = allocate({scratch_bytes});
    if (fread(image, 1, {size}, stdin) != {size}) return 1;
{calls}    return fwrite(image, 1, {size}, stdout) != {size};
}}
"
    )
}

/// A kernel's argument, as an expression in `main`.
fn argument(plan: &Plan, image: &Image, argument: Argument) -> Result<String> {
    Ok(match argument {
        Argument::Integer(value) => format!("{value}ll"),
        Argument::Uniform(node) => {
            let values =
                Uniforms::new(&plan.program.graph, &[node]).evaluate(|s| image.scalars.get(s.index()).copied());
            format!("{}ull", values.ok_or_else(|| error!("a scalar argument is missing"))?[0].bits())
        }
        Argument::Field(id) => {
            let (base, start) = match id.index().checked_sub(plan.first_scratch.index()) {
                Some(number) => ("scratch", plan.scratch_offsets[number]),
                None => ("image", image.starts[id.index()]),
            };
            let field = plan.program.field(id);
            format!("(word){base} + {start} - {}ll * {}", field.origin_offset(), field.ty.bytes())
        }
    })
}

fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words);
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|fault| error!("cannot run '{name}': {fault}"))?;
    if !output.status.success() {
        refuse!("'{name}' failed ({}): {:.2000}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(output.stdout)
}
