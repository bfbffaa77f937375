"""Mercer's condition: proving it, refuting it, and repairing a kernel that fails it."""
