"""Label enhancement: from 0/1 labels to distributions, for the same rows.

Each method gives scores F from the features and the relevant labels, and the result is
softmax(F / temperature). The scale of F can matter more than the method, and `Baseline`, which
uses no features, beats some published records. So `recovery` always shows it.
"""

from softlabel.enhancement.base import Baseline
from softlabel.enhancement.bottleneck import LIB
from softlabel.enhancement.clusters import FCM, KM
from softlabel.enhancement.graphs import GLLE, LP, ML
from softlabel.enhancement.protocol import binarize, enhance, recovery

__all__ = ["FCM", "GLLE", "KM", "LIB", "LP", "ML", "Baseline", "binarize", "enhance", "recovery"]
