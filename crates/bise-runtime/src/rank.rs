//! This process's place in an MPI job, from the launcher's variables alone.

/// Open MPI's, MPICH's, PMIx's and Slurm's.
const VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];

/// A process that no launcher has started is the first.
pub fn is_first_rank() -> bool {
    VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse::<u64>().ok()).is_none_or(|rank| rank == 0)
}
