"""scikit-learn estimators that run to the optimum."""

from fastgd.linear_model.elastic_net import ElasticNet, Lasso
from fastgd.linear_model.elastic_net_cv import ElasticNetCV, LassoCV
from fastgd.linear_model.glm import (
    BinomialRegressor,
    GammaRegressor,
    PoissonRegressor,
    TweedieRegressor,
)
from fastgd.linear_model.glm_cv import TweedieRegressorCV
from fastgd.linear_model.least_squares import LinearRegression, Ridge
from fastgd.linear_model.logistic import LogisticRegression
from fastgd.linear_model.logistic_cv import LogisticRegressionCV
from fastgd.linear_model.path import PenaltyPath, fit_path
from fastgd.linear_model.ridge_cv import RidgeCV
from fastgd.linear_model.summary import Summary

__all__ = [
    "BinomialRegressor",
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
    "Ridge",
    "RidgeCV",
    "Summary",
    "TweedieRegressor",
    "TweedieRegressorCV",
    "fit_path",
]
