/*
 * The server of release 1.1 keeps each deadline in a file of the store's folder `deadlines`, named
 * by the filter's id, that holds the time, a space and the filter's name.
 */
#ifndef TAKEOVER_H
#define TAKEOVER_H

#include "common/message.h"

/* Moves them into the catalog, and deletes the folder. Call it before any client can change one. */
enum status take_over_deadlines(void);

#endif
