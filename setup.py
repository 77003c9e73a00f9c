"""Build the kernels once for each instruction set. Everything else is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("fastgd/_kernels")
# macOS cross-builds name their target in ARCHFLAGS.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
MSVC = sysconfig.get_platform().startswith("win")
X86_PATHS = "x86_64" in TARGET and "arm64" not in TARGET

# _probe.pyx must check every feature named here.
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
PATHS: dict[str, list[str]] = {"baseline": []}
if X86_PATHS:
    # The generic tuning loads a vector again for each use, which slows the products by a tenth.
    PATHS |= {"avx2": [*AVX2, "-mtune=skylake"], "avx512": AVX512}

# Never -march=native, which breaks wheels, nor -ffast-math, which drops the NaN checks and can
# change the floating-point mode of the whole process.
GNU_FLAGS = [
    "-O3",
    "-std=c++17",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fvisibility=hidden",
    # The tile products are only fast when inlined with their constant block sizes.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]
FLAGS = ["/O2", "/std:c++17"] if MSVC else GNU_FLAGS
MACROS = [
    ("Py_LIMITED_API", "0x030B0000"),
    ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
    *([("FASTGD_X86_PATHS", "1")] if X86_PATHS else []),
]


def extension(name: str, flags: list[str]) -> Extension:
    return Extension(
        f"fastgd._kernels._{name}",
        [(KERNELS / f"_{name}.pyx").as_posix()],
        depends=[(KERNELS / "simd/vector.h").as_posix()],
        include_dirs=[KERNELS.as_posix(), np.get_include()],
        define_macros=MACROS,
        extra_compile_args=FLAGS + flags,
        language="c++",
        py_limited_api=True,
    )


setup(
    ext_modules=cythonize(
        [extension("probe", []), *(extension(name, flags) for name, flags in PATHS.items())],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
