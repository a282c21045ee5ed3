#include "loaders/devices/site.h"

#include "loaders/base/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    char path[PATH_MAX];
    const struct gpu_driver *driver;
    int count;
    char problem[256];
} plugin;

/* Before main, which may change folder: the library's own path can be relative. */
__attribute__((constructor)) static void locate_plugin(void) {
    Dl_info library;
    FREE_AUTO char *path = dladdr(&plugin, &library) ? realpath(library.dli_fname, NULL) : NULL;
    if (path)
        snprintf(plugin.path, sizeof plugin.path, "%.*s/rchan_cuda.so",
                 (int)(strrchr(path, '/') - path), path);
}

static const char *open_plugin(void) {
    const char *chosen = secure_getenv("RCHAN_GPU_PLUGIN");
    if (!chosen && access(plugin.path, F_OK))
        return "rchan was built without the CUDA Toolkit";
    void *library = dlopen(chosen ? chosen : plugin.path, RTLD_NOW | RTLD_LOCAL);
    if (!library || !(plugin.driver = dlsym(library, "rchan_gpu_driver")))
        return dlerror();
    if (plugin.driver->version != GPU_DRIVER_VERSION)
        return "the GPU plugin is from another version of rchan";
    const char *problem = plugin.driver->count(&plugin.count);
    return problem || plugin.count ? problem : "none is visible";
}

static void open_once(void) {
    const char *problem = open_plugin();
    snprintf(plugin.problem, sizeof plugin.problem, "%s", problem ? problem : "");
}

rchan_status gpus_find(const struct gpu_driver **driver, int *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    if (plugin.problem[0])
        return rchan_fail_with(RCHAN_UNSUPPORTED, "no GPU can be used: %s", plugin.problem);
    *driver = plugin.driver;
    *count = plugin.count;
    return RCHAN_OK;
}

rchan_status site_check(struct site site, const char *action, const char *problem) {
    return problem
               ? rchan_fail_with(RCHAN_IO, "GPU %d could not %s: %s", site.device, action, problem)
               : RCHAN_OK;
}

rchan_status site_enter(struct site site) {
    return site_check(site, "be used", site.gpu ? site.gpu->use(site.device) : NULL);
}

int site_node(struct site site) {
    const rchan_topology *topology = NULL;
    char address[sizeof topology->gpus->pci_address];
    if (!site.gpu || site.gpu->pci_address(address, sizeof address, site.device) ||
        rchan_topology_get(&topology))
        return RCHAN_ANY_NODE;
    for (const rchan_gpu *gpu = topology->gpus; gpu < topology->gpus + topology->gpu_count; gpu++)
        if (!strcasecmp(gpu->pci_address, address))
            return gpu->node;
    return RCHAN_ANY_NODE;
}
