/* Decodes LZF; see lzf.h.
 *
 * The data is a series of items, each starting with a control byte. If its top three bits are 0,
 * the low five are one less than the number of literal bytes that follow. Otherwise the item copies
 * earlier output. The top three bits are then two less than the copy's length and, if they are 7,
 * the next byte is added to them. The low five bits and one more byte are one less than the
 * distance back. */
#include "loaders/formats/hdf5/lzf.h"

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* Returns the number of decoded bytes, or 0 if the data is damaged. If `to` is NULL, it only counts
 * them. */
static size_t decode(const uint8_t *from, size_t size, uint8_t *to) {
    const uint8_t *end = from + size;
    size_t done = 0;
    while (from < end) {
        size_t length = *from >> 5;
        size_t low_bits = *from++ & 0x1f;
        size_t following = !length ? low_bits + 1 : length == 7 ? 2 : 1;
        if (following > (size_t)(end - from))
            return 0;
        if (length) {
            size_t distance = (low_bits << 8 | from[following - 1]) + 1;
            length += 2 + (length == 7 ? from[0] : 0);
            if (distance > done)
                return 0;
            for (size_t i = done; to && i < done + length; i++) /* the copy may overlap itself */
                to[i] = to[i - distance];
        } else if (to) {
            memcpy(to + done, from, following);
        }
        done += length ? length : following;
        from += following;
    }
    return done;
}

/* h5py stores the size of a chunk as the filter's third parameter. libhdf5 would read past the end
 * of a shorter buffer, so the buffer has at least that size, and is zeroed. */
static size_t filter(unsigned flags, size_t parameter_count, const unsigned *parameters,
                     size_t size, size_t *capacity, void **buffer) {
    size_t decoded = flags & H5Z_FLAG_REVERSE ? decode(*buffer, size, NULL) : 0;
    size_t room = MAX(decoded, parameter_count > 2 ? parameters[2] : 0);
    void *to = decoded ? H5allocate_memory(room, room > decoded) : NULL;
    if (!to)
        return 0;
    decode(*buffer, size, to);
    H5free_memory(*buffer);
    *buffer = to;
    *capacity = room;
    return decoded;
}

/* H5Zget_filter_info finds only a registered filter, whereas H5Zfilter_avail would load a plugin.
 */
rchan_status lzf_register(void) {
    static const H5Z_class2_t lzf = {H5Z_CLASS_T_VERS, LZF_FILTER, .decoder_present = true,
                                     .name = "lzf", .filter = filter};
    if (H5Zget_filter_info(LZF_FILTER, &(unsigned){0}) >= 0 || H5Zregister(&lzf) >= 0)
        return RCHAN_OK;
    return fail_library("add the lzf filter");
}
