"""Reading votes and inputs from the files that people have."""

from softlabel.data.chunks import read_chunks, read_input_chunks
from softlabel.data.dataset import Data, Inputs
from softlabel.data.options import DataOptions
from softlabel.data.reading import read, read_inputs, read_with

__all__ = [
    "Data",
    "DataOptions",
    "Inputs",
    "read",
    "read_chunks",
    "read_input_chunks",
    "read_inputs",
    "read_with",
]
