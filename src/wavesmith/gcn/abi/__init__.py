"""The binary interface: arguments, initial registers, calls, and what a shader receives."""
