/* The CUDA plugin, which implements gpu_driver.h on the CUDA runtime. Copies that block use the
 * calling thread's own default stream, so that one thread never waits for another's copy. */
#include "loaders/devices/gpu_driver.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <cub/block/block_reduce.cuh>
#include <cuda.h>
#include <cuda_fp16.h>
#include <dlfcn.h>
#include <mutex>

namespace {

/* Converts a CUDA error into a message. It also clears the thread's last error, which a user's tile
 * function would otherwise mistake for its own. */
const char *problem_of(cudaError_t error) {
    if (!error)
        return nullptr;
    cudaGetLastError();
    return cudaGetErrorString(error);
}

/* Batches are read ahead while the program runs, and it may be capturing a CUDA graph. By default,
 * a call that allocates or waits on any other thread would invalidate that capture. Such calls are
 * allowed while this object exists. */
class relaxed_capture {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;

  public:
    relaxed_capture() { problem_of(cudaThreadExchangeStreamCaptureMode(&mode)); }
    ~relaxed_capture() { problem_of(cudaThreadExchangeStreamCaptureMode(&mode)); }
};

const char *count(int *out) {
    int driver = 0;
    if (!cudaDriverGetVersion(&driver) && !driver)
        return "no NVIDIA driver is installed";
    return problem_of(cudaGetDeviceCount(out));
}

/* Gives the GPU's total memory. Asking for its free memory would create a context on that GPU. */
const char *capacity(size_t *out, int device) {
    cudaDeviceProp properties{};
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    *out = properties.totalGlobalMem;
    return problem_of(error);
}

const char *pci_address(char *out, int size, int device) {
    return problem_of(cudaDeviceGetPCIBusId(out, size, device));
}

const char *name(char *out, int size, int device) {
    cudaDeviceProp properties{};
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    std::snprintf(out, size, "%s", properties.name);
    return problem_of(error);
}

int cuda_version() {
    int version = 0;
    problem_of(cudaDriverGetVersion(&version));
    return version;
}

/* Looks up a function of the driver API. The runtime API's equivalents would create a context,
 * which takes time and GPU memory. */
void *driver_function(const char *name) {
    static void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    return dlsym(library, name);
}
#define DRIVER_FUNCTION(name) reinterpret_cast<decltype(name) *>(driver_function(#name))

/* Managed memory counts as host memory, because the host can write to it. */
int locate(const void *memory) {
    static auto *get_attributes = DRIVER_FUNCTION(cuPointerGetAttributes);
    unsigned type = 0;
    unsigned is_managed = 0;
    int device = -1;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                        CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &is_managed, &device};
    bool known = !get_attributes(3, attributes, values, reinterpret_cast<CUdeviceptr>(memory));
    return known && type == CU_MEMORYTYPE_DEVICE && !is_managed ? device : -1;
}

void *save() {
    static auto *get = DRIVER_FUNCTION(cuCtxGetCurrent);
    CUcontext context = nullptr;
    get(&context);
    return context;
}

void restore(void *saved) {
    static auto *set = DRIVER_FUNCTION(cuCtxSetCurrent);
    set(static_cast<CUcontext>(saved));
}

const char *use(int device) { return problem_of(cudaSetDevice(device)); }

const char *available(size_t *out) {
    size_t total = 0;
    return problem_of(cudaMemGetInfo(out, &total));
}

const char *allocate(void **out, size_t size) {
    relaxed_capture relaxed;
    return problem_of(cudaMalloc(out, size));
}

void release(void *memory) { problem_of(cudaFree(memory)); }

static_assert(sizeof(gpu_ipc_handle) == sizeof(cudaIpcMemHandle_t), "the sizes must match");

const char *share(gpu_ipc_handle *out, void *memory) {
    cudaIpcMemHandle_t handle{};
    cudaError_t error = cudaIpcGetMemHandle(&handle, memory);
    std::memcpy(out, &handle, sizeof handle);
    return problem_of(error);
}

