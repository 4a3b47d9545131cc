//! Reads Nsight Compute profiles and compiler output, and names a kernel's limits.
