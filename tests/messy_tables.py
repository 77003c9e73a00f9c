"""Seeded tables with the flaws of real ones. A seed gives the same table everywhere."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

N_FLAWED = 12  # only the first columns get flaws of scale, so that an oracle can reduce the rest


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    alpha: float
    fit_intercept: bool
    form: object  # makes of X what the model is given
    story: str


def pick(rng, *options):
    return options[rng.integers(len(options))]


def some_columns(X, rng, count=1):
    return rng.permutation(min(X.shape[1], N_FLAWED))[:count]


def heavy_tails(X, rng):
    for j in some_columns(X, rng, 2):
        X[:, j] = pick(rng, rng.standard_cauchy(len(X)), np.exp(3 * X[:, j]))


def rare_levels(X, rng):
    for j in some_columns(X, rng, 2):
        X[:, j] = np.isin(np.arange(len(X)), rng.choice(len(X), pick(rng, 1, 3, 8, 30)))


def all_dummies(X, rng):
    columns = some_columns(X, rng, 4)
    shares = np.geomspace(1, pick(rng, 1, 0.01), len(columns))
    X[:, columns] = np.eye(len(columns))[rng.choice(len(columns), len(X), p=shares / shares.sum())]


def smooth_columns(X, rng):
    n = X.shape[1] if X.shape[1] < 1000 else N_FLAWED
    inputs = X[:, : pick(rng, 1, 2)]
    waves = inputs @ rng.normal(size=(inputs.shape[1], n)) + rng.uniform(0, 7, n)
    X[:, :n] = np.cos(waves)


def correlated_columns(X, rng):
    X[:, 1:N_FLAWED] = X[:, :1] + pick(rng, 0.3, 1e-2, 1e-5) * X[:, 1:N_FLAWED]


def mixed_units(X, rng):
    columns = some_columns(X, rng, N_FLAWED)
    X[:, columns] *= 10.0 ** rng.integers(-5, 7, len(columns))


def timestamps(X, rng):
    for j in some_columns(X, rng, pick(rng, 1, 2)):
        seconds = np.round(1.7e9 + pick(rng, 1e3, 1e7) * X[:, j] / (X[:, j].std() or 1))
        X[:, j] = seconds * pick(rng, 1, 1, 1e3)


def dependent_columns(X, rng):
    a, *others = some_columns(X, rng, pick(rng, 2, 3))
    X[:, a] = X[:, others].sum(axis=1) * pick(rng, 1, -1, 2.54)


def codes(X, y, rng):
    """Missing-value codes, on rows of one class, of all but one, or of any; shared or not."""
    high = y > np.median(y) if y.dtype.kind == "f" else y
    eligible = pick(rng, high == 0, high != 0, np.ones(len(y), bool))
    code, share = pick(rng, 999, -9999, 999_999, 999_999_999, 1e12), pick(rng, 0.01, 0.3, 0.8)
    is_shared, rows = rng.random() < 0.3, None
    for j in some_columns(X, rng, pick(rng, 1, 1, 2)):
        if rows is None or not is_shared:
            rows = eligible & (rng.random(len(X)) < share)
        X[rows, j] = code
    return f"codes of {code:g}{' (shared)' * is_shared}"


def draw_flaws(X, rng, flaws, story):
    for flaw in flaws:
        if rng.random() < 0.22:
            flaw(X, rng)
            story.append(flaw.__name__)


def table(seed, shapes, draw_y, alphas):
    rng = np.random.default_rng(seed)
    m, n = shapes[rng.choice(len(shapes), p=[shape[2] for shape in shapes])][:2]
    X, story = rng.normal(size=(m, n)), [f"{m} x {n}"]
    form = pick(rng, np.asarray, np.asarray, np.asfortranarray, sparse.csr_array)
    form = sparse.csr_array if m * n > 10**6 else form
    if form is sparse.csr_array:
        X *= rng.random((m, n)) < (0.005 if m * n > 10**6 else 0.3 if n < 1000 else 0.1)
        story.append("sparse")
    draw_flaws(X, rng, [smooth_columns, correlated_columns, heavy_tails, rare_levels], story)
    draw_flaws(X, rng, [all_dummies], story)
    signal = X[:, :N_FLAWED] / np.sqrt(min(n, N_FLAWED))
    y = draw_y(signal * pick(rng, 0.3, 1, 4), rng)
    draw_flaws(X, rng, [mixed_units, timestamps, dependent_columns], story)
    if rng.random() < 0.4:
        story.append(codes(X, y, rng))
    counts = rng.integers(0, 4, m) * 1.0
    weights = pick(rng, None, None, None, counts, rng.lognormal(0, 2, m), np.full(m, 1e4))
    if weights is counts:
        counts[:4] = 1
    alpha, fit_intercept = pick(rng, *alphas), rng.random() < 0.85
    story += [f"alpha={alpha:g}", "weights" * (weights is not None), "origin" * (not fit_intercept)]
    return Table(X, y, weights, alpha, fit_intercept, form, ", ".join(filter(None, story)))


def classes(signal, rng):
    k = pick(rng, 2, 2, 2, 3, 4)
    scores = signal @ rng.normal(size=(signal.shape[1], k)) + rng.gumbel(size=(len(signal), k))
    scores[:, 0] += pick(rng, 0, 0, -4)  # a rare outcome
    return np.append(np.arange(k), scores.argmax(axis=1)[k:])


def amounts(signal, rng):
    noise = rng.normal(size=len(signal)) * pick(rng, 0, 0.01, 1)
    return signal @ rng.normal(size=signal.shape[1]) + noise + pick(rng, 0, 0, 1e6)


def logistic_table(seed):
    # Rows, columns and how often: the large ones reach sampled Hessians, and fits with none.
    shapes = [(40, 3, 0.15), (300, 6, 0.35), (2000, 12, 0.25), (600, 40, 0.08), (30, 100, 0.1)]
    shapes += [(30_000, 5, 0.04), (50, 6000, 0.03)]
    return table(seed, shapes, classes, [1e4, 1, 1, 1, 1e-2, 1e-4, 1e-8, 0, 0, 0])


def least_squares_table(seed):
    # The largest is always sparse, and solved by iteration.
    shapes = [(20, 3, 0.1), (300, 8, 0.3), (3000, 30, 0.15), (60, 55, 0.1), (30, 100, 0.2)]
    shapes += [(100, 400, 0.14), (4000, 700, 0.01)]
    return table(seed, shapes, amounts, [1e4, 1, 1, 1e-4, 1e-12, 0, 0, 0, 0])


def amounts_table(seed):
    """With its Tweedie power, which is None for proportions, and its offset."""
    rng = np.random.default_rng([seed, 3])
    power, base = pick(rng, 1, 1, 1, 1.2, 1.5, 1.9, 2, 2, None, None), pick(rng, -3, 0, 0, 3, 12)
    unit, spread = pick(rng, 1, 1, 1, 1e-6, 1e6), pick(rng, 0, 0, 1, 3)
    offsets = []

    def draw_y(signal, rng):
        offsets.append(spread * rng.normal(size=len(signal)))
        scores = (signal @ rng.normal(size=signal.shape[1])).clip(-8, 8) + offsets[0]
        if power is None:
            trials = rng.integers(1, pick(rng, 2, 5, 1000), len(signal))
            y = rng.binomial(trials, 1 / (1 + np.exp(-scores - min(base, 3)))) / trials
            return np.append([0.0, 1.0], y[2:])
        mean = np.exp(scores + base)
        if power == 2:
            return unit * mean * rng.gamma(pick(rng, 0.3, 5, 1e4), size=len(mean))
        counts = np.append(1, rng.poisson(mean ** (2 - power))[1:])
        return unit * (counts * 1.0 if power == 1 else rng.gamma(2 * counts) * mean ** (power - 1))

    shapes = [(40, 3, 0.15), (300, 6, 0.35), (2000, 12, 0.25), (600, 40, 0.1), (30, 100, 0.1)]
    found = table(seed, [*shapes, (30_000, 5, 0.05)], draw_y, [1, 1, 1e-2, 1e-4, 1e-8, 0, 0, 0])
    if len(found.y) == 600 and rng.random() < 0.5:
        found = with_levels(found, seed)._replace(y=found.y)
    story = f"{found.story}, power {power}, base {base}, unit {unit:g}, offsets of {spread}"
    return found._replace(story=story), power, offsets[0] if spread else None


def with_levels(table, seed):
    """The table as a frame with categorical columns, whose indicators are appended to X."""
    rng, (m, n) = np.random.default_rng([seed, 1]), table.X.shape
    size = pick(rng, 4, 20, 110, 140)
    shares = np.geomspace(1, pick(rng, 1, 0.1, 1e-3), size)
    first = rng.choice(size, m, p=shares / shares.sum())
    kinds = {
        "crossed": rng.integers(0, pick(rng, 3, 30, 105), m),
        "nested": rng.integers(0, pick(rng, 5, 60), size)[first],
        "repeated": size - first,
        "split": first % 3 * 40 + rng.integers(0, 40, m),  # three groups that share no level
        "constant": np.zeros(m, int),
        "nearly constant": (np.arange(m) > 1) * 1,
        "telling": (table.y > np.median(table.y)) * 2 + rng.integers(0, 4, m),
        "of a number": np.argsort(np.argsort(table.X[:, 0])) * 7 // m,
    }
    chosen = [kind for kind in kinds if rng.random() < 0.25]
    codes = np.array([first, *(kinds[kind] for kind in chosen)])
    X, y = table.X.copy(), table.y
    if rng.random() < 0.2:  # a property of the level
        X[:, -1] = X[first, -1] if m > size else X[:, -1]
    if table.weights is not None:  # without a penalty, a level needs a row with weight
        codes[:, table.weights == 0] = codes[:, :1]
    if y.dtype.kind == "f":
        y = y + rng.normal(size=size)[codes[0]]
    indicators = [column[:, None] == np.unique(column) for column in codes]

    def form(X):
        levels = {n + j: pd.Categorical(column) for j, column in enumerate(codes)}
        return pd.concat([pd.DataFrame(X[:, :n]), pd.DataFrame(levels)], axis=1)

    story = ", ".join([table.story, f"{size} levels", *chosen])
    return table._replace(X=np.hstack([X, *indicators]), y=y, form=form, story=story)


def logistic_frame(seed):
    shapes = [(300, 3, 0.3), (1500, 6, 0.7)]
    return with_levels(table(seed, shapes, classes, [1e4, 1, 1, 1, 1e-2, 1e-4, 0, 0]), seed)


def least_squares_frame(seed):
    shapes = [(100, 3, 0.1), (400, 3, 0.3), (2000, 8, 0.6)]
    return with_levels(table(seed, shapes, amounts, [1e4, 1, 1, 1e-4, 1e-12, 0, 0, 0, 0]), seed)


class Net(NamedTuple):
    l1_ratio: float
    share: float  # of the alpha at which ordinary columns begin to enter
    factors: np.ndarray
    standardize: bool
    positive: bool


def net_for(table, seed):
    """An elastic net for the columns that the model is given."""
    rng, n = np.random.default_rng([seed, 2]), table.form(table.X).shape[1]
    factors = np.ones(n)
    if rng.random() < 0.3:
        factors[some_columns(table.X[:, :n], rng, 3)] = rng.choice([0, 0.1, 5], min(n, 3))
    l1_ratio, share = pick(rng, 1, 1, 1, 0.5, 0.05, 0), pick(rng, 0.5, 0.1, 0.01, 1e-3, 1e-5)
    return Net(l1_ratio, share, factors, rng.random() < 0.3, rng.random() < 0.2)
