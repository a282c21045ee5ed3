/* A model of four NUMA nodes in a ring. The cost of a read depends only on the number of hops from
 * the reader to the page. The model has no caches, and no queue at a busy node. */
#include "numa.h"

#include <stdio.h>
#include <stdlib.h>

enum { NODES = 4, MOST_HOPS = NODES / 2, PAGES = 24, PAGES_EACH = PAGES / NODES };

static const double latency_ns[MOST_HOPS + 1] = {90, 135, 190};
static const int mix_percent[MOST_HOPS + 1] = {50, 30, 20};

static int hops_between(int node, int other) {
    int one_way = abs(node - other);
    return one_way <= MOST_HOPS ? one_way : NODES - one_way;
}

void show_mix(void) {
    printf("\nA model of %d nodes in a ring:\n", NODES);
    printf("  hops   ns  reads\n");
    double mean_ns = 0;
    for (int hops = 0; hops <= MOST_HOPS; hops++) {
        printf("  %4d  %3g  %4d%%\n", hops, latency_ns[hops], mix_percent[hops]);
        mean_ns += latency_ns[hops] * mix_percent[hops] / 100;
    }
    printf("  this mix averages %g ns\n", mean_ns);
}

/* Returns the node whose thread reads this page. */
static int reader_of(int page) { return page / PAGES_EACH; }

/* A placement policy: it returns the node that a page is on. */
typedef int placement(int page);

static int on_node_0(int page) {
    (void)page;
    return 0;
}

static int interleaved(int page) { return page % NODES; }

static int by_first_touch(int page) { return reader_of(page); }

static void show_placement(const char *name, placement *node_of) {
    double thread_ns[NODES] = {0};
    printf("  %-18s ", name);
    for (int page = 0; page < PAGES; page++) {
        thread_ns[reader_of(page)] += latency_ns[hops_between(reader_of(page), node_of(page))];
        printf("%s%d", page % PAGES_EACH ? "" : " ", node_of(page));
    }
    double total_ns = 0;
    for (int node = 0; node < NODES; node++) {
        printf("  %5.1f", thread_ns[node] / PAGES_EACH);
        total_ns += thread_ns[node];
    }
    printf("  %7.1f\n", total_ns / PAGES);
}

void show_placements(void) {
    printf("\n%d pages, of which one thread on each node reads %d in a row:\n", PAGES, PAGES_EACH);
    printf("  %-18s  %-*s  %-*s  mean ns\n", "placement", PAGES + NODES - 1, "node of each page",
           7 * NODES - 2, "mean ns of each thread");
    show_placement("node 0 touched all", on_node_0);
    show_placement("interleaved", interleaved);
    show_placement("first touch", by_first_touch);
}
