/* Who holds flock(2) on a file, in words for a message. */
#ifndef EVB_LOCK_HOLDER_H
#define EVB_LOCK_HOLDER_H

#include "base/sys.h"

struct holder {
    char text[96];
};

struct holder lock_holder(const struct file *file);

#endif
