"""The AMDHSA binary interface: arguments, initial registers, calls, LDS and variables."""
