"""Facts about the R600 family: the Radeon HD 2000 to 6000, whose control-flow programs start clauses of bundles."""
