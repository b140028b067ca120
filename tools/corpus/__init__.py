"""Build third-party kernels into IR."""
