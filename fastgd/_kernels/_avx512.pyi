from fastgd._kernels._baseline import *  # noqa: F403
