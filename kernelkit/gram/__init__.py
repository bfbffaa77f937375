"""The Gram operator: a plan of pairwise primitives and one formula, run on rows."""
