#include "filters/first_adds.h"

#include <pthread.h>

enum {
    MOST_EXPECTED = 1024
};

struct handles {
    size_t count;
    struct handle *at[MOST_EXPECTED];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct handles expected;
static struct handles taken; /* there is one commit at a time */

bool expect_add(struct handle *handle)
{
    pthread_mutex_lock(&mutex);
    bool takes = expected.count < MOST_EXPECTED;
    for (size_t i = 0; i < expected.count; i++)
        takes &= expected.at[i] != handle;
    if (takes)
        expected.at[expected.count++] = handle;
    bool has_room = expected.count < MOST_EXPECTED;
    pthread_mutex_unlock(&mutex);
    if (!takes)
        handle_release(handle);
    return has_room;
}

void take_expected_adds(void)
{
    pthread_mutex_lock(&mutex);
    taken = expected;
    expected.count = 0;
    pthread_mutex_unlock(&mutex);
}

int commit_taken_adds(void)
{
    evb_filter *filters[MOST_EXPECTED];
    for (size_t i = 0; i < taken.count; i++)
        filters[i] = taken.at[i]->filter;
    int code = taken.count ? evb_begin_adds(filters, taken.count) : 0;
    for (size_t i = 0; !code && i < taken.count; i++)
        taken.at[i]->shares_commit = false;
    forget_taken_adds();
    return code;
}

void forget_taken_adds(void)
{
    while (taken.count)
        handle_release(taken.at[--taken.count]);
}
