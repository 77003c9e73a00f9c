"""Models pickled by a release open whole in every later one.

tests/pickles has a folder for each stored format. Never rewrite one; to add the current version's,
run this file as a script.
"""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastgd

FOLDER = Path(__file__).parent / "pickles"
ROWS = np.arange(30)
X = pd.DataFrame({"a": ROWS % 7, "b": ROWS**2 % 11 * 10.0})
Y = (ROWS % 7 + ROWS % 3) // 3
MODELS = {
    "LogisticRegression": fastgd.LogisticRegression(
        C=2.0, multi_class="ovr", tol=1e-9, penalty="l2"
    ),
    "Ridge": fastgd.Ridge(alpha=3.0),
    "LinearRegression": fastgd.LinearRegression(),
    "Regressor": fastgd.Regressor(0.1, 1e-6, seed=1, normalize=True),
}


def output(model, X=X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.pickle")), ids=lambda path: path.stem)
def test_a_stored_model_opens_whole(path):
    stored, fresh = pickle.loads(path.read_bytes()), clone(MODELS[path.stem]).fit(X, Y)
    assert stored.get_params() == fresh.get_params()
    assert vars(stored).keys() >= vars(fresh).keys()
    assert_allclose(output(stored), output(fresh), rtol=1e-7)
    with pytest.raises(ValueError, match="order"):
        stored.predict(X[["b", "a"]])
    assert_allclose(output(stored.fit(X, Y)), output(fresh), rtol=1e-7)


@pytest.mark.parametrize("name", ["LogisticRegression", "Ridge", "LinearRegression"])
def test_a_slope_on_whole_number_categories_stays_a_slope(name):
    """Version 0.1.0 stored the same model for categories as for their values."""
    stored = pickle.loads((FOLDER / "0.1.0" / f"{name}.pickle").read_bytes())
    declared = X.astype({"a": pd.CategoricalDtype([6, 5, 4, 3, 2, 1, 0])})
    assert_allclose(output(stored, declared), output(stored), rtol=1e-13)
    assert (stored.coef_names_.tolist(), stored.categories_) == (["a", "b"], {})
    assert b"fastgd._" not in pickle.dumps(stored.fit(declared, Y))


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_holds_no_kernel_and_no_private_class(name):
    assert list(FOLDER.glob(f"*/{name}.pickle"))
    assert b"fastgd._" not in pickle.dumps(clone(MODELS[name]).fit(X, Y))


@pytest.mark.parametrize("name", MODELS)
def test_buffers_may_come_back_unaligned(name):
    model, buffers = clone(MODELS[name]).fit(X, Y), []
    header = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"." + buffer.raw().tobytes())[1:] for buffer in buffers]
    assert_allclose(output(pickle.loads(header, buffers=shifted)), output(model), rtol=1e-14)


@pytest.mark.parametrize("name", MODELS)
def test_arrays_may_come_back_as_memory_maps(name, tmp_path):
    model = clone(MODELS[name]).fit(X, Y)
    joblib.dump(model, tmp_path / "model")
    assert_allclose(output(joblib.load(tmp_path / "model", mmap_mode="r")), output(model))


if __name__ == "__main__":
    (FOLDER / fastgd.__version__).mkdir()
    for name, model in MODELS.items():
        (FOLDER / fastgd.__version__ / f"{name}.pickle").write_bytes(pickle.dumps(model.fit(X, Y)))
