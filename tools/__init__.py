"""The project's tools. Run one from the project's root, as in `python -m tools.check.piglit`."""
