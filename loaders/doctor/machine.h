/* The parts of the doctor's report that do not depend on any file. */
#pragma once

#include "loaders/base/builder.h"

/* Adds "cuda", "cufile", "nodes", "huge_pages" and "formats". */
void machine_describe(struct record *report);
