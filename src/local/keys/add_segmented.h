/* The add that suits every kind of filter, across any change to it. */
#ifndef EVB_ADD_SEGMENTED_H
#define EVB_ADD_SEGMENTED_H

#include "local/keys/keys.h"

/* For one chunk. Sets every `is_new`. */
int add_segmented(struct filter *filter, const evb_key *keys, size_t count, bool *is_new);

#endif
