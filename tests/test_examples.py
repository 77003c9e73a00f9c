"""The examples run without a screen, and print the right figures."""

import subprocess
import sys
from pathlib import Path


def run(example, folder):
    script = Path(__file__).parents[1] / "examples" / example
    return subprocess.check_output([sys.executable, script, folder], cwd=folder, text=True)


def test_iris(tmp_path):
    rows = run("iris.py", tmp_path).split("\n\n")[1].splitlines()[1:]
    assert [row[34:].split()[0] for row in rows] == ["0.92", "0.82", "1.00", "1.00", "1.00"]
    assert (tmp_path / "iris_pairs.png").exists()


def test_regression(tmp_path):
    text = run("regression.py", tmp_path)
    descent, ours, theirs = (row[34:].split() for row in text.splitlines()[1:4])
    assert ours == theirs
    assert abs(float(descent[0]) - float(theirs[0])) < 0.01
    assert "largest stable" in text
    assert (tmp_path / "regression_cost.png").exists()


def test_penalty(tmp_path):
    text = run("penalty.py", tmp_path)
    assert "keeps 10 of 30 columns" in text
    assert "Test accuracy: 0.95" in text
    assert (tmp_path / "penalty.png").exists()


def test_rates(tmp_path):
    (line,) = (row for row in run("rates.py", tmp_path).splitlines() if "smoker[yes]" in row)
    assert line.split()[-3:] == ["1.680", "1.312", "2.152"]  # as statsmodels has them
    assert (tmp_path / "rates.png").exists()
