"""Importing and configuration, each in a new process."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastgd
from fastgd._kernels import supported_paths, threads


def python(*arguments, cwd, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "FASTGD_SIMD"}
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    return result.stdout + result.stderr


def test_the_drop_in_loads_no_heavy_package(tmp_path):
    code = """
import sys
from fastgd import Regressor, lr_train_multi_class
lr_train_multi_class([[0], [1]], [0, 1], verbose=False)
Regressor(normalize=True, tol=1e-6).fit([[0], [1]], [0, 1]).score([[0], [1]], [0, 1])
print({"scipy", "sklearn", "pandas", "matplotlib", "dask"} & set(sys.modules))
"""
    assert python("-c", code, cwd=tmp_path) == "set()\n"


@pytest.mark.parametrize("asked", ["", *supported_paths()])
def test_show_config_names_the_instruction_set(asked, tmp_path):
    code = "import fastgd; fastgd.show_config()"
    text = python("-c", code, cwd=tmp_path, FASTGD_SIMD=asked, OMP_NUM_THREADS="1")
    path = asked or supported_paths()[-1]
    assert text == f"fastgd {fastgd.__version__}\ninstruction set: {path}\nthreads: 1\n"


def test_a_later_change_of_the_environment_takes_no_threads_away(tmp_path):
    code = """
import os, fastgd
before = fastgd.get_num_threads()
os.environ["OMP_NUM_THREADS"] = "1"
print(fastgd.get_num_threads() == before)
"""
    assert python("-c", code, cwd=tmp_path, OMP_NUM_THREADS="2") == "True\n"


def test_an_unavailable_instruction_set_is_a_clear_error(tmp_path):
    text = python("-c", "import fastgd", cwd=tmp_path, FASTGD_SIMD="avx1024")
    assert "ImportError: FASTGD_SIMD=avx1024" in text
    assert "choose from: baseline" in text


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    binaries = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(fastgd.__file__).parent, tmp_path / "fastgd", ignore=binaries)
    assert "make build" in python("-c", "import fastgd", cwd=tmp_path)


@pytest.mark.parametrize(
    ("files", "quota"),
    [
        ({}, None),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
    ],
)
def test_cgroup_quota(files, quota, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert threads._cgroup_quota(str(tmp_path)) == quota


@pytest.mark.parametrize(("count", "error"), [(0, ValueError), (1.5, TypeError), ("2", TypeError)])
def test_bad_thread_counts(count, error):
    with pytest.raises(error, match="n must be"):
        fastgd.set_num_threads(count)


LAYERS = ["_types", "_cached", "_errors", "_kernels", "_data", "_statistics", "_solvers"]


@pytest.mark.parametrize("layer", [*LAYERS[3:], "_input"])
def test_imports_point_down(layer):
    allowed = {layer, *LAYERS[: LAYERS.index("_statistics" if layer == "_input" else layer)]}
    for path in (Path(fastgd.__file__).parent / layer).rglob("*.py"):
        assert set(re.findall(r"from fastgd\.(\w+)", path.read_text("utf-8"))) <= allowed, path
