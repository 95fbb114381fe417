/* Adds through a loader, or in larger batches, where that is faster. The results are the same. */
#ifndef GATHER_H
#define GATHER_H

#include "commands/stream.h"

/* evb_add_many(), except that the keys may wait until finish_gathering(). */
int add_or_gather(struct stream *stream, const struct batch *batch);

/* Adds what add_or_gather() has held back for the sake of a long allow-list. */
int add_held_keys(struct stream *stream);

/* Writes the keys that still wait, if any. */
int finish_gathering(struct stream *stream);

#endif
