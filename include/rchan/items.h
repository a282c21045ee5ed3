/* ITEMS and OUTS: how C values are passed to rchan and received from it.
 *
 * ITEMS stands for the arguments that a call packs into one value. Each can be a bool, any integer,
 * a float, a double, text, an rchan_value *, or a handle to an array, segment, channel, future,
 * object, pool or shared array. No items make nil, one item makes a value that is that item, and
 * several items make a tuple, which is a list.
 *
 * OUTS stands for pointers to variables of the same types, into which a call unpacks one value.
 * Text is received through a `const char **`. Either all the variables are written or none is. The
 * caller releases each text and handle that it receives. An integer must be within the range of its
 * variable. A float or a double also accepts an integer, and an rchan_value ** accepts anything. A
 * bool also accepts 0 and 1, because `true` is an int in C11.
 *
 * A struct or a C array can be one of the ITEMS or of the OUTS: see RCHAN_STRUCT and RCHAN_ARRAY.
 *
 * A call that takes ITEMS or OUTS is a macro, so an argument of the wrong type does not compile.
 * Each macro calls one plain function that takes an array of rchan_item or rchan_out, and language
 * bindings can call that function. Names that end in an underscore are not part of the API. */
#ifndef RCHAN_ITEMS_H
#define RCHAN_ITEMS_H

#include <rchan/handle.h>

/* The most ITEMS or OUTS that one call can take. */
#define RCHAN_MAX_ITEMS 16

/* The C type of an item, or of what an out points to. */
typedef enum rchan_tag {
    RCHAN_TAG_NONE = 0, /* as an item, nil; as an out, it accepts anything and keeps nothing */
    RCHAN_TAG_BOOL,
    RCHAN_TAG_INT8,
    RCHAN_TAG_INT16,
    RCHAN_TAG_INT32,
    RCHAN_TAG_INT64,
    RCHAN_TAG_UINT8,
    RCHAN_TAG_UINT16,
    RCHAN_TAG_UINT32,
    RCHAN_TAG_UINT64,
    RCHAN_TAG_FLOAT,
    RCHAN_TAG_DOUBLE,
    RCHAN_TAG_TEXT,
    RCHAN_TAG_VALUE,
    RCHAN_TAG_ARRAY,
    RCHAN_TAG_SEGMENT,
    RCHAN_TAG_CHANNEL,
    RCHAN_TAG_FUTURE,
    RCHAN_TAG_OBJECT,
    RCHAN_TAG_POOL,
    RCHAN_TAG_SHARED_ARRAY,

    /* Numbers or bytes in the caller's memory. The tag is this, plus 16 times their count, plus the
     * tag of one number, or RCHAN_TAG_NONE for bytes. */
    RCHAN_TAG_MEMORY = 1 << 30,
} rchan_tag;

/* One of the ITEMS, as RCHAN_ITEM(x) makes it. It borrows whatever it points to. */
typedef struct rchan_item {
    rchan_tag tag;
    union {
        int64_t integer;     /* bool and the signed integers */
        uint64_t natural;    /* the unsigned integers */
        double real;         /* float and double */
        const void *pointer; /* text, handles and memory */
    } as;
} rchan_item;

/* One of the OUTS, as RCHAN_OUT(&x) makes it. */
typedef struct rchan_out {
    rchan_tag tag;
    void *to;
} rchan_out;

/* RCHAN_STRUCT(&x) stands for a struct, as one of the ITEMS or of the OUTS. It travels as a copy of
 * its bytes, so it must hold no pointer or handle, and both sides must lay it out alike. As an out,
 * it gives RCHAN_TYPE unless the item is bytes of exactly its size. For a whole array of structs,
 * write RCHAN_STRUCT(&array); without the & it does not compile.
 *
 * RCHAN_ARRAY(elements, count) stands for a C array of bools, integers, floats or doubles. It
 * travels as a copy in an rchan_array with one axis, which Python receives as a NumPy array. As an
 * out, it accepts an array of the same dtype and any shape, or a list of numbers that fit. Either
 * must have exactly `count` elements, or it gives RCHAN_TYPE. To receive an array whose length you
 * do not know, use an rchan_array **.
 *
 * Both give RCHAN_LIMIT for more than RCHAN_MAX_ELEMENTS bytes or elements. An rchan_array has no
 * such limit, and is not copied. */
