//! NVIDIA's run-time compiler, loaded from a path that the caller has found.

use bise_ir::{Result, error, refuse};
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

/// Without fused multiply-adds, a result does not depend on how its expression is split between kernels.
pub const FLAGS: &[&str] = &["--fmad=false", "--ptxas-options=-v", "-w"];

type Handle = *mut c_void;
type Size = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type Fetch = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

pub struct Nvrtc {
    create:
        unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, *const c_void, *const c_void) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, *const *const c_char) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: (Size, Fetch),
    cubin: (Size, Fetch),
    pub version: (i32, i32),
    /// Tells patch releases apart, which have the same version.
    pub file_size: u64,
    path: PathBuf,
    _library: Library,
}

impl Nvrtc {
    pub fn load(path: &Path) -> Result<Arc<Self>> {
        static LOADED: Mutex<Option<Arc<Nvrtc>>> = Mutex::new(None);
        if let Some(known) = crate::lock(&LOADED).as_ref().filter(|known| known.path == path) {
            return Ok(known.clone());
        }
        let nvrtc = Self::open(path).map_err(|fault| {
            let cause = std::error::Error::source(&fault).map_or_else(|| fault.to_string(), ToString::to_string);
            error!("cannot load NVRTC from {} ({cause}); install Bise's 'cuda12' or 'cuda13' extra", path.display())
        })?;
        Ok(crate::lock(&LOADED).insert(Arc::new(nvrtc)).clone())
    }

    fn open(path: &Path) -> std::result::Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of `nvrtc.h`, and the struct keeps the library loaded.
        unsafe {
            let library = Library::new(path)?;
            let mut version = (0, 0);
            let ask = library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?;
            ask(&mut version.0, &mut version.1);
            // NVRTC asks for this library by name, and a Python package's folder is not on the search path.
            let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{}.{}", version.0, version.1));
            std::mem::forget(Library::new(builtins.as_path()));
            Ok(Self {
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                version,
                file_size: std::fs::metadata(path).map_or(0, |file| file.len()),
                path: path.to_owned(),
                _library: library,
            })
        }
    }

    /// The machine code for a compute capability such as 90, and the assembler's report.
    pub fn compile(&self, name: &str, source: &str, capability: u32) -> Result<(Vec<u8>, String)> {
        let text = |text: &str| CString::new(text).map_err(|_| error!("the source of {name} holds a zero byte"));
        let architecture = format!("--gpu-architecture=sm_{capability}");
        // NVRTC's own cache starts the driver, and serves code without the report.
        let uncached = (self.version >= (12, 9)).then_some("--no-cache");
        let flags = FLAGS.iter().copied().chain([architecture.as_str()]).chain(uncached);
        let flags = flags.map(text).collect::<Result<Vec<_>>>()?;
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let (source, file, mut program) = (text(source)?, text(&format!("{name}.cu"))?, null_mut());
        // SAFETY: the strings outlive the calls, each buffer has the size that NVRTC asks for, and the program is
        // destroyed once, after its last use.
        let (status, cubin, log) = unsafe {
            if (self.create)(&mut program, source.as_ptr(), file.as_ptr(), 0, null(), null()) != 0 {
                refuse!("NVRTC cannot start on {name}");
            }
            let status = (self.compile)(program, flags.len() as c_int, flags.as_ptr());
            let [cubin, log] = [self.cubin, self.log].map(|(size, fetch)| {
                let mut bytes = 0;
                size(program, &mut bytes);
                let mut content = vec![0; bytes];
                if bytes > 0 {
                    fetch(program, content.as_mut_ptr());
                }
                content
            });
            (self.destroy)(&mut program);
            (status, cubin, String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned())
        };
        if status != 0 {
            let (major, minor) = self.version;
            // Only the compiler knows the parameters' padding, and the limit of its version for this GPU.
            if let Some((_, sizes)) = log.split_once("parameter space overflowed (") {
                refuse!(
                    "the kernel {name} passes CUDA's limit on a kernel's parameters ({}); \
                     split the statement, so that each part uses fewer fields and scalars",
                    sizes.split(')').next().unwrap_or_default()
                );
            }
            if log.contains("invalid value for --gpu-architecture") {
                refuse!(
                    "NVRTC {major}.{minor} cannot compile for compute capability {}.{}; GPUs from 10.0 on need \
                     CUDA 12.8 or later, and those before 7.5 need CUDA 12: install Bise's 'cuda12' or 'cuda13' extra",
                    capability / 10,
                    capability % 10
                );
            }
            refuse!("NVRTC {major}.{minor} cannot compile {name} for sm_{capability}: {:.2000}", log.trim());
        }
        Ok((cubin, log))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(parameters: usize, capability: u32) -> Option<String> {
        let nvrtc = Nvrtc::load(Path::new(&std::env::var("BISE_NVRTC").unwrap())).unwrap();
        let list: Vec<_> = (0..parameters).map(|number| format!("double *p{number}")).collect();
        let source = format!("extern \"C\" __global__ void wide({}) {{ *p0 = 1; }}", list.join(", "));
        nvrtc.compile("wide", &source, capability).err().map(|fault| fault.to_string())
    }

    #[test]
    #[ignore = "needs BISE_NVRTC"]
    fn names_the_limits_that_a_kernel_passes() {
        assert_eq!(fault(512, 90), None);
        let wide = fault(4096, 90).unwrap();
        assert!(wide.contains("limit on a kernel's parameters") && wide.contains("32768"), "{wide}");
        let new = fault(1, 990).unwrap();
        assert!(new.contains("cannot compile for compute capability 99.0"), "{new}");
    }
}
