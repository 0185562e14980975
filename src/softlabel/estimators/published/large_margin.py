"""Wang and Geng's other large-margin methods, each a linear model times a loss.

All take `standardize`, `max_iter` and `tol` as `LinearClassifier` does, start from zero, and
leave the intercept unpenalised so that the features' offsets do not matter.
"""

from dataclasses import KW_ONLY, dataclass

from softlabel import losses
from softlabel.estimators.linear import LinearModel


@dataclass(eq=False, repr=False)
class LDL4C(LinearModel):
    """L1 loss weighted by each row's entropy, with one hinge against the strongest rival label.

    J = sum_i (EntropyL1 + margin_weight RivalHinge) + (alpha / 2) ||W||^2.

    Wang and Geng, Classification with Label Distribution Learning, IJCAI 2019, Eq. 6.
    `margin_weight` is C1, `alpha` is C2 and `margin` is rho. The paper gives no defaults. These
    are from its grid, with C1 / rho at 1: where that is much larger and the features are weak,
    the hinge is least for uniform predictions, and nothing is learned.
    Its printed gradient omits the 1 / rho of Eq. 6; this follows Eq. 6.
    L-BFGS replaces BFGS, whose memory is quadratic in the weights, and there is an intercept.

    Examples:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = sl.LDL4C().fit(X, np.hstack([X, 1 - X]))
        >>> model.predict([[0.2], [0.8]]).tolist()
        [1, 0]
    """

    alpha: float = 0.001
    _: KW_ONLY
    margin_weight: float = 0.1
    margin: float = 0.1
    standardize: bool = True
    max_iter: int = 1000
    tol: float | None = None

    def _loss(self) -> losses.Loss:
        return losses.EntropyL1() + self.margin_weight * losses.RivalHinge(self.margin)


@dataclass(eq=False, repr=False)
class RWLM_LDL(LinearModel):
    """L1 loss weighted by entropy times degree, with a hinge against every other label.

    J = sum_i (distribution_weight EntropyL1(by_degree) + margin_weight MarginHinge)
    + (alpha / 2) ||W||^2.

    Wang, Geng and Xue, Re-weighting Large Margin Label Distribution Learning for Classification,
    IEEE TPAMI 44(9), 2022. `alpha` is lambda 1, `margin_weight` lambda 2, `distribution_weight`
    C1 and `margin` rho. The defaults are the LDL-LDML paper's, whose symbols are matched to the
    terms by inference. L-BFGS replaces the authors' fixed schedule of Adam from a random start,
    which stops far short of a minimum on small data and applies the penalty once a batch.

    Examples:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = sl.RWLM_LDL().fit(X, np.hstack([X, 1 - X]))
        >>> model.predict([[0.2], [0.8]]).tolist()
        [1, 0]
    """

    alpha: float = 0.0001
    _: KW_ONLY
    margin_weight: float = 1.0
    distribution_weight: float = 1.0
    margin: float = 0.1
    standardize: bool = True
    max_iter: int = 1000
    tol: float | None = None

    def _loss(self) -> losses.Loss:
        fit = self.distribution_weight * losses.EntropyL1(by_degree=True)
        return fit + self.margin_weight * losses.MarginHinge(self.margin)


@dataclass(eq=False, repr=False)
class LDLM(LinearModel):
    """The label distribution learning machine: LDL-HR's three terms, each with some slack.

    J = sum_i (TopL1(slack=margin) + margin_weight margin MarginHinge
    + rest_weight RestL1(beyond_margin)) + (alpha / 2) ||W||^2.

    Wang and Geng, Label Distribution Learning Machine, ICML 2021. `alpha`, `margin_weight` and
    `rest_weight` are lambda 1 to 3, and `margin` is rho. As in the authors' code, the hinge is
    not divided by rho; PyLDL divides it.

    Examples:
        >>> X = np.linspace(0, 1, 100)[:, None]
        >>> model = sl.LDLM().fit(X, np.hstack([X, 1 - X]))
        >>> model.predict([[0.2], [0.8]]).tolist()
        [1, 0]
    """

    alpha: float = 0.001
    _: KW_ONLY
    margin_weight: float = 0.1
    rest_weight: float = 0.1
    margin: float = 0.01
    standardize: bool = True
    max_iter: int = 1000
    tol: float | None = None

    def _loss(self) -> losses.Loss:
        return (
            losses.TopL1(slack=self.margin)
            + self.margin_weight * self.margin * losses.MarginHinge(self.margin)
            + self.rest_weight * losses.RestL1(beyond_margin=True)
        )
