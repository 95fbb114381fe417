/* What only the kernel's list of all locks can tell. */
#include "base/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRIES = 5
};

/* A line is "1: FLOCK  ADVISORY  WRITE 1234 fe:00:5678 0 EOF", and a waiter's has "->". */
static long process_in(const char *line, ino_t inode)
{
    const char *kind = strstr(line, ": FLOCK ");
    const char *number = strrchr(line, ':');
    if (!kind || strtoull(number + 1, NULL, 10) != inode)
        return 0;
    return strtol(kind + strcspn(kind, "0123456789"), NULL, 10);
}

/* Its status starts "1234 (name) S", and the name may hold anything. */
static bool describe(long process, struct holder *holder)
{
    char path[40];
    char status[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/stat", process);
    char *name = sys_read_text(path, status, sizeof status) ? strchr(status, '(') : NULL;
    char *end = name ? strrchr(name, ')') : NULL;
    if (!end || !end[1])
        return false;
    for (char *at = name; at < end; at++)
        *at = (char)(*at < ' ' || *at > '~' ? '?' : *at);
    bool stopped = end[2] == 'T' || end[2] == 't';
    (void)snprintf(holder->text, sizeof holder->text, "process %ld %.*s%s", process,
                   (int)(end + 1 - name), name, stopped ? ", which is stopped" : "");
    return stopped;
}

static bool find_holder(ino_t inode, struct holder *holder)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (!locks)
        return false;
    char line[256];
    bool found = false;
    for (bool stopped = false; !stopped && fgets(line, sizeof line, locks);) {
        long process = process_in(line, inode);
        found |= process > 0;
        stopped = process > 0 && describe(process, holder);
    }
    (void)fclose(locks);
    return found;
}

/* The kernel's list skips lines if other locks go between two reads of it. */
struct holder lock_holder(const struct file *file)
{
    struct holder holder = {"a process that cannot be seen from here, as in another container"};
    struct stat status;
    int tries = fstat(file->fd, &status) ? 0 : TRIES;
    while (tries-- > 0 && !find_holder(status.st_ino, &holder))
        continue;
    return holder;
}

/* A line is "2: OFDLCK ADVISORY  READ -1 fe:00:5678 FIRST LAST". False if it shows no wide lock. */
static bool find_byte(ino_t inode, uint64_t byte, bool *alone)
{
    FILE *locks = fopen("/proc/locks", "re");
    if (!locks)
        return false;
    char line[256];
    bool wide = false;
    while (fgets(line, sizeof line, locks)) {
        char *at = strrchr(line, ':');
        if (!strstr(line, ": OFDLCK ") || strtoull(at + 1, &at, 10) != inode)
            continue;
        uint64_t first = strtoull(at, &at, 10);
        uint64_t last = strtoull(at, NULL, 10);
        *alone |= first == byte && last == byte;
        wide |= first < last && first <= byte && byte <= last;
    }
    (void)fclose(locks);
    return wide;
}

/* A list that lacks the wide lock is not to be trusted, and any list may skip a line. */
bool byte_may_be_held_alone(const struct file *file, uint64_t byte)
{
    struct stat status;
    bool alone = fstat(file->fd, &status) != 0;
    for (int tries = 0; !alone && tries < TRIES; tries++)
        if (!find_byte(status.st_ino, byte, &alone))
            return true;
    return alone;
}
