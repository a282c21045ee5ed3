/* Loads the GPU plugin, and finds and selects devices; see device.h. */
#include "loaders/devices/device.h"

#include "loaders/base/plugin.h"
#include "loaders/base/support.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

#define CUDA_PLUGIN "rchan_cuda.so"

/* These fields are written once, by open_once, and only read afterwards. */
static struct {
    const struct gpu_driver *driver;
    int count;
    char problem[256];
} plugin;

/* Returns NULL if there is a usable GPU, and otherwise the reason why there is none. */
static const char *open_plugin(void) {
    const char *chosen = secure_getenv("RCHAN_GPU_PLUGIN");
    if (!chosen && !plugin_exists(CUDA_PLUGIN))
        return "rchan was built without the CUDA Toolkit";
    plugin.driver = plugin_find(chosen ? chosen : CUDA_PLUGIN, "rchan_gpu_driver");
    if (!plugin.driver)
        return dlerror();
    if (plugin.driver->version != GPU_DRIVER_VERSION)
        return "the GPU plugin is from another version of rchan";
    const char *problem = plugin.driver->count(&plugin.count);
    return problem || plugin.count ? problem : "none is visible";
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void open_once(void) {
    const char *problem = open_plugin();
    snprintf(plugin.problem, sizeof plugin.problem, "%s", problem ? problem : "");
}

rchan_status gpus_find(const struct gpu_driver **driver, int *count) {
    pthread_once(&once, open_once);
    if (plugin.problem[0])
        return rchan_fail_with(RCHAN_UNSUPPORTED, "no GPU can be used: %s", plugin.problem);
    *driver = plugin.driver;
    *count = plugin.count;
    return RCHAN_OK;
}

rchan_status rchan_gpus_available(int *out) {
    const struct gpu_driver *driver = NULL;
    return out ? gpus_find(&driver, out) : fail_null("out");
}

static int is_cuda_driver(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "libcuda.so") != NULL;
}

/* A process can have GPU memory only if it has loaded libcuda or names a plugin of its own. Only
 * then is the plugin opened, because starting CUDA is slow. */
static bool may_have_gpu_memory(void) {
    return (secure_getenv("RCHAN_GPU_PLUGIN") || dl_iterate_phdr(is_cuda_driver, NULL)) &&
           !pthread_once(&once, open_once);
}

struct device device_of(const void *memory) {
    int index = may_have_gpu_memory() && !plugin.problem[0] ? plugin.driver->locate(memory) : -1;
    return index < 0 ? (struct device){0} : (struct device){plugin.driver, index};
}

bool may_miss_gpu_memory(void) { return may_have_gpu_memory() && plugin.problem[0]; }

rchan_status device_check(struct device device, const char *action, const char *problem) {
    if (!problem)
        return RCHAN_OK;
    return rchan_fail_with(strcmp(problem, "out of memory") ? RCHAN_IO : RCHAN_NO_MEMORY,
                           "GPU %d could not %s: %s", device.index, action, problem);
}

rchan_status device_select(struct device device) {
    return device_check(device, "be used", device.gpu ? device.gpu->use(device.index) : NULL);
}

int device_node(struct device device) {
    const rchan_topology *topology = NULL;
    char address[sizeof topology->gpus->pci_address];
    if (!device.gpu || device.gpu->pci_address(address, sizeof address, device.index) ||
        rchan_topology_get(&topology))
        return RCHAN_ANY_NODE;
    for (const rchan_gpu *gpu = topology->gpus; gpu < topology->gpus + topology->gpu_count; gpu++)
        if (!strcasecmp(gpu->pci_address, address))
            return gpu->node;
    return RCHAN_ANY_NODE;
}
