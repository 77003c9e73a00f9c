"""scikit-learn estimators that run to the optimum."""

from fastgd.linear_model.least_squares import LinearRegression, Ridge
from fastgd.linear_model.logistic import LogisticRegression

__all__ = ["LinearRegression", "LogisticRegression", "Ridge"]
