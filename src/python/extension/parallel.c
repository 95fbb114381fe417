/* Checking a long column on several cores. Adds stay on one, as the first of equal rows must win.
 */
#include "column.h"

#include <pthread.h>
#include <sched.h>

enum {
    MOST_THREADS = 8,
    LEAST_ROWS_A_THREAD = 1 << 16,
    STACK_BYTES = 1 << 20 /* musl's default is less than the library needs */
};

struct share {
    const struct column *column;
    evb_filter *filter;
    uint8_t *answers;
    size_t start, stop;
    pthread_t thread;
    bool started;
    int code;
};

static int check_block(void *filter, const evb_key *keys, size_t count, bool *present)
{
    return evb_check_many(filter, keys, count, present);
}

static void *check_share(void *argument)
{
    struct share *share = argument;
    share->code = feed_rows(share->column, share->start, share->stop, check_block, share->filter,
                            share->answers);
    return NULL;
}

static size_t threads_for(size_t rows)
{
    cpu_set_t cores;
    size_t wanted = Py_MIN(rows / LEAST_ROWS_A_THREAD, MOST_THREADS);
    if (wanted < 2 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 1;
    return Py_MIN(wanted, (size_t)CPU_COUNT(&cores));
}

static bool start_share(struct share *share)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                   pthread_create(&share->thread, &attributes, check_share, share) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

int check_column(const struct handle *handle, const struct column *column, uint8_t *answers)
{
    struct share shares[MOST_THREADS];
    size_t count = handle->remote ? 1 : threads_for(column->rows);
    for (size_t i = 0; i < count; i++) {
        shares[i] = (struct share){.column = column,
                                   .filter = handle->filter,
                                   .answers = answers,
                                   .start = column->rows * i / count,
                                   .stop = column->rows * (i + 1) / count};
        shares[i].started = i > 0 && start_share(&shares[i]);
    }
    int code = 0;
    for (size_t i = 0; i < count; i++) {
        struct share *share = &shares[i];
        if (share->started)
            pthread_join(share->thread, NULL);
        /* An error's message stays with its thread, so a share that failed is done again here. */
        if (!code && (!share->started || share->code)) {
            check_share(share);
            code = share->code;
        }
    }
    return code;
}
