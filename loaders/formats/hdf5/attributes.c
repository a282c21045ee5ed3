/* Reads what an HDF5 dataset says about its numbers; see attributes.h. */
#include "loaders/formats/hdf5/attributes.h"

#include "loaders/base/support.h"
#include "loaders/formats/hdf5/dimensions.h"
#include "loaders/formats/hdf5/type.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

/* An attribute with more values than this is not one of those below, whatever its name. */
enum { MAX_VALUES = 4096 };

/* The attributes that give numbers their meaning. netCDF4 or xarray applies those with
 * `is_unapplied`, and `defaults` lists the values that mean the same as having no attribute. */
static const struct convention {
    const char *name, *defaults;
    bool is_unapplied;
} conventions[] = {
    {"scale_factor", "1", true},
    {"add_offset", "0", true},
    {"_Unsigned", NULL, true},
    {"_FillValue", "nan", true},
    {"missing_value", "nan", true},
    {"valid_range", NULL, true},
    {"valid_min", "nan -inf", true},
    {"valid_max", "nan inf", true},
    {"scale", "1"},
    {"offset", "0"},
    {"units"},
    {"Units"},
    {"unit"},
    {"calendar", "standard gregorian"},
    {"flag_values"},
    {"flag_masks"},
    {"flag_meanings"},
};

/* Appends the shortest text that reads back as the number. A number that fits a float is written
 * as one, so that 0.01 has the same text in either precision. */
static rchan_status append_number(char **text, const char *separator, long double number) {
    if (isnan(number))
        return string_append(text, "%snan", separator);
    if (number > -1e20L && number < 1e20L && number == truncl(number))
        return string_append(text, "%s%.0Lf", separator, number ? number : 0);
    char digits[32];
    bool is_float = (float)number == number;
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*Lg", precision, number);
        if (is_float ? strtof(digits, NULL) == number : strtod(digits, NULL) == number)
            break;
    }
    return string_append(text, "%s%s", separator, digits);
}

static rchan_status read_numbers(char **text, hid_t attribute, size_t count) {
    FREE_AUTO long double *numbers = calloc(count, sizeof *numbers);
    if (!numbers)
        return fail_memory();
    if (H5Aread(attribute, H5T_NATIVE_LDOUBLE, numbers) < 0)
        return RCHAN_OK;
    for (size_t i = 0; i < count; i++)
        TRY(append_number(text, i ? ", " : "", numbers[i]));
    return RCHAN_OK;
}

/* Appends a string without its padding. Several strings are separated by spaces, as CF writes a
 * list of words. */
static rchan_status append_string(char **text, const char *string, size_t size) {
    size_t length = string ? strnlen(string, size) : 0;
    while (length && isspace((uint8_t)string[length - 1]))
        length--;
    return length ? string_append(text, "%s%.*s", *text ? " " : "", (int)length, string) : RCHAN_OK;
}

static rchan_status read_strings(char **text, hid_t attribute, hid_t type, size_t count) {
    bool is_variable = H5Tis_variable_str(type) > 0;
    size_t size = is_variable ? sizeof(char *) : H5Tget_size(type);
    if (!is_variable && size > H5Aget_storage_size(attribute))
        return RCHAN_OK;
    FREE_AUTO void *data = calloc(count, size);
    if (!data)
        return fail_memory();
    if (H5Aread(attribute, type, data) < 0)
        return RCHAN_OK;
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        char *string = is_variable ? ((char **)data)[i] : (char *)data + i * size;
        if (!status)
            status = append_string(text, string, is_variable ? INT32_MAX : size);
        if (is_variable)
            H5free_memory(string);
    }
    return status;
}

/* Leaves `*text` NULL if the attribute is empty or cannot be read, because the array itself may
 * still be sound. */
static rchan_status read_value(char **text, hid_t dataset, const char *name) {
    ID_AUTO hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    ID_AUTO hid_t type = H5Aget_type(attribute);
    ID_AUTO hid_t space = H5Aget_space(attribute);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    if (count < 1 || count > MAX_VALUES)
        return RCHAN_OK;
    return H5Tget_class(type) == H5T_STRING ? read_strings(text, attribute, type, count)
                                            : read_numbers(text, attribute, count);
}

/* Returns the one spelling of a value that has several, or NULL if the value changes nothing for
 * numbers of this type. */
