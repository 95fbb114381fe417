/* Keys packed in one block of memory, each after its 64-bit size, as an export holds them. */
#ifndef EVB_KEYLIST_H
#define EVB_KEYLIST_H

#include "everbloom.h"

/* Start from zeros, and free `bytes`. */
struct keylist {
    char *bytes;
    size_t size;
    size_t room;
    size_t count;
};

int keylist_append(struct keylist *list, evb_key key);
/* Lengthens the last key. */
int keylist_extend(struct keylist *list, size_t last_at, evb_key more);

/* For a list that came from a file. */
bool keylist_has_key_at(const struct keylist *list, size_t at);

/* The key at offset `*at`, which moves on to the next. */
evb_key keylist_next(const struct keylist *list, size_t *at);

#endif
