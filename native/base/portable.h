#pragma once

// Marks arithmetic that the CPU and CUDA paths share.
#ifdef __CUDACC__
#define SF_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define SF_HOST_DEVICE inline __attribute__((always_inline))
#endif

// Marks a loop that the compiler vectorises. NEON is always there on arm64; on x86-64 the loader picks AVX2 or SSE2.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define SF_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define SF_VECTORISED __attribute__((noinline))
#endif
