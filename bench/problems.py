"""Problems for the estimators. Each function returns X, y and C."""

import numpy as np
from scipy import ndimage, sparse
from sklearn import datasets


def labels(X, n_classes, strength, rng, bias=0.0):
    """Classes drawn from a softmax model whose scores have this standard deviation."""
    scores = X @ rng.normal(size=(X.shape[1], n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0) * strength
    scores[:, -1] += bias
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def correlated(m, n, n_classes=2, C=1.0, bias=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n)) @ (rng.normal(size=(n, n)) * np.geomspace(1, 0.03, n)[:, None])
    return X, labels(X, n_classes, 1.5, rng, bias), C


def wide():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5000))
    return X, labels(X, 2, 3.0, rng), 1.0


def text_like(m=100_000, n=50_000, n_classes=2):
    """About 50 words a row, with Zipf frequencies."""
    rng = np.random.default_rng(0)
    words = (n ** rng.random(60 * m)).astype(np.int32) - 1
    rows = np.arange(m, dtype=np.int32).repeat(60)
    X = sparse.csr_matrix((rng.random(60 * m) / 4, (rows, words)), shape=(m, n))
    return X, labels(X, n_classes, 2.0, rng), 1.0


def mixed_units():
    """Columns in units from 0.01 to 10,000, beside one-hot columns of which many are rare."""
    rng = np.random.default_rng(0)
    numbers = rng.lognormal(size=(100_000, 12))
    levels = rng.choice(60, 100_000, p=(p := np.geomspace(1, 3e-4, 60)) / p.sum())
    X = np.hstack([numbers, np.eye(60)[levels]])
    y = labels(X, 2, 2.0, rng)
    X[:, :12] *= np.geomspace(0.01, 1e4, 12)
    return X, y, 1.0


def sorted_by_class():
    X, y, C = correlated(200_000, 40, 3)
    order = np.argsort(y, kind="stable")
    return X[order], y[order], C


def image_like(m=20_000):
    """Blurred 28 x 28 blobs around ten templates, with pixels in [0, 1] and a blank border."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 10, m)
    images = rng.normal(size=(m, 28, 28)) + 0.22 * rng.normal(size=(10, 28, 28))[y]
    images = ndimage.gaussian_filter(images, (0, 1.5, 1.5)) * 5
    window = np.hanning(28)
    return (images + 2.5 * np.outer(window, window) - 2).clip(0, 1).reshape(m, -1), y, 1.0


LOGISTIC = {
    "breast cancer, unscaled": lambda: (*datasets.load_breast_cancer(return_X_y=True), 1.0),
    "digits, unscaled": lambda: (*datasets.load_digits(return_X_y=True), 1.0),
    "500,000 x 28, correlated": lambda: correlated(500_000, 28),
    "100,000 x 54, 7 classes": lambda: correlated(100_000, 54, 7),
    "2,000 x 5,000": wide,
    "sparse 100,000 x 50,000": text_like,
    "100,000 x 72, mixed units and rare one-hot": mixed_units,
    "200,000 x 40, 3 classes, sorted by class": sorted_by_class,
    "300,000 x 30, 1% positives": lambda: correlated(300_000, 30, bias=-6.4),
    "20,000 x 784, image-like, 10 classes": image_like,
    "20,000 x 200, weak penalty": lambda: correlated(20_000, 200, C=1e4),
    "20,000 x 200, strong penalty": lambda: correlated(20_000, 200, C=1e-4),
}
