/* Adds large files through a loader where that is faster, with the results of plain adds. */
#ifndef GATHER_H
#define GATHER_H

#include "commands/stream.h"

/* evb_add_many(), except that the keys may wait until finish_gathering(). */
int add_or_gather(struct stream *stream, const struct batch *batch);

/* Writes the keys that still wait, if any. */
int finish_gathering(struct stream *stream);

#endif