#define RCHAN_STRUCT(...) RCHAN_STRUCT_((__VA_ARGS__))
#define RCHAN_ARRAY(elements, count) RCHAN_ELEMENTS_((elements), (count))
#define RCHAN_MAX_ELEMENTS 67108862

/* What those two macros make. Memory that is const cannot be an out. The count is kept in the tag,
 * so an item refers to no temporary, and stays valid for as long as the memory does. */
typedef struct rchan_memory_ {
    rchan_out out;
} rchan_memory_;
typedef struct rchan_const_memory_ {
    rchan_item item;
} rchan_const_memory_;

#define RCHAN_LONG_(prefix) (sizeof(long) == 8 ? prefix##64 : prefix##32)

/* These macros expand X(name, type, tag, member of rchan_item) for every type. */
#define RCHAN_NUMBERS_(X)                                                   \
    X(boolean, bool, RCHAN_TAG_BOOL, integer)                               \
    X(char, char, (char)-1 < 0 ? RCHAN_TAG_INT8 : RCHAN_TAG_UINT8, integer) \
    X(schar, signed char, RCHAN_TAG_INT8, integer)                          \
    X(short, short, RCHAN_TAG_INT16, integer)                               \
    X(int, int, RCHAN_TAG_INT32, integer)                                   \
    X(long, long, RCHAN_LONG_(RCHAN_TAG_INT), integer)                      \
    X(llong, long long, RCHAN_TAG_INT64, integer)                           \
    X(uchar, unsigned char, RCHAN_TAG_UINT8, natural)                       \
    X(ushort, unsigned short, RCHAN_TAG_UINT16, natural)                    \
    X(uint, unsigned, RCHAN_TAG_UINT32, natural)                            \
    X(ulong, unsigned long, RCHAN_LONG_(RCHAN_TAG_UINT), natural)           \
    X(ullong, unsigned long long, RCHAN_TAG_UINT64, natural)                \
    X(float, float, RCHAN_TAG_FLOAT, real)                                  \
    X(double, double, RCHAN_TAG_DOUBLE, real)
