// The one vector type that every kernel is written over. Its width follows the compiler's flags.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__GNUC__) && !defined(FASTGD_ONE_LANE)
#if defined(__AVX512F__)
#define LANES 8
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14
#elif defined(__AVX2__)
#define LANES 4
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6
#else
#define LANES 2
#define EVERY_OTHER(i) i, i + 2
#endif
typedef double Vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t Bits __attribute__((vector_size(8 * LANES)));
#if defined(__clang__)
#define ALTERNATE(a, b, i) __builtin_shufflevector(a, b, EVERY_OTHER(i))
#else
#define ALTERNATE(a, b, i) __builtin_shuffle(a, b, Bits{EVERY_OTHER(i)})
#endif
static inline void prefetch(size_t address) { __builtin_prefetch((const void*)address); }
#else
#define LANES 1
#define ALTERNATE(a, b, i) (i ? b : a)
typedef double Vec;
typedef uint64_t Bits;
static inline void prefetch(size_t) {}
#endif

// One turn of a waiting loop, which leaves the core to its sibling thread.
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
static inline void pause_processor() { _mm_pause(); }
#elif defined(__aarch64__)
static inline void pause_processor() { __asm__ __volatile__("isb"); }
#else
static inline void pause_processor() {}
#endif

#if LANES == 8 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

static inline Vec splat(double x) { return x - Vec{}; }
static inline Bits as_bits(Vec v) { Bits b; std::memcpy(&b, &v, sizeof b); return b; }
static inline Vec from_bits(Bits b) { Vec v; std::memcpy(&v, &b, sizeof v); return v; }
static inline Vec if_less(Vec a, Vec b, Vec yes, Vec no) { return a < b ? yes : no; }
static inline Vec if_equal(Vec a, Vec b, Vec yes, Vec no) { return a == b ? yes : no; }
static inline Vec even_lanes(Vec a, Vec b) { return ALTERNATE(a, b, 0); }
static inline Vec odd_lanes(Vec a, Vec b) { return ALTERNATE(a, b, 1); }
static inline void store(double* p, Vec v) { std::memcpy(p, &v, sizeof v); }
static inline Vec load(const double* p) { Vec v; std::memcpy(&v, p, sizeof v); return v; }

// float16, which not every compiler has. Its bits are moved into a float's, and the bias corrected.
#define AS_FLOAT(h) ((h & 0x8000) << 16 | (h & 0x7fff) << 13 | (((h & 0x7fff) + 0x400) >> 15) * 0x7f800000)
struct Half {
    uint16_t bits;
    operator double() const { uint32_t wide = AS_FLOAT((uint32_t)bits); float f; std::memcpy(&f, &wide, 4); return f * 0x1p112; }
};

// Reads 1 to LANES values, touches no memory beyond them, and zeroes the other lanes.
template <class T> static inline Vec load_first(const T* p, ptrdiff_t n) {
    double wide[LANES];
    for (int i = 0; i < LANES; i++) wide[i] = i < n ? (double)p[i] : 0.0;
    return load(wide);
}
template <class T> static inline Vec load(const T* p) { return load_first(p, LANES); }

// What compilers do not derive from the generic forms. larger and smaller give b if either is NaN.
#if LANES == 8
#include <immintrin.h>
static inline Vec widened(__m128i bytes) { return _mm512_cvtepi64_pd(_mm512_cvtepu8_epi64(bytes)); }
static inline Vec load(const float* p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
static inline Vec load(const uint8_t* p) { return widened(_mm_loadl_epi64((const __m128i*)p)); }
static inline Vec load(const int8_t* p) { return _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i*)p))); }
static inline Vec load(const int16_t* p) { return _mm512_cvtepi32_pd(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)p))); }
static inline Vec load(const uint16_t* p) { return _mm512_cvtepi32_pd(_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i*)p))); }
static inline Vec load(const Half* p) { return _mm512_cvtps_pd(_mm256_maskz_cvtph_ps(255, _mm_loadu_si128((const __m128i*)p))); }
static inline Vec load_first(const double* p, ptrdiff_t n) { return _mm512_maskz_loadu_pd((1 << n) - 1, p); }
static inline Vec load_first(const float* p, ptrdiff_t n) { return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1 << n) - 1, p)); }
static inline Vec load_first(const uint8_t* p, ptrdiff_t n) { return widened(_mm_maskz_loadu_epi8((1 << n) - 1, p)); }
static inline Vec larger(Vec a, Vec b) { return _mm512_max_pd(a, b); }
static inline Vec smaller(Vec a, Vec b) { return _mm512_min_pd(a, b); }
#elif LANES == 4
#include <immintrin.h>
static inline Vec widened(uint32_t bytes) { return from_bits((Bits)_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(bytes)) | as_bits(splat(0x1p52))) - 0x1p52; }
static inline Vec load(const float* p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
static inline Vec load(const uint8_t* p) { uint32_t four; std::memcpy(&four, p, 4); return widened(four); }
static inline Vec load(const int8_t* p) { int four; std::memcpy(&four, p, 4); return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(four))); }
static inline Vec load(const int16_t* p) { return _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_loadl_epi64((const __m128i*)p))); }
static inline Vec load(const uint16_t* p) { return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64((const __m128i*)p))); }
static inline Vec load(const Half* p) { return _mm256_cvtps_pd((__m128)AS_FLOAT((__v4su)_mm_cvtepu16_epi32(_mm_loadl_epi64((const __m128i*)p)))) * 0x1p112; }
static inline Vec load_first(const double* p, ptrdiff_t n) { return _mm256_maskload_pd(p, (__m256i)(Vec{0, 1, 2, 3} < (double)n)); }
static inline Vec load_first(const float* p, ptrdiff_t n) { return _mm256_cvtps_pd(_mm_maskload_ps(p, (__m128i)(__m128{0, 1, 2, 3} < (float)n))); }
static inline Vec load_first(const uint8_t* p, ptrdiff_t n) { return widened(p[0] | (n > 1 ? p[1] << 8 : 0) | (n > 2 ? p[2] << 16 : 0) | (n > 3 ? (uint32_t)p[3] << 24 : 0)); }
static inline Vec larger(Vec a, Vec b) { return _mm256_max_pd(a, b); }
static inline Vec smaller(Vec a, Vec b) { return _mm256_min_pd(a, b); }
#else
static inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }
static inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
#endif
