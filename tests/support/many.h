/* Stores with many small filters, of which number N is named "filter N" and gets the key N. */
#ifndef TEST_MANY_H
#define TEST_MANY_H

#include "suite.h"

enum {
    LONE_WRITERS = 32 /* a process's further writing handles on a store form a crowd */
};

struct filter_name {
    char text[32];
};

struct filter_name numbered(size_t number);

void create_many(evb_store *store, size_t count);
evb_filter *open_numbered(evb_store *store, size_t number, unsigned flags);

struct handles {
    evb_filter **at;
    size_t count;
};

struct handles open_many(evb_store *store, size_t count, unsigned flags);
/* Gives each its key. */
void add_to_many(struct handles handles);
void close_many(struct handles handles);

/* Handles on a filter named "idle", so that those opened while they last form a crowd. */
struct handles take_lone_places(evb_store *store);

size_t count_unclean(evb_store *store);
bool numbered_is_unclean(evb_store *store, size_t number);
/* Each of the first `count` must have its key. */
void require_keys_in_many(evb_store *store, size_t count);

#endif
