"""Threads, the memory budget, progress bars and the compile cache."""
