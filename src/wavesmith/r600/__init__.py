"""The back end for the R600 family: Radeon HD 2000 to 6000."""
