/* A program that includes this keeps its stores in memory, so that no commit waits for a disk. */
#ifndef TEST_IN_MEMORY_H
#define TEST_IN_MEMORY_H

#include <stdlib.h>

__attribute__((constructor)) static void keep_stores_in_memory(void)
{
    setenv("TMPDIR", "/dev/shm", 1);
}

#endif
