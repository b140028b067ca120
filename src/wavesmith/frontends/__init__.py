"""Inputs other than IR text: OpenCL C and HIP through clang, and bitcode."""
