/* The sockets that clients connect to. */
#ifndef LISTEN_H
#define LISTEN_H

#include "common/message.h"

/* Says where it listens, once all are open. */
enum status listeners_open(void);
void listeners_close(void);

#endif