static const char *normalise(const struct convention *convention, char *value, hid_t type) {
    H5T_class_t kind = H5Tget_class(type);
    bool is_number = kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
    if (in_word_list(value, convention->defaults) || (convention->is_unapplied && !is_number))
        return NULL;
    if (!strcmp(convention->name, "_Unsigned")) {
        bool is_unsigned = in_word_list(value, "true 1");
        if (kind != H5T_INTEGER || is_unsigned == (H5Tget_sign(type) == H5T_SGN_NONE))
            return NULL;
        return is_unsigned ? "true" : "false";
    }
    if (strcmp(convention->name, "calendar") != 0)
        return value;
    for (char *at = value; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    return !strcmp(value, "365_day") ? "noleap" : !strcmp(value, "366_day") ? "all_leap" : value;
}

static rchan_status list_convention(hid_t dataset, hid_t type, const struct convention *convention,
                                    const struct attribute_taker *taker) {
    FREE_AUTO char *text = NULL;
    /* An offset with no scale is more likely to say where the shard starts. */
    if (!strcmp(convention->name, "offset") && H5Aexists(dataset, "scale") <= 0)
        return RCHAN_OK;
    TRY(read_value(&text, dataset, convention->name));
    struct attribute attribute = {convention->name, text ? normalise(convention, text, type) : NULL,
                                  .is_unapplied = convention->is_unapplied};
    return attribute.value ? taker->take(&attribute, taker->context) : RCHAN_OK;
}

struct label {
    long double code;
    unsigned member;
};

static int by_code(const void *left, const void *right) {
    const struct label *a = left;
    const struct label *b = right;
    return (a->code > b->code) - (a->code < b->code);
}

/* Writes the labels in the order of their codes, because the order of an enum's members means
 * nothing. */
static rchan_status write_labels(char **text, hid_t type) {
    ID_AUTO hid_t base = H5Tget_super(type);
    int count = H5Tget_nmembers(type);
    if (count < 1 || H5Tget_size(type) > sizeof(long double))
        return RCHAN_OK;
    FREE_AUTO struct label *labels = calloc(count, sizeof *labels);
    if (!labels)
        return fail_memory();
    for (int i = 0; i < count; i++) {
        labels[i].member = i;
        H5Tget_member_value(type, i, &labels[i].code);
        H5Tconvert(base, H5T_NATIVE_LDOUBLE, 1, &labels[i].code, NULL, H5P_DEFAULT);
    }
    qsort(labels, count, sizeof *labels, by_code);
    rchan_status status = RCHAN_OK;
    for (int i = 0; !status && i < count; i++) {
        char *name = H5Tget_member_name(type, labels[i].member);
        status = name ? string_append(text, "%s%s=%.0Lf", i ? ", " : "", name, labels[i].code)
                      : fail_memory();
        H5free_memory(name);
    }
    return status;
}

static rchan_status list_labels(hid_t type, const char *field, const struct attribute_taker *taker);

static rchan_status list_member_labels(hid_t record, int index, const char *field,
                                       const struct attribute_taker *taker) {
    ID_AUTO hid_t type = H5Tget_member_type(record, index);
    char *name = H5Tget_member_name(record, index);
    FREE_AUTO char *path =
        name ? string_format("%s%s%s", field ? field : "", field ? "." : "", name) : NULL;
    H5free_memory(name);
    return path ? list_labels(type, path, taker) : fail_memory();
}

/* h5py keeps a dtype that HDF5 lacks, such as datetime64[s], in the tag of an opaque type. */
static rchan_status list_tag(hid_t type, const char *field, const struct attribute_taker *taker) {
    char *tag = H5Tget_tag(type);
    rchan_status status = RCHAN_OK;
    if (tag && *tag)
        status = taker->take(&(struct attribute){"opaque type", tag, field}, taker->context);
    H5free_memory(tag);
    return status;
}

/* Gives an enum's labels or an opaque type's tag, or those of each of a record's fields. */
static rchan_status list_labels(hid_t type, const char *field,
                                const struct attribute_taker *taker) {
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_OPAQUE)
        return list_tag(type, field, taker);
    if (kind == H5T_ARRAY) {
        ID_AUTO hid_t item = H5Tget_super(type);
        return list_labels(item, field, taker);
    }
    for (int i = 0; kind == H5T_COMPOUND && i < H5Tget_nmembers(type); i++)
        TRY(list_member_labels(type, i, field, taker));
    FREE_AUTO char *labels = NULL;
    if (kind == H5T_ENUM && !type_is_bool(type))
        TRY(write_labels(&labels, type));
    return labels ? taker->take(&(struct attribute){"enum labels", labels, field}, taker->context)
                  : RCHAN_OK;
}

enum { CONVENTION_COUNT = sizeof conventions / sizeof *conventions };

static herr_t mark_present(hid_t dataset, const char *name, const H5A_info_t *info, void *present) {
    (void)dataset;
    (void)info;
    for (int i = 0; i < CONVENTION_COUNT; i++)
        ((bool *)present)[i] |= !strcmp(name, conventions[i].name);
    return 0;
}

static hid_t item_type(hid_t dataset) {
    ID_AUTO hid_t type = H5Dget_type(dataset);
    return type_unwrap(type, &(int){0}, (int64_t[RCHAN_MAX_NDIM]){0});
}

static rchan_status list_conventions(hid_t dataset, hid_t item,
                                     const struct attribute_taker *taker) {
    bool present[CONVENTION_COUNT] = {false};
    H5Aiterate2(dataset, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, mark_present, present);
    for (int i = 0; i < CONVENTION_COUNT; i++)
        if (present[i])
            TRY(list_convention(dataset, item, &conventions[i], taker));
    return RCHAN_OK;
}

rchan_status dataset_list_attributes(hid_t dataset, const struct attribute_taker *taker) {
    ID_AUTO hid_t item = item_type(dataset);
    TRY(list_conventions(dataset, item, taker));
    return list_labels(item, NULL, taker);
}

/* libhdf5 converts one enum to another by their labels. So a source's labels matter only if the
 * virtual dataset takes its codes as plain numbers. */
rchan_status source_list_attributes(hid_t source, hid_t parent,
                                    const struct attribute_taker *taker) {
    __attribute__((cleanup(scales_clear))) struct scales scales = {0};
    ID_AUTO hid_t item = item_type(source);
    ID_AUTO hid_t joined = item_type(parent);
    H5T_class_t kind = H5Tget_class(joined);
    TRY(list_conventions(source, item, taker));
    TRY(dimensions_list_names(source, &scales, taker));
    return kind == H5T_INTEGER || kind == H5T_FLOAT ? list_labels(item, NULL, taker) : RCHAN_OK;
}
