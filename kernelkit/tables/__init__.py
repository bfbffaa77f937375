"""A kernel for raw tables, and the two learners that learn it with no tuning."""
