"""Kernels and learners in files that run no code. `docs/saving.md` defines the format.

Tags and field names belong to that format, and never change. When the library's insides do, the
code here follows them, so that old files go on loading.
"""
