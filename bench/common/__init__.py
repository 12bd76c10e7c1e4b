"""What the benchmarks of the CPU and the GPU share. It needs only the standard library."""
