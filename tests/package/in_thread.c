/* A user's program, whose thread has the C library's default stack. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <everbloom.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NEEDED_STACK = 256 << 10 /* as everbloom.h says */
};

static const char *grow_a_filter(void)
{
    pthread_attr_t attributes;
    size_t stack = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) ||
        pthread_attr_getstacksize(&attributes, &stack) || stack < NEEDED_STACK)
        return "the thread's stack is too small";

    evb_options options = EVB_OPTIONS_INIT;
    options.kind = EVB_GROWING;
    options.capacity = 1000;
    evb_store *store = NULL;
    evb_filter *filter = NULL;
    if (evb_store_open(getenv("EVERBLOOM_STORE"), 0, &store) ||
        evb_create(store, "in-thread", &options, 0, &filter))
        return evb_last_error();
    for (int key = 0; key < 20000; key++) {
        bool present = false;
        if (evb_add(filter, &key, sizeof key, NULL) ||
            evb_check(filter, &key, sizeof key, &present))
            return evb_last_error();
        if (!present)
            return "a key is absent";
    }
    int code = evb_close(filter);
    evb_store_close(store);
    return code ? evb_strerror(code) : NULL;
}

static void *run(void *failed)
{
    const char *problem = grow_a_filter();
    if (problem)
        (void)fprintf(stderr, "%s\n", problem);
    *(bool *)failed = problem != NULL;
    return NULL;
}

int main(void)
{
    bool failed = true;
    pthread_t thread;
    return pthread_create(&thread, NULL, run, &failed) || pthread_join(thread, NULL) || failed;
}
