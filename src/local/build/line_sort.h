/* Putting a run of lines' hashes in the order in which they are solved. */
#ifndef EVB_LINE_SORT_H
#define EVB_LINE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct line_sort {
    uint64_t *packed;
    uint64_t *spare; /* as large */
    size_t count;
    unsigned width;
    uint64_t level_lines;
    uint64_t first_line;
    uint64_t lines;
};

/* By line, then by rank, and without repeats. */
void sort_by_line(struct line_sort *sort);

#endif
