// Kernels that move each value once. Counts and widths are in vectors.

// `function` is an `Activation`, and `factor` may be null.
KERNEL activate(Vector* out, const Vector* x, const Vector* factor, long long count, int function) {
    long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    Vector values = x[index], factors;
    if (factor) factors = factor[index];
    EACH_LANE {
        float v = widen(values.at[lane]);
        float gate = function == 1 ? 0.5f + 0.5f * erff(v * 0.70710678f)
                                   : sigmoid(v * (function == 0   ? 1
                                                  : function == 2 ? 1.5957692f * (1 + 0.044715f * v * v)
                                                                  : 1.702f));
        values.at[lane] = narrow(v * gate * (factor ? widen(factors.at[lane]) : 1));
    }
    out[index] = values;
}

// The 3×3 patches of `count` output pixels, from pixel `first` on. The image is doubled if `doubling` is 1.
KERNEL patches(Vector* __restrict__ out, const Vector* __restrict__ x, int first, int count, int height, int width,
               int channels, int out_height, int out_width, int stride, int doubling) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, patch = index / channels, channel = index % channels;
    if (patch >= count) return;
    unsigned line = (first + patch) / out_width, column = (first + patch) % out_width;
    x += (size_t)(line / out_height) * height * width * channels + channel;
    Vector taps[9] = {};
    UNROLLED for (int tap = 0; tap < 9; tap++) {
        // Above and left of the image these wrap around, and so are also too large.
        unsigned v = (line % out_height * stride + tap / 3 - 1) >> doubling;
        unsigned u = (column * stride + tap % 3 - 1) >> doubling;
        if (v < height && u < width) taps[tap] = x[((size_t)v * width + u) * channels];
    }
    UNROLLED for (int tap = 0; tap < 9; tap++) out[((size_t)patch * 9 + tap) * channels + channel] = taps[tap];
}
