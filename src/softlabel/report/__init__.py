"""Tables, plots and pages, from the results of `compare` and `reproduce`."""

from softlabel.report.rendering import format_of, render, write

__all__ = ["format_of", "render", "write"]
