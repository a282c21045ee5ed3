#include "cli/jobs/gpus.h"

#include "common/parse.h"
#include "common/try.h"

#include <rchan/load.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rchan_status add_id(struct gpus *gpus, const char *id, size_t length) {
    if (gpus->count == MAX_GPUS)
        return rchan_fail("it has more than %d GPUs", MAX_GPUS);
    snprintf(gpus->ids[gpus->count++], GPU_ID_CAPACITY, "%.*s", (int)length, id);
    return RCHAN_OK;
}

static rchan_status add_numbers(struct gpus *gpus, int first, int last) {
    for (int number = first; number <= last; number++) {
        char id[16];
        TRY(add_id(gpus, id, snprintf(id, sizeof id, "%d", number)));
    }
    return RCHAN_OK;
}

static rchan_status add_entry(struct gpus *gpus, const char *entry, size_t length) {
    const char *end = entry;
    int first = 0;
    int last = 0;
    if (parse_range(&end, &first, &last, INT_MAX - 1) && end == entry + length && first <= last)
        return add_numbers(gpus, first, last);
    if ((!strncmp(entry, "GPU-", 4) || !strncmp(entry, "MIG-", 4)) && length < GPU_ID_CAPACITY)
        return add_id(gpus, entry, length);
    return rchan_fail("'%.*s' is not a GPU's number or UUID", (int)length, entry);
}

rchan_status gpus_parse(struct gpus *out, const char *list) {
    out->count = 0;
    do {
        size_t length = strcspn(list, ", ");
        TRY(add_entry(out, list, length));
        list += length + strspn(list + length, ", ");
    } while (*list);
    return RCHAN_OK;
}

rchan_status gpus_find(struct gpus *out, const char *list) {
    if (strcmp(list, "all") != 0)
        return gpus_parse(out, list);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && gpus_parse(out, visible))
        return rchan_fail("--gpus all found no GPU in CUDA_VISIBLE_DEVICES='%s'", visible);
    if (visible)
        return RCHAN_OK;
    int count = 0;
    if (rchan_gpus_available(&count))
        return rchan_fail("--gpus all found none, because %s; ids such as --gpus 0,1 are taken on "
                          "trust",
                          rchan_error());
    out->count = 0;
    return add_numbers(out, 0, count - 1);
}
