/* Reads the tables of a FlatBuffer, such as the header of an Arrow message. It checks no bounds, so
 * Arrow must have verified the buffer. A field is known by its position in the table's
 * declaration. */
#pragma once

#include <cstdint>
#include <cstring>

class FlatTable {
  public:
    static FlatTable root(const uint8_t *buffer) { return FlatTable(follow(buffer)); }

    /* A table that is absent has no fields. */
    explicit operator bool() const { return start; }

    /* An absent number is 0. */
    template <typename T> T number(int field) const {
        const uint8_t *at = find(field);
        return at ? load<T>(at) : T{};
    }

    FlatTable table(int field) const { return FlatTable(follow(find(field))); }

    /* Returns the length of a vector. */
    size_t count(int field) const {
        const uint8_t *vector = follow(find(field));
        return vector ? load<uint32_t>(vector) : 0;
    }

    /* These give an item of a vector. The index must be less than its length. */
    template <typename T> T item(int field, size_t index) const {
        return load<T>(follow(find(field)) + sizeof(uint32_t) + index * sizeof(T));
    }

    FlatTable table(int field, size_t index) const {
        return FlatTable(follow(follow(find(field)) + (index + 1) * sizeof(uint32_t)));
    }

  private:
    explicit FlatTable(const uint8_t *table) : start(table) {}

    template <typename T> static T load(const uint8_t *at) {
        T value;
        std::memcpy(&value, at, sizeof value);
        return value;
    }

    static const uint8_t *follow(const uint8_t *at) { return at ? at + load<uint32_t>(at) : at; }

    /* A table points back to its vtable, which has two sizes and then each field's offset. */
    const uint8_t *find(int field) const {
        if (!start)
            return nullptr;
        const uint8_t *vtable = start - load<int32_t>(start);
        size_t entry = (2 + field) * sizeof(uint16_t);
        uint16_t offset = entry < load<uint16_t>(vtable) ? load<uint16_t>(vtable + entry) : 0;
        return offset ? start + offset : nullptr;
    }

    const uint8_t *start;
};