const char *attach(void **out, const gpu_ipc_handle *shared) {
    cudaIpcMemHandle_t handle;
    std::memcpy(&handle, shared, sizeof handle);
    return problem_of(cudaIpcOpenMemHandle(out, handle, cudaIpcMemLazyEnablePeerAccess));
}

void detach(void *memory) { problem_of(cudaIpcCloseMemHandle(memory)); }

const char *pin(void *memory, size_t size) {
    relaxed_capture relaxed;
    return problem_of(cudaHostRegister(memory, size, cudaHostRegisterDefault));
}

int is_pinned(const void *memory) {
    cudaPointerAttributes attributes{};
    return !problem_of(cudaPointerGetAttributes(&attributes, memory)) &&
           attributes.type == cudaMemoryTypeHost;
}

void unpin(void *memory) { problem_of(cudaHostUnregister(memory)); }

const char *stream_open(void **out) {
    cudaStream_t stream = nullptr;
    cudaError_t error = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    *out = stream;
    return problem_of(error);
}

const char *upload(void *stream, void *to, const void *from, size_t size) {
    return problem_of(
        cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, static_cast<cudaStream_t>(stream)));
}

const char *stream_wait(void *stream) {
    relaxed_capture relaxed;
    return problem_of(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)));
}

void stream_close(void *stream) {
    problem_of(cudaStreamDestroy(static_cast<cudaStream_t>(stream)));
}

/* A thread that waits for the event sleeps, and does not spin. */
const char *event_open(void **out) {
    cudaEvent_t event = nullptr;
    cudaError_t error =
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync);
    *out = event;
    return problem_of(error);
}

/* cuCtxRecordEvent records the work of every stream without waiting. It is in drivers for CUDA 12.5
 * and later. With an older driver the only way is to wait for that work. */
const char *event_record(void *opaque, int on_all_streams) {
    static auto *record_context =
        reinterpret_cast<CUresult (*)(CUcontext, CUevent)>(driver_function("cuCtxRecordEvent"));
    auto *event = static_cast<cudaEvent_t>(opaque);
    if (!on_all_streams)
        return problem_of(cudaEventRecord(event, cudaStreamLegacy));
    if (record_context && !record_context(static_cast<CUcontext>(save()), event))
        return nullptr;
    return problem_of(cudaDeviceSynchronize());
}

int event_is_complete(void *event) {
    relaxed_capture relaxed;
    return !problem_of(cudaEventQuery(static_cast<cudaEvent_t>(event)));
}

const char *event_wait(void *event) {
    relaxed_capture relaxed;
    return problem_of(cudaEventSynchronize(static_cast<cudaEvent_t>(event)));
}

void event_close(void *event) { problem_of(cudaEventDestroy(static_cast<cudaEvent_t>(event))); }

const char *copy_and_wait(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
    cudaError_t error = cudaMemcpyAsync(to, from, size, kind, cudaStreamPerThread);
    return problem_of(error ? error : cudaStreamSynchronize(cudaStreamPerThread));
}

const char *copy(void *to, const void *from, size_t size) {
    return copy_and_wait(to, from, size, cudaMemcpyDeviceToDevice);
}

const char *download(void *to, const void *from, size_t size) {
    return copy_and_wait(to, from, size, cudaMemcpyDeviceToHost);
}

constexpr unsigned THREADS = 256;
constexpr unsigned MAX_BLOCKS = 1024;

/* The kernel writes one result for each thread block here, under scratch_mutex. The array is static
 * because allocating one for each tile would synchronise the whole GPU. */
__device__ sums scratch[MAX_BLOCKS];
std::mutex scratch_mutex;

struct bool_byte {
    uint8_t byte;
};

template <char KIND, typename Bits> struct narrow { Bits bits; };
template <char KIND, typename Bits> __device__ double value_of(narrow<KIND, Bits> number) {
    return narrow_value(KIND, number.bits);
}

template <typename T> __device__ double value_of(T number) { return static_cast<double>(number); }
__device__ double value_of(bool_byte number) { return number.byte != 0; }
__device__ double value_of(__half number) { return __half2float(number); }