#define RCHAN_HANDLES_(X, prefix, qualifier)                                  \
    X(prefix##value, qualifier rchan_value *, RCHAN_TAG_VALUE, pointer)       \
    X(prefix##array, qualifier rchan_array *, RCHAN_TAG_ARRAY, pointer)       \
    X(prefix##segment, qualifier rchan_segment *, RCHAN_TAG_SEGMENT, pointer) \
    X(prefix##channel, qualifier rchan_channel *, RCHAN_TAG_CHANNEL, pointer) \
    X(prefix##future, qualifier rchan_future *, RCHAN_TAG_FUTURE, pointer)    \
    X(prefix##object, qualifier rchan_object *, RCHAN_TAG_OBJECT, pointer)    \
    X(prefix##pool, qualifier rchan_pool *, RCHAN_TAG_POOL, pointer)          \
    X(prefix##shared_array, qualifier rchan_shared_array *, RCHAN_TAG_SHARED_ARRAY, pointer)
#define RCHAN_TYPES_(X)              \
    RCHAN_NUMBERS_(X)                \
    RCHAN_HANDLES_(X, mutable_, )    \
    RCHAN_HANDLES_(X, const_, const) \
    X(text, const char *, RCHAN_TAG_TEXT, pointer)

/* These arguments are types and members, and a signed char is a number.
 * NOLINTBEGIN(bugprone-macro-parentheses, bugprone-signed-char-misuse) */
#define RCHAN_DEFINE_(name, type, its_tag, member)               \
    static inline rchan_item RCHAN_MAKER_(item, name)(type x) {  \
        rchan_item item = {(its_tag), {0}};                      \
        item.as.member = x;                                      \
        return item;                                             \
    }                                                            \
    static inline rchan_out RCHAN_MAKER_(out, name)(type * to) { \
        rchan_out out = {(its_tag), (void *)to};                 \
        return out;                                              \
    }

#define RCHAN_DEFINE_ELEMENTS_(name, type, its_tag, member)                                \
    static inline rchan_memory_ RCHAN_MAKER_(elements, name)(type * at, size_t count) {    \
        rchan_memory_ memory = {{rchan_memory_tag_((its_tag), count), at}};                \
        return memory;                                                                     \
    }                                                                                      \
    static inline rchan_const_memory_ RCHAN_MAKER_(elements, const_##name)(const type *at, \
                                                                           size_t count) { \
        rchan_const_memory_ memory = {{rchan_memory_tag_((its_tag), count), {0}}};         \
        memory.item.as.pointer = at;                                                       \
        return memory;                                                                     \
    }

#ifdef __cplusplus
#include <initializer_list>
#include <type_traits>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#define RCHAN_MAKER_(what, name) rchan_##what##_
#else
#define RCHAN_MAKER_(what, name) rchan_##what##_##name##_
#endif

/* A count past the limit is kept as the first such count, which the library refuses. */
static inline rchan_tag rchan_memory_tag_(int element, size_t count) {
    int kept = count > RCHAN_MAX_ELEMENTS ? RCHAN_MAX_ELEMENTS + 1 : (int)count;
    return (rchan_tag)(RCHAN_TAG_MEMORY + 16 * kept + element);
}

RCHAN_TYPES_(RCHAN_DEFINE_)
RCHAN_NUMBERS_(RCHAN_DEFINE_ELEMENTS_)
RCHAN_DEFINE_ELEMENTS_(bytes, void, RCHAN_TAG_NONE, pointer)

static inline rchan_out RCHAN_MAKER_(out, memory)(rchan_memory_ x) { return x.out; }
static inline rchan_item RCHAN_MAKER_(item, const_memory)(rchan_const_memory_ x) { return x.item; }
static inline rchan_item RCHAN_MAKER_(item, memory)(rchan_memory_ x) {
    rchan_item item = {x.out.tag, {0}};
    item.as.pointer = x.out.to;
    return item;
}

#ifdef __cplusplus
#pragma GCC diagnostic pop
void rchan_item_(const volatile void *) = delete; /* or any pointer would pass as a bool */
template <typename T> inline rchan_out rchan_one_out_(T *to) { return rchan_out_(to); }
inline rchan_out rchan_one_out_(decltype(nullptr)) { return rchan_out(); }
inline rchan_out rchan_one_out_(rchan_memory_ memory) { return memory.out; }

template <typename T>
using rchan_memory_of_ =
    typename std::conditional<std::is_const<T>::value, rchan_const_memory_, rchan_memory_>::type;
template <typename T> inline rchan_memory_of_<T> rchan_struct_(T *at) {
    static_assert(std::is_trivially_copyable<T>::value, "RCHAN_STRUCT copies the bytes of a type");
    typedef typename std::conditional<std::is_const<T>::value, const void, void>::type untyped;
    return rchan_elements_(static_cast<untyped *>(at), sizeof *at);
}
template <typename T, size_t N> void rchan_struct_(T (&)[N]) = delete; /* an array needs an & */
template <typename T> inline rchan_memory_of_<T> rchan_numbers_(T *at, size_t count) {
    static_assert(std::is_arithmetic<T>::value, "RCHAN_ARRAY needs an array of numbers");
    return static_cast<rchan_memory_of_<T> (*)(T *, size_t)>(rchan_elements_)(at, count);
}

inline void *rchan_target_(void *target) { return target; }
template <typename T> void rchan_target_(T **) = delete;

#define RCHAN_TARGET_(target) rchan_target_(target)
#define RCHAN_NO_OUT_ rchan_out()
#define RCHAN_ITEM(x) rchan_item_(x)
#define RCHAN_OUT(to) rchan_out_(to)
#define RCHAN_ONE_OUT_(to) rchan_one_out_(to)
#define RCHAN_STRUCT_(at) rchan_struct_(at)
#define RCHAN_ELEMENTS_(at, count) rchan_numbers_(at, count)
#define RCHAN_ARRAY_(type, ...) (std::initializer_list<type>{__VA_ARGS__ type()}.begin())
#else
static inline rchan_out rchan_out_none_(void *to) { return (rchan_out){RCHAN_TAG_NONE, to}; }

/* clang-format off */
#define RCHAN_ITEM_CASE_(name, type, tag, member) type: rchan_item_##name##_,
#define RCHAN_OUT_CASE_(name, type, tag, member) , type *: rchan_out_##name##_
#define RCHAN_ELEMENTS_CASE_(name, type, tag, member) , type *: rchan_elements_##name##_, const type *: rchan_elements_const_##name##_
#define RCHAN_OUT_CASES_ RCHAN_TYPES_(RCHAN_OUT_CASE_), rchan_memory_: rchan_out_memory_
/* These make the rchan_item for one of the ITEMS, and the rchan_out for one of the OUTS. */
#define RCHAN_ITEM(x) _Generic((x), RCHAN_TYPES_(RCHAN_ITEM_CASE_) char *: rchan_item_text_, rchan_memory_: rchan_item_memory_, rchan_const_memory_: rchan_item_const_memory_)(x)
#define RCHAN_OUT(to) _Generic((to) RCHAN_OUT_CASES_)(to)
#define RCHAN_ONE_OUT_(to) _Generic((to) RCHAN_OUT_CASES_, void *: rchan_out_none_)(to)
#define RCHAN_IS_POINTER_(at) __builtin_types_compatible_p(__typeof__(at), __typeof__(&*at)) /* an array needs an & */
#define RCHAN_STRUCT_(at) _Generic(1 ? at : rchan_out_none_(NULL).to, void *: rchan_elements_bytes_, const void *: rchan_elements_const_bytes_)(at, sizeof(__typeof__(*at)[RCHAN_IS_POINTER_(at) ? 1 : -1]))
#define RCHAN_ELEMENTS_(at, count) _Generic(at RCHAN_NUMBERS_(RCHAN_ELEMENTS_CASE_))(at, count)
#define RCHAN_NO_OUT_ rchan_out_none_(NULL)
#define RCHAN_TARGET_(target) _Generic((target), rchan_channel *: (target), rchan_future *: (target), void *: (target))
#define RCHAN_ARRAY_(type, ...) ((const type[]){__VA_ARGS__ {.tag = RCHAN_TAG_NONE}})
/* clang-format on */
#endif
/* NOLINTEND(bugprone-macro-parentheses, bugprone-signed-char-misuse) */

/* C11 requires an argument for every `...`, so a call's last fixed argument is passed along with
 * its items: RCHAN_ITEMS_(fixed, a, b) expands to `fixed, array, 2`. */
#define RCHAN_ITEMS_(...) \
    RCHAN_SPREAD_(rchan_item, RCHAN_ITEM, RCHAN_COUNT_(__VA_ARGS__), __VA_ARGS__)
#define RCHAN_OUTS_(...) RCHAN_SPREAD_(rchan_out, RCHAN_OUT, RCHAN_COUNT_(__VA_ARGS__), __VA_ARGS__)
#define RCHAN_SPREAD_(type, f, count, ...) \
    RCHAN_FIRST_(__VA_ARGS__, ~), RCHAN_ARRAY_(type, RCHAN_EACH_(count)(f, __VA_ARGS__)), count
#define RCHAN_FIRST_(first, ...) first
#define RCHAN_COUNT_(...) \
    RCHAN_PICK_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define RCHAN_PICK_(fixed, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define RCHAN_EACH_(count) RCHAN_EACH_##count##_
#define RCHAN_EACH_0_(f, fixed)
#define RCHAN_EACH_1_(f, fixed, a) f(a),
#define RCHAN_EACH_2_(f, fixed, a, ...) f(a), RCHAN_EACH_1_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_3_(f, fixed, a, ...) f(a), RCHAN_EACH_2_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_4_(f, fixed, a, ...) f(a), RCHAN_EACH_3_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_5_(f, fixed, a, ...) f(a), RCHAN_EACH_4_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_6_(f, fixed, a, ...) f(a), RCHAN_EACH_5_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_7_(f, fixed, a, ...) f(a), RCHAN_EACH_6_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_8_(f, fixed, a, ...) f(a), RCHAN_EACH_7_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_9_(f, fixed, a, ...) f(a), RCHAN_EACH_8_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_10_(f, fixed, a, ...) f(a), RCHAN_EACH_9_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_11_(f, fixed, a, ...) f(a), RCHAN_EACH_10_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_12_(f, fixed, a, ...) f(a), RCHAN_EACH_11_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_13_(f, fixed, a, ...) f(a), RCHAN_EACH_12_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_14_(f, fixed, a, ...) f(a), RCHAN_EACH_13_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_15_(f, fixed, a, ...) f(a), RCHAN_EACH_14_(f, fixed, __VA_ARGS__)
#define RCHAN_EACH_16_(f, fixed, a, ...) f(a), RCHAN_EACH_15_(f, fixed, __VA_ARGS__)

#endif
