/* A filter's first add waits for a commit. Those that are expected together share one. */
#ifndef FIRST_ADDS_H
#define FIRST_ADDS_H

#include "filters/handles.h"

/* Takes over the caller's use of the handle. False if the next commit has no room for more. */
bool expect_add(struct handle *handle);

/* Gives the library's code. After a failure each add tries for itself. */
int commit_expected_adds(void);
void forget_expected_adds(void);

#endif
