/* Adds and checks, gathered across a pipeline. Their replies wait until the batch is finished. */
#ifndef BATCH_H
#define BATCH_H

#include "commands/session.h"

/* The words must stay where they are until then. */
void batch_gather(struct session *session, evb_key name, bool adds, struct words_in keys,
                  bool as_array);

void batch_finish(struct session *session);

/* The same for adds, which make a missing filter with these options unless they are NULL. */
void batch_finish_with(struct session *session, const evb_options *options);

#endif
