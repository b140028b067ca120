"""The facts about code for the R600 family."""
