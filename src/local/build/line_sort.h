/* Putting a run of lines' hashes in the order in which they are solved. */
#ifndef EVB_LINE_SORT_H
#define EVB_LINE_SORT_H

#include <stdbool.h>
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
    bool crowded; /* more hashes share a line and a rank than chance allows; some may repeat */
};

/* By line, then by rank, and without repeats. */
void sort_by_line(struct line_sort *sort);

#endif
