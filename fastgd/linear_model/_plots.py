"""Pictures of paths, searches and intervals. matplotlib is imported when one is drawn."""

from typing import Any, NamedTuple

import numpy as np

from fastgd._types import Array, Floats

_MOST_NAMED = 10  # the colours of matplotlib's cycle


def _axes(ax: Any, **options: Any) -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained", **options)
    return ax


def _as_text(name: str) -> str:
    return name.replace("$", r"\$")  # which would start a formula


def _use_log_scale(ax: Any, strengths: Floats) -> None:
    if strengths.all():
        ax.set_xscale("log")
    else:  # with a linear stretch for 0
        ax.set_xscale("symlog", linthresh=strengths.min(where=strengths > 0, initial=1.0))


def draw_path(ax: Any, alphas: Floats, coefs: Floats, names: Array, outputs: list[Any]) -> Any:
    """coefs is alphas x outputs x names. Those that are 0 throughout get no line."""
    ax, order = _axes(ax), np.argsort(alphas)
    lines = coefs.reshape(len(alphas), -1)
    sizes = np.abs(lines).sum(axis=0)
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(others := ranked[_MOST_NAMED:]):
        ax.plot(alphas[order], lines[:, others][order], color="0.75", linewidth=0.6)
    for line in ranked[:_MOST_NAMED]:
        output, column = divmod(line, len(names))
        name = f"{names[column]}" + f" ({outputs[output]})" * (coefs.shape[1] > 1)
        # A leading underscore would hide the entry.
        ax.plot(alphas[order], lines[order, line], label=" " + _as_text(name))
    _use_log_scale(ax, alphas)
    ax.set(xlabel="alpha", ylabel="coefficient")
    if len(ranked):
        ax.legend(fontsize="small")
    return ax


class Curve(NamedTuple):
    strengths: Floats
    means: Floats
    errors: Floats  # the standard errors of the means
    label: str


def draw_curves(ax: Any, curves: list[Curve], chosen: Floats, xlabel: str, ylabel: str) -> Any:
    ax = _axes(ax)
    for curve in curves:
        x, means, errors = (values[np.argsort(curve.strengths)] for values in curve[:3])
        (line,) = ax.plot(x, means, marker=".", label=curve.label or "mean ± standard error")
        ax.fill_between(x, means - errors, means + errors, color=line.get_color(), alpha=0.2, lw=0)
    for value in np.unique(chosen):
        ax.axvline(value, color="0.3", linestyle="--", label=f"chosen: {xlabel} = {value:.3g}")
    _use_log_scale(ax, np.concatenate([curve.strengths for curve in curves]))
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.legend(fontsize="small")
    return ax


def draw_intervals(
    ax: Any,
    names: Array,
    middle: Floats,
    low: Floats,
    high: Floats,
    label: str,
    *,
    are_ratios: bool,
) -> Any:
    ax = _axes(ax, figsize=(6.4, min(1.0 + 0.25 * len(names), 50.0)))
    places = np.arange(len(names))
    ax.axvline(float(are_ratios), color="0.6", linewidth=0.8)
    ax.hlines(places, low, high)
    ax.plot(np.where(np.isnan(low), np.nan, middle), places, "o", markersize=4)
    ax.set_yticks(places, list(map(_as_text, names)))
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    if are_ratios:
        from matplotlib import ticker

        ax.set_xscale("log")
        first, last = ax.get_xlim()
        if last < 4 * first:  # too short for round numbers on a logarithmic scale
            ax.xaxis.set_major_locator(ticker.MaxNLocator(steps=[1, 2, 5]))
        elif last < 1000 * first:
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    return ax
