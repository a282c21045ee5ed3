/* The formats in which `rchan trace` can write a run. Each function reads the run's events as it
 * goes, and returns any failure to read them. The caller must check `out` for write errors. */
#pragma once

#include "cli/trace/run.h"

#include <stdio.h>

/* In page.c. write_lines writes one event of JSON on each line. write_page writes the viewer's HTML
 * page, with those same lines inside it. */
rchan_status write_lines(FILE *out, struct run *run);
rchan_status write_page(FILE *out, struct run *run);

/* In chrome.c. Writes Chrome's Trace Event Format, which Perfetto opens. */
rchan_status write_chrome(FILE *out, struct run *run);
