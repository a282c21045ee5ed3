/* The native function for parallel maps. */
#include "python/native/native.h"

NATIVE(pmap) {
    RCHAN_AUTO rchan_value *list = NULL;
    RCHAN_AUTO rchan_value *results = NULL;
    rchan_pmap_options options = {0};
    const char *function = NULL;
    return PyArg_ParseTuple(args, "sO&nn", &function, to_value, &list, &options.batch_size,
                            &options.retries) &&
                   WAITED(rchan_pmap(&results, function, list, &options))
               ? from_value(results)
               : NULL;
}

PyMethodDef pmap_functions[] = {LISTED(pmap), {0}};