struct merged {
    __device__ sums operator()(sums a, const sums &b) const {
        sums_merge(&a, b);
        return a;
    }
};

/* Each thread block stores its own sums, and the host merges them in order. The result therefore
 * does not depend on the order in which the blocks run. */
template <typename T> __global__ void add_blocks(sums *out, const T *numbers, size_t length) {
    sums own = sums_empty();
    size_t stride = size_t{gridDim.x} * THREADS;
    for (size_t i = size_t{blockIdx.x} * THREADS + threadIdx.x; i < length; i += stride) {
        double number = value_of(numbers[i]);
        bool is_nan = isnan(number);
        sums_merge(&own, sums{1, is_nan, is_nan ? 0 : number, number, number});
    }
    using reduction = cub::BlockReduce<sums, THREADS>;
    __shared__ typename reduction::TempStorage storage;
    sums all = reduction(storage).Reduce(own, merged{});
    if (threadIdx.x == 0)
        out[blockIdx.x] = all;
}

template <typename T> const char *add_as(sums *total, const void *data, size_t length) {
    auto blocks = static_cast<unsigned>(std::min<size_t>(length / THREADS + 1, MAX_BLOCKS));
    std::lock_guard<std::mutex> lock(scratch_mutex);
    sums *on_device = nullptr;
    if (cudaError_t error = cudaGetSymbolAddress(reinterpret_cast<void **>(&on_device), scratch))
        return problem_of(error);
    add_blocks<<<blocks, THREADS, 0, cudaStreamPerThread>>>(on_device, static_cast<const T *>(data),
                                                            length);
    sums parts[MAX_BLOCKS];
    const char *problem = problem_of(cudaGetLastError());
    if (!problem)
        problem = download(parts, on_device, blocks * sizeof(sums));
    for (unsigned i = 0; !problem && i < blocks; i++)
        sums_merge(total, parts[i]);
    return problem;
}

const char *add(sums *total, const void *data, size_t length, char kind, size_t size) {
    static const struct {
        char kind;
        size_t size;
        const char *(*add)(sums *total, const void *data, size_t length);
    } adders[] = {
        {'b', 1, add_as<bool_byte>},
        {'i', 1, add_as<int8_t>},
        {'i', 2, add_as<int16_t>},
        {'i', 4, add_as<int32_t>},
        {'i', 8, add_as<int64_t>},
        {'u', 1, add_as<uint8_t>},
        {'u', 2, add_as<uint16_t>},
        {'u', 4, add_as<uint32_t>},
        {'u', 8, add_as<uint64_t>},
        {'f', 2, add_as<__half>},
        {'f', 4, add_as<float>},
        {'f', 8, add_as<double>},
        {BFLOAT16, 2, add_as<narrow<BFLOAT16, uint16_t>>},
        {E4M3FN, 1, add_as<narrow<E4M3FN, uint8_t>>},
        {E4M3FNUZ, 1, add_as<narrow<E4M3FNUZ, uint8_t>>},
        {E5M2, 1, add_as<narrow<E5M2, uint8_t>>},
        {E5M2FNUZ, 1, add_as<narrow<E5M2FNUZ, uint8_t>>},
        {E8M0FNU, 1, add_as<narrow<E8M0FNU, uint8_t>>},
    };
    for (const auto &adder : adders)
        if (adder.kind == kind && adder.size == size)
            return adder.add(total, data, length);
    return "it has no kernel for this dtype";
}

} // namespace

extern "C" const gpu_driver rchan_gpu_driver = {
    GPU_DRIVER_VERSION,
    count,
    capacity,
    pci_address,
    name,
    cuda_version,
    locate,
    save,
    restore,
    use,
    available,
    allocate,
    release,
    share,
    attach,
    detach,
    pin,
    is_pinned,
    unpin,
    stream_open,
    upload,
    stream_wait,
    stream_close,
    event_open,
    event_record,
    event_is_complete,
    event_wait,
    event_close,
    copy,
    download,
    add,
};
