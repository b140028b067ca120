"""Machine IR for the R600 family."""
