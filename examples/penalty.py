"""Choose the penalty of a sparse logistic model: its path, and its cross-validation curve.

Usage: python examples/penalty.py [folder for the picture]
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from fastgd import LogisticRegression, LogisticRegressionCV, fit_path


def main(folder: Path) -> None:
    # Wolberg, Street and Mangasarian's 30 measurements of cell nuclei, in units of all sizes.
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)

    path = fit_path(LogisticRegression(l1_ratio=1, standardize=True), X, y)
    model = LogisticRegressionCV(Cs=1 / path.alphas, l1_ratios=[1], standardize=True, cv=10).fit(
        X, y
    )

    kept = model.coef_names_[model.coef_[0] != 0]
    print(f"C = {model.C_:.2f} keeps {len(kept)} of {X.shape[1]} columns: {', '.join(kept)}")
    print(f"Test accuracy: {model.score(X_test, y_test):.2f}")

    figure = Figure(figsize=(12, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    # The coefficients are in the columns' own units, so compare them per standard deviation.
    dataclasses.replace(path, coefs=path.coefs * np.std(X.to_numpy(), axis=0)).plot(left)
    left.set(title="The L1 path", ylabel="log odds per standard deviation")
    left.axvline(1 / model.C_, color="0.3", linestyle="--")
    model.plot(right).set(title="Ten-fold cross-validation")
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "penalty.png")
    print(f"Saved {folder / 'penalty.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output")
