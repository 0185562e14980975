"""The scikit-learn classes, and the table of methods."""

from softlabel.estimators.auto import AutoClassifier
from softlabel.estimators.base import SoftLabelClassifier
from softlabel.estimators.finetune import FineTunedClassifier
from softlabel.estimators.linear import LDL_HR, SA_BFGS, LinearClassifier
from softlabel.estimators.network import AA_BP, LDL_LDML, NetworkClassifier
from softlabel.estimators.published.label_correlations import EDL_LRL, LDL_LDM, LDL_SCL
from softlabel.estimators.published.label_order import LDL_DPA, LDL_LRR
from softlabel.estimators.published.large_margin import LDL4C, LDLM, RWLM_LDL
from softlabel.estimators.published.transformation import PT_SVM, PT_Bayes
from softlabel.estimators.published.trees_and_gates import CPNN, LDLF, StructRF
from softlabel.estimators.published.weight_structure import LDLLC, LDLSF
from softlabel.estimators.registry import make, methods
from softlabel.estimators.self_tuning import BoostedClassifier, ForestClassifier, KernelClassifier
from softlabel.estimators.simple import AA_KNN, PriorClassifier
from softlabel.estimators.support_vectors import LDL_SVR
from softlabel.estimators.wrapper import SoftLabelWrapper

__all__ = [
    "AA_BP", "AA_KNN", "CPNN", "EDL_LRL", "LDL4C", "LDLF", "LDLLC", "LDLM", "LDLSF", "LDL_DPA",
    "LDL_HR", "LDL_LDM", "LDL_LDML", "LDL_LRR", "LDL_SCL", "LDL_SVR", "PT_SVM", "RWLM_LDL",
    "SA_BFGS", "AutoClassifier", "BoostedClassifier", "FineTunedClassifier",
    "ForestClassifier", "KernelClassifier",
    "LinearClassifier", "NetworkClassifier", "PT_Bayes", "PriorClassifier", "SoftLabelClassifier",
    "SoftLabelWrapper", "StructRF", "make", "methods",
]  # fmt: skip
