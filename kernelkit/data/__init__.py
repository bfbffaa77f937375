"""Users' arrays and frames as validated columns."""
