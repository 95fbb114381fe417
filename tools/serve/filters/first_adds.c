#include "filters/first_adds.h"

#include <pthread.h>

enum {
    MOST_EXPECTED = 1024
};

struct adds {
    size_t count;
    struct add {
        struct handle *handle;
        const void *client;
    } at[MOST_EXPECTED];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct adds expected;
static struct adds taken; /* there is one commit at a time */

/* False if it was there already or has no room, and then the handle is to be released. */
static bool append(struct adds *adds, struct add add)
{
    bool takes = adds->count < MOST_EXPECTED;
    for (size_t i = 0; i < adds->count; i++)
        takes &= adds->at[i].handle != add.handle || adds->at[i].client != add.client;
    if (takes)
        adds->at[adds->count++] = add;
    return takes;
}

bool expect_add(struct handle *handle, const void *client)
{
    pthread_mutex_lock(&mutex);
    bool takes = append(&expected, (struct add){handle, client});
    bool has_room = expected.count < MOST_EXPECTED;
    pthread_mutex_unlock(&mutex);
    if (!takes)
        handle_release(handle);
    return has_room;
}

void take_expected_adds(const void *client)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = expected.count; i-- > 0;) {
        struct add add = expected.at[i];
        if (client && add.client != client)
            continue;
        expected.at[i] = expected.at[--expected.count];
        if (!append(&taken, (struct add){add.handle, NULL}))
            handle_release(add.handle);
    }
    pthread_mutex_unlock(&mutex);
}

int commit_taken_adds(void)
{
    evb_filter *filters[MOST_EXPECTED];
    for (size_t i = 0; i < taken.count; i++)
        filters[i] = taken.at[i].handle->filter;
    int code = taken.count ? evb_begin_adds(filters, taken.count) : 0;
    for (size_t i = 0; !code && i < taken.count; i++)
        taken.at[i].handle->shares_commit = false;
    forget_taken_adds();
    return code;
}

void forget_taken_adds(void)
{
    while (taken.count)
        handle_release(taken.at[--taken.count].handle);
}
