"""Kernels and learners in files that run no code. `docs/saving.md` defines the format.

Each class declares its own record, through `kernelkit.registry`. A record that a release has
written never changes its meaning: a module such as `version1` upgrades it.
"""
