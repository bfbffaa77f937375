"""Sequential minimal optimisation (SMO), in compiled code."""
