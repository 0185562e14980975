"""Reading votes and inputs from the files that people have."""

from softlabel.data.dataset import Data, Inputs
from softlabel.data.options import DataOptions
from softlabel.data.reading.whole import read

__all__ = ["Data", "DataOptions", "Inputs", "read"]
