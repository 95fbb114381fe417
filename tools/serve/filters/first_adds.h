/* A filter's first add waits for a commit. Those that are expected together share one. */
#ifndef FIRST_ADDS_H
#define FIRST_ADDS_H

#include "filters/handles.h"

/* Takes over the caller's use of the handle. False if the next commit has no room for more. */
bool expect_add(struct handle *handle, const void *client);

/* Puts a client's, or with NULL all, into the next commit. One of the two below must follow. */
void take_expected_adds(const void *client);

/* Gives the library's code. After a failure each add tries for itself. */
int commit_taken_adds(void);
void forget_taken_adds(void);

#endif
