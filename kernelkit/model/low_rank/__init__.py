"""What comes before the solver in a fit with `rank`. Start with `preparation.py`."""
