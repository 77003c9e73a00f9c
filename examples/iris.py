"""Classify iris flowers four ways, and time each beside plain numpy."""

import sys
import timeit
from pathlib import Path

import matplotlib
import numpy as np
import seaborn
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import fastgd
from fastgd import reference


def best_milliseconds(train):
    return 1000 * min(timeit.repeat(train, number=1, repeat=3))


def report_descent(name, X, y):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.33, random_state=42)

    def train(library):
        return library.lr_train_multi_class(X_train, y_train, 0.9, 1500, 0.01, verbose=False)

    theta, classes = train(fastgd)
    accuracy = np.mean(classes[fastgd.lr_predict_prob_all(theta, X_test).argmax(axis=1)] == y_test)
    fast, plain = (best_milliseconds(lambda lib=lib: train(lib)) for lib in (fastgd, reference))
    print(f"{name:34}{accuracy:9.2f}{fast:10.2f}{plain:14.1f}")


def report_estimator(name, model, X, y):
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.33, random_state=42)
    milliseconds = best_milliseconds(lambda: model.fit(X_train, y_train))
    print(f"{name:34}{model.score(X_test, y_test):9.2f}{milliseconds:10.2f}")


def main(folder):
    iris = load_iris(as_frame=True)
    X, species = iris.data, iris.target_names[iris.target]

    fastgd.show_config()
    print(f"\n{'model':34}{'accuracy':>9}{'ms':>10}{'reference ms':>14}")
    report_descent("descent, all features", X, species)
    report_descent("descent, the two widths", X.filter(like="width"), species)
    report_estimator(
        "scikit-learn's LogisticRegression", linear_model.LogisticRegression(), X, species
    )
    report_descent("descent, with squares", np.hstack([X, X**2]), species)
    report_estimator("fastgd.LogisticRegression", fastgd.LogisticRegression(), X, species)

    matplotlib.use("Agg")
    folder.mkdir(parents=True, exist_ok=True)
    seaborn.pairplot(X.assign(species=species), hue="species").savefig(folder / "iris_pairs.png")
    print(f"\nSaved {folder / 'iris_pairs.png'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "output")
