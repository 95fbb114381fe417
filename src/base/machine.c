#include "base/machine.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/sys.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static uint64_t memory_bytes;
static uint64_t cliff_bytes;

/* 0 if the file is missing or holds no number, as with "max". */
static uint64_t read_number(const char *path)
{
    char text[32];
    return sys_read_text(path, text, sizeof text) ? strtoull(text, NULL, 10) : 0;
}

/* A limit binds every group below it, so take the lowest on the way to the root. */
static void apply_group_limits(const char *groups, const char *prefix, const char *mount,
                               const char *file)
{
    const char *group = strstr(groups, prefix);
    if (!group)
        return;
    group += strlen(prefix);
    for (int length = (int)strcspn(group, "\n");; length--) {
        if (length && group[length] != '/' && group[length] != '\n')
            continue;
        struct path path;
        (void)snprintf(path.text, sizeof path.text, "%s/%.*s/%s", mount, length, group, file);
        uint64_t limit = read_number(path.text);
        if (limit && limit < memory_bytes)
            memory_bytes = limit;
        if (!length)
            return;
    }
}

static void read_sizes(void)
{
    memory_bytes = sys_physical_memory();
    char groups[2048];
    sys_read_text("/proc/self/cgroup", groups, sizeof groups);
    apply_group_limits(groups, "0::/", "/sys/fs/cgroup", "memory.max");
    apply_group_limits(groups, ":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");

    uint64_t bytes = read_number("/proc/sys/vm/dirty_background_bytes");
    uint64_t percent = read_number("/proc/sys/vm/dirty_background_ratio");
    /* The kernel takes its percentage of what is available, which is less than all. */
    cliff_bytes = bytes ? bytes : memory_bytes / 100 * (percent ? percent : 10) * 3 / 4;
}

uint64_t machine_memory_bytes(void)
{
    pthread_once(&once, read_sizes);
    return memory_bytes;
}

uint64_t machine_cliff_bytes(void)
{
    pthread_once(&once, read_sizes);
    return cliff_bytes;
}

int machine_boot(uint64_t *boot)
{
    char text[64];
    errno = 0;
    *boot = sys_read_text(BOOT_ID_PATH, text, sizeof text) ? checksum(text, strlen(text)) | 1 : 0;
    /* A sandbox leaves the file out, forbids it or empties it. Other failures may pass. */
    if (*boot || !errno || errno == ENOENT || errno == EACCES || errno == EPERM)
        return 0;
    return fail(EVB_IO,
                "cannot read %s, which everbloom needs to notice that the machine has restarted",
                BOOT_ID_PATH);
}
