"""Train classifiers on label distributions: votes, rating histograms, a teacher's probabilities.

The public interface is the names in `__all__`. Each is imported on first use, so that
`import softlabel` and `softlabel --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = ("datasets", "losses", "metrics", "model_selection", "plot", "theory")
_HOMES = {
    "errors": ("InputError", "MissingExtraError"),
    "targets": ("normalize",),
    "data": ("Data", "read"),
    "estimators": (
        "AA_BP", "AA_KNN", "EDL_LRL", "LDL4C", "LDLM", "LDL_HR", "LDL_LDM", "LDL_LDML",
        "LDL_SCL", "LDL_SVR", "RWLM_LDL", "SA_BFGS", "AutoClassifier", "BoostedClassifier",
        "ForestClassifier", "KernelClassifier", "LinearClassifier", "NetworkClassifier",
        "PriorClassifier", "SoftLabelWrapper", "make", "methods",
    ),
    "persist": ("load", "save"),
    "experiment.compare": ("compare",),
    "experiment.review": ("review",),
}  # fmt: skip
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name in _MODULES or name == "torch":
        return import_module(f"{__name__}.{name}")
    if name in _HOME_OF:
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
