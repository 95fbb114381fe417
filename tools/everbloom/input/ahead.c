/* Decompressing ahead of the reader, by whichever thread is free. */
#include <stdlib.h>
#include <string.h>

#include "common/crew.h"
#include "input/source.h"

enum {
    BLOCKS = 4,
    AT_ONCE = 1 /* a deadline that has passed */
};

/* The crew's lock guards all but the blocks. Block N is at N % BLOCKS. */
struct ahead {
    struct source *source;
    uint64_t filled;
    uint64_t taken;
    bool in_use; /* a thread is reading the source */
    bool paused; /* it has ended or failed, or has nothing to give without waiting */
    struct block {
        ssize_t size; /* or what else source_read() gave */
        char bytes[READ_BYTES];
    } blocks[BLOCKS];
};

/* Called with the lock. */
static ssize_t use_source(struct ahead *ahead, char *into, uint64_t deadline_ms)
{
    ahead->in_use = true;
    crew_unlock();
    ssize_t size = source_read(ahead->source, into, deadline_ms);
    crew_lock();
    ahead->in_use = false;
    ahead->paused = size <= 0;
    crew_notify();
    return size;
}

/* Never waits for input, since the thread that helps may have answers to give. */
static bool fill_block(void *context)
{
    struct ahead *ahead = context;
    if (ahead->in_use || ahead->paused || ahead->filled - ahead->taken == BLOCKS)
        return false;
    struct block *block = &ahead->blocks[ahead->filled % BLOCKS];
    block->size = use_source(ahead, block->bytes, AT_ONCE);
    ahead->filled += block->size != SOURCE_LATE;
    return true;
}

struct ahead *ahead_start(struct source *source)
{
    struct ahead *ahead = crew_size() > 1 ? calloc(1, sizeof *ahead) : NULL;
    if (!ahead)
        return NULL;
    ahead->source = source;
    crew_lock();
    crew_set_chore(fill_block, ahead);
    crew_unlock();
    return ahead;
}

ssize_t ahead_read(struct ahead *ahead, char *into, uint64_t deadline_ms)
{
    crew_lock();
    while (ahead->in_use && ahead->taken == ahead->filled)
        (void)crew_help(0);
    if (ahead->taken == ahead->filled) {
        ssize_t size = use_source(ahead, into, deadline_ms);
        crew_unlock();
        return size;
    }
    crew_unlock();
    const struct block *block = &ahead->blocks[ahead->taken % BLOCKS];
    ssize_t size = block->size;
    if (size > 0)
        memcpy(into, block->bytes, (size_t)size);
    crew_lock();
    ahead->taken++;
    crew_notify();
    crew_unlock();
    return size;
}

void ahead_end(struct ahead *ahead)
{
    if (!ahead)
        return;
    crew_lock();
    crew_set_chore(NULL, NULL);
    while (ahead->in_use)
        (void)crew_help(0);
    crew_unlock();
    free(ahead);
}
