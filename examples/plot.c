#include "plot.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 320, HEIGHT = 220, MARGIN = 60, TICKS = 4 };

struct line {
    const char *name, *colour;
    double (*value)(struct timing timing);
};

static double serial(struct timing timing) { return timing.serial_ms; }
static double parallel(struct timing timing) { return timing.parallel_ms; }
static double speed_up(struct timing timing) { return timing.serial_ms / timing.parallel_ms; }

static void draw_axes(FILE *svg, const char *title, double right, double top) {
    fprintf(svg, "<text x='%d' y='-25' text-anchor='middle' font-size='15'>%s</text>\n", WIDTH / 2,
            title);
    fprintf(svg, "<text x='%d' y='%d' text-anchor='middle'>N</text>\n", WIDTH / 2, HEIGHT + 40);
    for (int i = 0; i <= TICKS; i++) {
        int y = HEIGHT - HEIGHT * i / TICKS;
        fprintf(svg, "<path d='M0 %dh%d' stroke='#ddd'/>\n", y, WIDTH);
        fprintf(svg, "<text x='-8' y='%d' text-anchor='end'>%g</text>\n", y + 4, top * i / TICKS);
        fprintf(svg, "<text x='%d' y='%d' text-anchor='middle'>%.0f</text>\n", WIDTH * i / TICKS,
                HEIGHT + 20, right * i / TICKS);
    }
}

static void draw_panel(FILE *svg, int column, const char *title, const struct line *lines,
                       const struct timing *timings, int count) {
    double highest = 0;
    for (const struct line *line = lines; line->value; line++)
        for (int i = 0; i < count; i++)
            highest = fmax(highest, line->value(timings[i]));
    double unit = pow(10, floor(log10(highest / TICKS)));
    double top = ceil(highest / TICKS / unit) * unit * TICKS;
    double right = timings[count - 1].size;

    fprintf(svg, "<g transform='translate(%d %d)'>\n", MARGIN + column * (WIDTH + 2 * MARGIN),
            MARGIN);
    draw_axes(svg, title, right, top);
    for (const struct line *line = lines; line->value; line++) {
        fprintf(svg, "<text x='8' y='%d' fill='%s'>%s</text>\n", 16 + 16 * (int)(line - lines),
                line->colour, line->name);
        fprintf(svg, "<polyline fill='none' stroke-width='2' stroke='%s' points='", line->colour);
        for (int i = 0; i < count; i++)
            fprintf(svg, "%.1f,%.1f ", WIDTH * timings[i].size / right,
                    HEIGHT * (1 - line->value(timings[i]) / top));
        fprintf(svg, "'/>\n");
    }
    fprintf(svg, "</g>\n");
}

rchan_status plot(const char *path, const struct timing *timings, int count) {
    static const struct line times[] = {
        {"serial", "#d55e00", serial}, {"parallel", "#0072b2", parallel}, {0}};
    static const struct line ratio[] = {{"serial / parallel", "#009e73", speed_up}, {0}};
    FILE *svg = fopen(path, "w");
    if (svg) {
        fprintf(svg,
                "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
                "font-family='sans-serif' font-size='12'>\n"
                "<rect width='100%%' height='100%%' fill='white'/>\n",
                2 * (WIDTH + 2 * MARGIN), HEIGHT + 2 * MARGIN);
        draw_panel(svg, 0, "Time, ms", times, timings, count);
        draw_panel(svg, 1, "Speed-up", ratio, timings, count);
        fprintf(svg, "</svg>\n");
    }
    return !svg || fclose(svg) ? rchan_fail("cannot write %s: %s", path, strerror(errno))
                               : RCHAN_OK;
}
