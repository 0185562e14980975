"""Model files, and export to ONNX."""

from softlabel.persist.model_file import StoredModel, load, read_model, save

__all__ = ["StoredModel", "load", "read_model", "save"]
