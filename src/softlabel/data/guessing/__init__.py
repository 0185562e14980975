"""Proposing options for a table whose votes no option names."""
