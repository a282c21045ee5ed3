/* Formats a number of bytes for people to read. */
#pragma once

#include <stddef.h>

/* A struct, so that the text can be returned by value: printf("%s", size_text(bytes).text). */
struct size_text {
    char text[24];
};

/* Gives three significant digits and a decimal unit, such as "128 MB". */
struct size_text size_text(size_t bytes);
