/* The GPU half of load_tiles.c. Before rchan calls a tile function, it makes the GPU that has the
 * tile the thread's current device, so this code need not choose one. */
#include <rchan/rchan.h>

__global__ static void count_kernel(unsigned long long *total, const float *numbers, size_t count,
                                    float threshold) {
    unsigned long long above = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        above += numbers[i] > threshold;
    atomicAdd(total, above);
}

extern "C" rchan_status count_on_gpu(uint64_t *out, const float *numbers, size_t count,
                                     float threshold) {
    unsigned long long *total = nullptr;
    cudaError_t error = cudaMalloc(&total, sizeof *total);
    if (!error)
        error = cudaMemset(total, 0, sizeof *total);
    if (!error) {
        count_kernel<<<256, 256>>>(total, numbers, count, threshold);
        error = cudaGetLastError();
    }
    if (!error)
        error = cudaMemcpy(out, total, sizeof *total, cudaMemcpyDeviceToHost);
    cudaFree(total);
    return error ? rchan_fail("CUDA failed: %s", cudaGetErrorString(error)) : RCHAN_OK;
}
