// Norms, with their statistics in f32. Widths are in vectors.

// A warp for each row. It is LayerNorm with a bias, and RMSNorm without.
KERNEL row_norm(Vector* __restrict__ out, const Vector* __restrict__ x, const Vector* __restrict__ weight,
                const Vector* __restrict__ bias, int rows, int width, float epsilon) {
#define EACH_COLUMN _Pragma("unroll 5") for (int column = threadIdx.x; column < width; column += 32)
    size_t row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    x += row * width, out += row * width;
    float mean = 0, squares = 0;
    if (bias) {
        EACH_COLUMN {
            Vector values = x[column];
            EACH_LANE mean += widen(values.at[lane]);
        }
        mean = warp_sum(mean) / (width * LANES);
    }
    EACH_COLUMN {
        Vector values = x[column];
        EACH_LANE squares += (widen(values.at[lane]) - mean) * (widen(values.at[lane]) - mean);
    }
    float scale = rsqrtf(warp_sum(squares) / (width * LANES) + epsilon);
    EACH_COLUMN {
        Vector values = x[column], gains = weight[column], shifts = bias ? bias[column] : Vector{};
        EACH_LANE {
            float normed = (widen(values.at[lane]) - mean) * scale;
            values.at[lane] = narrow(normed * widen(gains.at[lane]) + widen(shifts.at[lane]));
        }
        out[column] = values;
    }
}

// GroupNorm is three kernels. In the first and last a thread keeps to one vector of channels, and the grid is
// [channels, bands of pixels, images].
#define EACH_PIXEL \
    _Pragma("unroll 4") for (size_t pixel = blockIdx.y * blockDim.y + threadIdx.y; pixel < pixels; \
                             pixel += gridDim.y * blockDim.y)

// Sums are taken around a group's first value, so that a large mean does not swamp the variance.
INLINE float pivot(const Vector* image, int channel, int group_width) {
    return widen(((const Element*)image)[channel / group_width * group_width]);
}

// `sums` is [images, bands, channels]: of the values, and of their squares.
KERNEL group_sums(float2* __restrict__ sums, const Vector* __restrict__ x, int pixels, int width, int group_width) {
    extern __shared__ float2 of_thread[];
    int column = min(blockIdx.x * blockDim.x + threadIdx.x, width - 1);
    x += (size_t)blockIdx.z * pixels * width;
    float pivots[LANES];
    float2 own[LANES] = {};
    EACH_LANE pivots[lane] = pivot(x, column * LANES + lane, group_width);
    EACH_PIXEL {
        Vector values = x[pixel * width + column];
        EACH_LANE {
            float value = widen(values.at[lane]) - pivots[lane];
            own[lane].x += value, own[lane].y += value * value;
        }
    }
    EACH_LANE of_thread[(threadIdx.y * LANES + lane) * blockDim.x + threadIdx.x] = own[lane];
    __syncthreads();
    for (int lane = threadIdx.y; lane < LANES; lane += blockDim.y) {
        float2 total = {};
        for (int row = 0; row < blockDim.y; row++) {
            float2 part = of_thread[(row * LANES + lane) * blockDim.x + threadIdx.x];
            total.x += part.x, total.y += part.y;
        }
        sums[((size_t)(blockIdx.z * gridDim.y + blockIdx.y) * width + column) * LANES + lane] = total;
    }
}

// A block for each group of each image. `affine` is [images, channels]: a scale and a shift.
KERNEL group_affine(float2* affine, const float2* sums, const Vector* x, const Element* weight, const Element* bias,
                    int pixels, int width, int group_width, int bands, float epsilon) {
    int channels = width * LANES, first = blockIdx.x * group_width;
    sums += (size_t)blockIdx.y * bands * channels + first;
    float mean = 0, square = 0, count = (float)pixels * group_width;
    _Pragma("unroll 4") for (int index = threadIdx.x; index < bands * group_width; index += blockDim.x) {
        float2 part = sums[index / group_width * channels + index % group_width];
        mean += part.x, square += part.y;
    }
    mean = over_block<warp_sum>(mean, 0) / count, square = over_block<warp_sum>(square, 0) / count;
    float scale = rsqrtf(fmaxf(square - mean * mean, 0) + epsilon);
    mean += pivot(x + (size_t)blockIdx.y * pixels * width, first, group_width);
    for (int channel = first + threadIdx.x; channel < first + group_width; channel += blockDim.x) {
        float gain = scale * widen(weight[channel]);
        affine[(size_t)blockIdx.y * channels + channel] = {gain, widen(bias[channel]) - mean * gain};
    }
}

KERNEL group_apply(Vector* __restrict__ out, const Vector* __restrict__ x, const float2* __restrict__ affine,
                   int pixels, int width, int then_silu) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= width) return;
    x += (size_t)blockIdx.z * pixels * width, out += (size_t)blockIdx.z * pixels * width;
    float2 own[LANES];
    EACH_LANE own[lane] = affine[((size_t)blockIdx.z * width + column) * LANES + lane];
    EACH_PIXEL {
        Vector values = x[pixel * width + column];
        EACH_LANE {
            float value = widen(values.at[lane]) * own[lane].x + own[lane].y;
            values.at[lane] = narrow(then_silu ? value * sigmoid(value) : value);
        }
        out[pixel * width + column] = values;
    }
}
