"""The table of coefficients that summary returns."""

import dataclasses
import html
import math
from typing import Any, Self

import numpy as np
from scipy import special

from fastgd._solvers.inference import Estimates
from fastgd._statistics.distributions import Bernoulli, Distribution, Normal, Softmax
from fastgd._types import Array, Floats
from fastgd.linear_model import _plots

_COLUMNS = ("coef", "std_err", "statistic", "p_value", "ci_low", "ci_high")
_INTERVAL, _RATIOS = ("coef", "ci_low", "ci_high"), ("ratio", "ratio_low", "ratio_high")
_FEW_CLUSTERS = 20  # under which simulations commonly find the errors too small
_OVERDISPERSED = 1.5  # at which classical errors are a fifth too small
_MOST_NAMED = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Standard errors, tests and intervals. Print it, or show it in a notebook.

    Attributes
    ----------
    names : ndarray of str, of shape (p,)
        The intercept first, and no reference levels. With several classes or targets, those of each
        in turn, as in "virginica: petal width".
    coef, std_err, statistic, p_value, ci_low, ci_high : ndarray of shape (p,)
        The test is two-sided, against 0. All but ``coef`` are NaN where there is no estimate.
    covariance : ndarray of shape (p, p)
    collinear : ndarray of str
        The names that the data cannot tell apart.
    df : int, or inf for z tests
    n_rows, df_residual, n_clusters : int
        Rows without weight do not count. ``n_clusters`` is None unless ``cov="cluster"``.
    r2, deviance, null_deviance, dispersion, log_likelihood, aic, bic : float
        ``r2`` is the explained share of the deviance, and ``dispersion`` Pearson's estimate.
        They are arrays for several targets, and for one-vs-rest.
    title, cov : str
    level : float
    """

    title: str
    cov: str
    level: float
    df: float
    names: Array
    coef: Floats
    std_err: Floats
    statistic: Floats
    p_value: Floats
    ci_low: Floats
    ci_high: Floats
    covariance: Floats
    collinear: Array
    n_rows: int
    df_residual: int
    n_clusters: int | None
    r2: Any
    deviance: Any
    null_deviance: Any
    dispersion: Any
    log_likelihood: Any
    aic: Any
    bic: Any
    _is_intercept: Array
    _ratio_name: str | None
    _is_linear: bool
    _has_spread: bool  # for classes, Pearson's dispersion tells nothing

    @classmethod
    def of(
        cls,
        title: str,
        distribution: Distribution,
        cov: str,
        level: float,
        names: Array,
        is_intercept: Array,
        found: Estimates,
    ) -> Self:
        df = found.df_residual if distribution.has_dispersion else math.inf
        df = found.n_clusters - 1 if found.n_clusters else df
        std_err = np.sqrt(found.covariance.diagonal().clip(0.0))
        trusted = np.where(found.is_lone, np.nan, std_err)
        statistic = found.coef / np.where(trusted > 0, trusted, np.nan)
        margin = -special.stdtrit(df, (1 - level) / 2) * trusted
        return cls(
            title=title,
            cov=cov,
            level=level,
            df=df,
            names=names,
            coef=found.coef,
            std_err=std_err,
            statistic=statistic,
            p_value=2 * special.stdtr(df, -np.abs(statistic)),
            ci_low=found.coef - margin,
            ci_high=found.coef + margin,
            covariance=found.covariance,
            collinear=names[found.is_aliased],
            n_rows=found.n_rows,
            df_residual=found.df_residual,
            n_clusters=found.n_clusters,
            **found.figures._asdict(),
            _is_intercept=is_intercept,
            _ratio_name=distribution.ratio_name,
            _is_linear=isinstance(distribution, Normal),
            _has_spread=not isinstance(distribution, Bernoulli | Softmax),
        )

    def to_frame(self) -> Any:
        """Return a pandas DataFrame, with the ratios and their intervals if those apply."""
        import pandas as pd

        return pd.DataFrame(self._columns(), index=self.names)

    def plot(self, ax: Any = None) -> Any:
        """Draw the intervals, as ratios if those apply and without intercepts; return the axes."""
        columns, shown = self._columns(), ~self._is_intercept
        middle, low, high = (columns[key] for key in (_RATIOS if self._ratio_name else _INTERVAL))
        label = f"{self._ratio_name or 'coefficient'}, with its {self._percent()} interval"
        lines = self.names[shown], middle[shown], low[shown], high[shown]
        return _plots.draw_intervals(ax, *lines, label, are_ratios=bool(self._ratio_name))

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:])]).rstrip()
            for name, *values in cells
        ]
        rule = "-" * len(lines[0])
        return "\n".join([*self._heading(), rule, lines[0], rule, *lines[1:], rule, *self._notes()])

    def _repr_html_(self) -> str:
        header, *body = ([html.escape(cell) for cell in line] for line in self._cells())
        heading, notes = (
            "<br>".join(map(html.escape, own)) for own in (self._heading(), self._notes())
        )
        lines = "".join(
            f'<tr><th style="text-align:left">{name}</th><td>{"</td><td>".join(values)}</td></tr>'
            for name, *values in body
        )
        return (  # those classes keep a notebook from reading dollar signs as a formula
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p><table><thead><tr><th>'
            f"{'</th><th>'.join(header)}</th></tr></thead><tbody>{lines}</tbody></table>"
            f"<p>{notes}</p></div>"
        )

    def _columns(self) -> dict[str, Floats]:
        columns = {name: getattr(self, name) for name in _COLUMNS}
        if self._ratio_name:
            with np.errstate(over="ignore"):
                ratios = np.exp([self.coef, self.ci_low, self.ci_high])
            ratios[:, np.isnan(self.std_err)] = np.nan
            columns |= dict(zip(_RATIOS, ratios, strict=True))
        return columns

    def _percent(self) -> str:
        return f"{100 * self.level:g}%"

    def _cells(self) -> list[list[str]]:
        """With ratios, only their intervals are shown."""
        columns, test = self._columns(), "z" if self.df == math.inf else "t"
        ends = _RATIOS if self._ratio_name else _INTERVAL[1:]
        header = ["", "coef", "std err", test, "p", *filter(None, [self._ratio_name])]
        cells = [[*header, f"{self._percent()} low", "high"]]
        for line, name in enumerate(self.names):
            coef, std_err, statistic, p = (columns[key][line] for key in _COLUMNS[:4])
            # Enough digits to tell the ends of the interval apart.
            size = 1.0 if self._ratio_name else abs(coef)
            digits = (
                min(max(2 + int(math.log10(size / std_err)), 4), 12) if size and std_err > 0 else 4
            )
            tests = _text(statistic, ".2f"), "<1e-16" if p < 1e-16 else _text(p, "#.2g")
            interval = (_text(columns[key][line], f"#.{digits}g") for key in ends)
            name = " ".join(name.split())  # a level may hold a line break
            cells.append([name, _text(coef, "#.4g"), _text(std_err, "#.4g"), *tests, *interval])
        return cells

    def _heading(self) -> list[str]:
        errors = f"{self.cov} errors"
        if self.n_clusters:
            errors = f"errors clustered in {self.n_clusters:,} groups"
        if self._is_linear:
            fit = {"R²": self.r2, "residual standard error": np.sqrt(self.dispersion)}
        else:
            fit = {"Deviance": self.deviance, "null deviance": self.null_deviance}
            fit["dispersion"] = self.dispersion if self._has_spread else math.nan
        likelihood = {"Log-likelihood": self.log_likelihood, "AIC": self.aic, "BIC": self.bic}
        lines = (
            ", ".join(
                f"{name} {' / '.join(_text(v, spec) for v in np.ravel(values))}"
                for name, values in figures.items()
                if np.isfinite(values).all()
            )
            for figures, spec in ((fit, ".6g"), (likelihood, ".2f"))
        )
        first = f"{self.title}: {self.n_rows:,} rows, {self.df_residual:,} residual df, {errors}"
        return [first, *filter(None, lines)]

    def _notes(self) -> list[str]:
        notes = []
        if len(self.collinear):
            notes.append(f"Collinear, so without standard errors: {_listed(self.collinear)}.")
        if (is_lone := np.isnan(self.ci_low) & ~np.isnan(self.std_err)).any():
            notes.append(
                f"Resting on one {'cluster' if self.n_clusters else 'row'}, so with errors that "
                f"are too small and no tests: {_listed(self.names[is_lone])}."
            )
        elif (self.std_err == 0).any():
            notes.append("The fit is exact, so there are no tests.")
        if self.n_clusters and self.n_clusters < _FEW_CLUSTERS:
            notes.append("With so few clusters, the errors may well be too small.")
        is_assumed = self.df == math.inf and self.cov == "classical" and self._has_spread
        if is_assumed and self.dispersion > _OVERDISPERSED:
            notes.append(
                "These errors assume a dispersion of 1, and look too small: use cov='HC1'."
            )
        return notes


def _text(value: float, spec: str) -> str:
    return "" if math.isnan(value) else format(value, spec).rstrip(".")


def _listed(names: Array) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more
