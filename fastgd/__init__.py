"""Fast linear and logistic regression on a CPU."""

from typing import TYPE_CHECKING

from fastgd._errors import DivergenceError
from fastgd._kernels import SIMD as _SIMD
from fastgd._kernels.threads import get_num_threads, set_num_threads
from fastgd.logistic import (
    gradient_desc,
    lr_cost,
    lr_cost_and_gradient,
    lr_gradient,
    lr_predict_prob_all,
    lr_train,
    lr_train_multi_class,
    sigmoid,
)
from fastgd.regressor import Regressor

if TYPE_CHECKING:
    from fastgd.linear_model import (
        BinomialRegressor,
        ElasticNet,
        ElasticNetCV,
        GammaRegressor,
        Lasso,
        LassoCV,
        LinearRegression,
        LogisticRegression,
        LogisticRegressionCV,
        PenaltyPath,
        PoissonRegressor,
        Ridge,
        RidgeCV,
        Summary,
        TweedieRegressor,
        TweedieRegressorCV,
        fit_path,
    )
else:

    def __getattr__(name: str) -> object:
        # The estimators import scikit-learn, which takes about a second.
        if name not in __all__:
            raise AttributeError(f"module 'fastgd' has no attribute {name!r}")
        from fastgd import linear_model

        return getattr(linear_model, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.2.0"

__all__ = [
    "BinomialRegressor",
    "DivergenceError",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PenaltyPath",
    "PoissonRegressor",
    "Regressor",
    "Ridge",
    "RidgeCV",
    "Summary",
    "TweedieRegressor",
    "TweedieRegressorCV",
    "fit_path",
    "get_num_threads",
    "gradient_desc",
    "lr_cost",
    "lr_cost_and_gradient",
    "lr_gradient",
    "lr_predict_prob_all",
    "lr_train",
    "lr_train_multi_class",
    "set_num_threads",
    "show_config",
    "sigmoid",
]


def show_config() -> None:
    """Print the version, the instruction set in use and the thread count.

    Examples
    --------
    >>> show_config()
    fastgd ...
    instruction set: ...
    threads: ...
    """
    print(f"fastgd {__version__}\ninstruction set: {_SIMD}\nthreads: {get_num_threads()}")
