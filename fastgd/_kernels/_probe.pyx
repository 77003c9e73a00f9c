# Compiled for the baseline, so that it runs anywhere. It checks every feature that setup.py's flags
# enable; the compiler's builtin also checks that the operating system saves the wide registers.

cdef extern from *:
    """
    #ifdef FASTGD_X86_PATHS
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    """
    bint has_avx2 '(HAS("popcnt") && HAS("sse4.2") && HAS("avx") && HAS("avx2") && HAS("fma"))'
    bint has_avx512 '(HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl"))'


def supported_paths():
    """The kernel builds that this processor can run, narrowest first."""
    return ("baseline", "avx2", "avx512")[:1 + has_avx2 + (has_avx2 and has_avx512)]
