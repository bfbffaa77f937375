"""Logistic regression by Newton steps, each of which is a weighted ridge regression."""
