"""The engine: records in one buffer, kernels over them, and the flow and heat solvers."""
