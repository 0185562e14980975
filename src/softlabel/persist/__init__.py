"""The model file."""

from softlabel.persist.model_file import load, save

__all__ = ["load", "save"]
