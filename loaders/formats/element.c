#include "loaders/formats/element.h"

#include "loaders/base/support.h"

struct swap_run swap_run_of(const rchan_dtype *type) {
    size_t width = type->kind == 'c' ? type->size / 2 : type->kind == 'U' ? 4 : type->size;
    return (struct swap_run){0, width, type->swapped ? type->size / width : 0};
}

#define SWAP_EACH(bits)                                   \
    for (size_t i = 0; i < count; i++) {                  \
        uint##bits##_t number;                            \
        memcpy(&number, data + i * width, sizeof number); \
        number = __builtin_bswap##bits(number);           \
        memcpy(data + i * width, &number, sizeof number); \
    }

static void reverse(char *first, char *last) {
    for (; first < last; first++, last--) {
        char byte = *first;
        *first = *last;
        *last = byte;
    }
}

static void swap_numbers(char *data, size_t width, size_t count) {
    if (width == 2) {
        SWAP_EACH(16)
    } else if (width == 4) {
        SWAP_EACH(32)
    } else if (width == 8) {
        SWAP_EACH(64)
    } else {
        for (size_t i = 0; i < count; i++)
            reverse(data + i * width, data + (i + 1) * width - 1);
    }
}

void element_swap(const struct element *element, char *data, size_t count) {
    const struct swap_run *runs = element->swaps;
    if (!element->swap_count)
        return;
    if (runs->width * runs->count == element->size) {
        swap_numbers(data, runs->width, runs->count * count);
        return;
    }
    for (size_t i = 0; i < count; i++, data += element->size)
        for (size_t j = 0; j < element->swap_count; j++)
            swap_numbers(data + runs[j].offset, runs[j].width, runs[j].count);
}

void element_clear(struct element *element) {
    free(element->name);
    free(element->descr);
    free(element->swaps);
    *element = (struct element){0};
}
