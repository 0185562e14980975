"""Fitted models as plain arrays. They predict with NumPy alone, and are what a file holds."""
