/* Checks a dataset's filters, and says where to get a missing one; see filters.h. */
#include "loaders/formats/hdf5/filters.h"

#include "loaders/base/support.h"
#include "loaders/formats/hdf5/lzf.h"

#define HDF5PLUGIN                                                                          \
    "run pip install hdf5plugin, and set HDF5_PLUGIN_PATH to the folder that Python gives " \
    "as hdf5plugin.PLUGIN_PATH"

/* The filters that pip's hdf5plugin has, by their registered ids. `debian` is the package that puts
 * the filter in libhdf5's own plugin folder, if there is one. */
static const struct {
    H5Z_filter_t id;
    const char *name, *debian;
} known[] = {
    {307, "bzip2", "hdf5-filter-plugin"},
    {32001, "blosc", "hdf5-filter-plugin-blosc-serial"},
    {32004, "lz4", "hdf5-filter-plugin"},
    {32008, "bitshuffle", "bitshuffle"},
    {32013, "zfp", "hdf5-filter-plugin-zfp-serial"},
    {32015, "zstd"},
    {32017, "sz"},
    {32018, "fcidecomp"},
    {32024, "sz3"},
    {32026, "blosc2"},
    {32028, "sperr"},
    {32033, "htj2k"},
};

/* `name` is what the file calls the filter. */
static rchan_status fail_missing(H5Z_filter_t id, const char *name) {
    if (id == H5Z_FILTER_SZIP)
        return rchan_fail_with(RCHAN_UNSUPPORTED,
                               "it needs the HDF5 filter %d (szip), which is not a plugin; build "
                               "rchan on a libhdf5 that has libaec, as Debian's libhdf5-dev does",
                               id);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].id != id)
            continue;
        rchan_fail("it needs the HDF5 filter %d (%s); " HDF5PLUGIN, id, known[i].name);
        if (known[i].debian)
            rchan_fail("%s; or on Debian, run apt install %s and leave that variable unset",
                       rchan_error(), known[i].debian);
        return RCHAN_UNSUPPORTED;
    }
    return rchan_fail_with(RCHAN_UNSUPPORTED,
                           "it needs the HDF5 filter %d (%s), and rchan knows no package that has "
                           "it; install its plugin, and name that folder in HDF5_PLUGIN_PATH",
                           id, *name ? name : "unnamed");
}

rchan_status filters_check(hid_t creation) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t id =
            H5Pget_filter2(creation, i, NULL, &(size_t){0}, NULL, sizeof name - 1, name, NULL);
        if (id == LZF_FILTER)
            TRY(lzf_register());
        else if (H5Zfilter_avail(id) <= 0)
            return fail_missing(id, name);
    }
    return RCHAN_OK;
}
