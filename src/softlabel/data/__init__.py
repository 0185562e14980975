"""Reading votes and inputs from the files that people have."""

from softlabel.data.dataset import Data, Inputs
from softlabel.data.options import DataOptions
from softlabel.data.questions import Questions
from softlabel.data.reading.chunks import read_chunks, read_input_chunks
from softlabel.data.reading.whole import read, read_inputs, read_questions, read_with

__all__ = [
    "Data",
    "DataOptions",
    "Inputs",
    "Questions",
    "read",
    "read_chunks",
    "read_input_chunks",
    "read_inputs",
    "read_questions",
    "read_with",
]
