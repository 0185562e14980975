"""Train classifiers on label distributions: votes, rating histograms, a teacher's probabilities.

The public interface is the names in `__all__`. Each is imported on first use, so that
`import softlabel` and `softlabel --help` stay quick.
"""

# ruff: noqa: F405
from importlib import import_module
from typing import TYPE_CHECKING, Any

from softlabel._version import __version__ as __version__

if TYPE_CHECKING:
    from softlabel import (
        datasets,
        enhancement,
        incomplete,
        losses,
        metrics,
        model_selection,
        plot,
        theory,
    )
    from softlabel.annotators.consensus import consensus
    from softlabel.data import Data, read
    from softlabel.errors import InputError, InputWarning, MissingExtraError
    from softlabel.estimators import *  # noqa: F403
    from softlabel.experiment.compare import compare
    from softlabel.experiment.estimate import estimate
    from softlabel.experiment.evaluate import evaluate
    from softlabel.experiment.explain import explain
    from softlabel.experiment.judges import judges
    from softlabel.experiment.review import review
    from softlabel.model.fitted import Model
    from softlabel.persist.model_file import load, save
    from softlabel.targets import normalize
    from softlabel.training.train import train

__all__ = [
    "AA_BP", "AA_KNN", "CPNN", "EDL_LRL", "LDL4C", "LDLF", "LDLLC", "LDLM", "LDLSF", "LDL_DPA",
    "LDL_HR", "LDL_LDM", "LDL_LDML", "LDL_LRR", "LDL_SCL", "LDL_SVR", "PT_SVM", "RWLM_LDL",
    "SA_BFGS", "AutoClassifier", "BoostedClassifier", "Data", "FineTunedClassifier",
    "ForestClassifier", "InputError", "InputWarning", "KernelClassifier", "LinearClassifier",
    "MissingExtraError", "Model", "NetworkClassifier", "PT_Bayes", "PriorClassifier",
    "SoftLabelClassifier", "SoftLabelWrapper", "StructRF", "compare", "consensus", "datasets",
    "enhancement", "estimate", "evaluate", "explain", "incomplete", "judges", "load", "losses",
    "make", "methods", "metrics", "model_selection", "normalize", "plot", "read", "review", "save",
    "theory", "train",
]  # fmt: skip

_MODULES = (
    "datasets", "enhancement", "incomplete", "losses", "metrics", "model_selection", "plot",
    "theory", "torch",
)  # fmt: skip
# Every other name is an estimator.
_HOMES = {
    "Data": "data",
    "InputError": "errors",
    "InputWarning": "errors",
    "MissingExtraError": "errors",
    "Model": "model.fitted",
    "compare": "experiment.compare",
    "consensus": "annotators.consensus",
    "estimate": "experiment.estimate",
    "evaluate": "experiment.evaluate",
    "explain": "experiment.explain",
    "judges": "experiment.judges",
    "load": "persist",
    "normalize": "targets",
    "read": "data",
    "review": "experiment.review",
    "train": "training.train",
    "save": "persist",
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name as found

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name in __all__:
            return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'estimators')}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
