"""Predict the progress of diabetes from ten measurements in their own units."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import fastgd


def main(folder):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=42)

    descent = fastgd.Regressor(seed=0, normalize=True)
    models = {
        "fastgd.Regressor(normalize=True)": descent,
        "fastgd.LinearRegression": fastgd.LinearRegression(),
        "scikit-learn's LinearRegression": linear_model.LinearRegression(),
    }
    print(f"{'model':34}{'train R2':>10}{'test R2':>10}")
    for name, model in models.items():
        model.fit(X_train, y_train)
        print(f"{name:34}{model.score(X_train, y_train):10.3f}{model.score(X_test, y_test):10.3f}")

    try:
        fastgd.Regressor(seed=0).fit(X_train, y_train)
    except fastgd.DivergenceError as error:
        print(f"\nWithout normalize, DivergenceError: {error}")

    figure = Figure(figsize=(7, 5), layout="constrained")
    descent.plot(ax=figure.subplots())
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "regression_cost.png")
    print(f"\nSaved {folder / 'regression_cost.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output")
