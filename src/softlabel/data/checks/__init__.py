"""Readings that give no error, and would give a wrong result."""
