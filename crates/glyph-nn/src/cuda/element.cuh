// Starts every kernel's source. F32, F16 or BF16 is defined, and LANES: how many elements a thread moves at once.
// There are no includes, so NVRTC needs no headers.

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define EACH_LANE UNROLLED for (int lane = 0; lane < LANES; lane++)
#define NEVER __int_as_float(0xff800000)  // The score of a hidden key: minus infinity.

#ifdef F32
typedef float Element;
INLINE float widen(Element x) { return x; }
INLINE Element narrow(float x) { return x; }
#else
#ifdef F16
#define TYPE "f16"
#else
#define TYPE "bf16"
#endif
typedef unsigned short Element;

INLINE float widen(Element x) {
#ifdef F16
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
#else
    return __uint_as_float(unsigned(x) << 16);
#endif
}

INLINE Element narrow(float x) {
    Element rounded;
    asm("cvt.rn." TYPE ".f32 %0, %1;" : "=h"(rounded) : "f"(x));
    return rounded;
}
#endif

struct alignas(LANES * sizeof(Element)) Vector {
    Element at[LANES];
};

INLINE float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

// Over each THREADS neighbours in a warp.
template <int THREADS = 32>
INLINE float warp_sum(float x) {
    UNROLLED for (int step = THREADS / 2; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
    return x;
}

template <int THREADS = 32>
INLINE float warp_max(float x) {
    UNROLLED for (int step = THREADS / 2; step; step /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, step));
    return x;
}

// Over a block of whole warps, in a fixed order, so that a seed always gives the same picture.
template <float (*OVER_WARP)(float)>
INLINE float over_block(float x, float neutral) {
    __shared__ float of_warp[32];
    x = OVER_WARP(x);
    __syncthreads();
    of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    return OVER_WARP(threadIdx.x % 32 < blockDim.x / 32 ? of_warp[threadIdx.x % 32] : neutral);
}
