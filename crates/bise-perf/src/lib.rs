//! Benchmark records, their statistics, readers and reports.
