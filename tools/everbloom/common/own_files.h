/* The parts of the tool that are files of their own, so that only their users wait for them. */
#ifndef OWN_FILES_H
#define OWN_FILES_H

#include <limits.h>

struct own_path {
    char text[PATH_MAX + 256];
};

/* Beside the program where it was built, else where `make install` puts it from there. */
struct own_path own_file(const char *name);

#endif
