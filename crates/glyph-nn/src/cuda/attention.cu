// Attention of any width and type, without tensor cores.
//
// `queries` and `keys` are those of one sequence, and sequences lie end to end. If `table` is not null there is one
// sequence: `table[query]` is where in the table that query's mask starts, and a mask has a bit for each key.

// A warp for each query of each head. `bias` is null, or [heads, 2·reach + 1] by `key − query`.
KERNEL attend_directly(Element* out, const Element* query, const Element* key, const Element* value,
                       const unsigned* table, const Element* bias, int rows, int queries, int keys, int head_width,
                       int reach, float scale) {
    extern __shared__ float of_warps[];
    int row = blockIdx.x * blockDim.y + threadIdx.y, first_key = row / queries * keys;
    if (row >= rows) return;
    size_t width = gridDim.y * head_width, head = blockIdx.y * head_width;
    float *own = of_warps + threadIdx.y * (2 * head_width + 32), *sums = own + head_width, *shares = sums + head_width;
#define EACH_CHANNEL for (int channel = threadIdx.x; channel < head_width; channel += 32)
    EACH_CHANNEL own[channel] = widen(query[row * width + head + channel]) * scale, sums[channel] = 0;
    float highest = -1e30f, total = 0;
    for (int start = 0; start < keys; start += 32) {
        unsigned seen = table ? table[table[row] + start / 32] : ~0u >> max(0, start + 32 - keys);
        if (!seen) continue;
        __syncwarp();
        float score = NEVER;
        if (seen >> threadIdx.x & 1) {
            int other = first_key + start + threadIdx.x;
            score = bias ? widen(bias[blockIdx.y * (2 * reach + 1) + min(max(other - row, -reach), reach) + reach]) : 0;
            for (int channel = 0; channel < head_width; channel += LANES) {
                Vector part = *(const Vector*)(key + other * width + head + channel);
                EACH_LANE score += own[channel + lane] * widen(part.at[lane]);
            }
        }
        float raised = fmaxf(highest, warp_max(score)), fade = expf(highest - raised);
        shares[threadIdx.x] = expf(score - raised);
        highest = raised, total = total * fade + shares[threadIdx.x];
        __syncwarp();
        EACH_CHANNEL {
            const Element* column = value + (first_key + start) * width + head + channel;
            float sum = sums[channel] * fade;
            UNROLLED for (int step = 0; step < 32; step++) {
                if (seen >> step & 1) sum += shares[step] * widen(column[step * width]);
            }
            sums[channel] = sum;
        }
    }
    total = warp_sum(total);
    EACH_CHANNEL out[row * width + head + channel] = narrow(sums[channel] / total);
}

// A block for each row of scores.
KERNEL softmax(Element* __restrict__ out, const float* __restrict__ scores, int keys, float scale) {
#define EACH_KEY _Pragma("unroll 8") for (int key = threadIdx.x; key < keys; key += blockDim.x)
    scores += (size_t)blockIdx.x * keys, out += (size_t)blockIdx.x * keys;
    float highest = NEVER, total = 0;
    EACH_KEY highest = fmaxf(highest, scores[key]);
    highest = over_block<warp_max>(highest, NEVER);
    EACH_KEY total += expf((scores[key] - highest) * scale);
    float share = 1 / over_block<warp_sum>(total, 0);
    EACH_KEY out[key] = narrow(expf((scores[key] - highest) * scale) * share);
}
