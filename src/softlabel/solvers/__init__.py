"""Solvers, compiled loops, held-out rows and stacking: from a training set to a predictor."""
