"""The lowered IR: scalar operations on booleans and dwords, on which most optimisation happens."""
