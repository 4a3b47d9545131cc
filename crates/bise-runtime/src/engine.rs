//! What runs a program.

use crate::host::Host;
use crate::{Device, Driver, Nvrtc};
use bise_plan::Machine;
use std::sync::Arc;

#[derive(Clone)]
pub enum Engine {
    Cpu,
    Gpu(Arc<Nvrtc>, &'static Device),
    /// The reference interpreter.
    Interpreter,
    /// The CUDA kernels for an H100, compiled as C and run on the host.
    EmulatedGpu,
}

impl Engine {
    pub fn driver(&self) -> &'static dyn Driver {
        if let Self::Gpu(_, device) = self { *device } else { &Host }
    }

    /// The GPU that the fields must be on.
    pub fn ordinal(&self) -> Option<i32> {
        if let Self::Gpu(_, device) = self { Some(device.ordinal) } else { None }
    }

    /// What its plans are made for.
    pub fn machine(&self) -> Machine {
        if let Self::EmulatedGpu = self { Machine::H100 } else { self.driver().machine() }
    }

    /// It is the same for engines that can run each other's programs.
    pub(crate) fn identity(&self) -> Identity {
        (std::mem::discriminant(self), self.ordinal())
    }
}

pub type Identity = (std::mem::Discriminant<Engine>, Option<i32>);
