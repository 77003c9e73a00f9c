"""scikit-learn estimators that run to the optimum."""

from fastgd.linear_model.elastic_net import ElasticNet, Lasso
from fastgd.linear_model.elastic_net_cv import ElasticNetCV, LassoCV
from fastgd.linear_model.least_squares import LinearRegression, Ridge
from fastgd.linear_model.logistic import LogisticRegression
from fastgd.linear_model.logistic_cv import LogisticRegressionCV
from fastgd.linear_model.path import PenaltyPath, fit_path
from fastgd.linear_model.ridge_cv import RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PenaltyPath",
    "Ridge",
    "RidgeCV",
    "fit_path",
]
