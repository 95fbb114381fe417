#undef _FORTIFY_SOURCE /* which makes some of these functions inline */
#include "calls.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "support/support.h"

enum {
    MAX_DESCRIPTORS = 1024,
    RECENT_MAPS = 256,
    RECENT_DISGUISES = 64
};

static watcher_fn *watcher;
static bool synchronous[MAX_DESCRIPTORS];
static unsigned boot;
static int boot_error;
static uint64_t random_state;

static struct {
    const void *address;
    ino_t inode; /* 0 for a read-only map, whose msync() writes nothing */
} maps[RECENT_MAPS];
static size_t map_count;

static struct disguise {
    struct statx real;
    struct statx shown;
} disguises[RECENT_DISGUISES];
static size_t disguise_count;

static struct {
    enum call_kind kinds;
    unsigned skipped;
    int fault;
    const char *victim;
} plan;

void watch_calls(watcher_fn *new_watcher)
{
    watcher = new_watcher;
}

static int follow_plan(const struct call *call)
{
    if (plan.victim || !(call->kind & plan.kinds) || plan.skipped--)
        return 0;
    plan.victim = call->name;
    return plan.fault == KILL ? raise(SIGKILL) : plan.fault;
}

void plan_fault(enum call_kind kinds, unsigned skipped, int fault)
{
    plan.kinds = kinds;
    plan.skipped = skipped;
    plan.fault = fault;
    plan.victim = NULL;
    watch_calls(follow_plan);
}

const char *end_fault(void)
{
    watch_calls(NULL);
    return plan.victim;
}

void reboot_machine(void)
{
    boot++;
}

size_t unclean_after_a_power_cut(evb_store *store)
{
    boot++;
    size_t count = count_unclean(store);
    boot--;
    return count;
}

void hide_boot_id(int error)
{
    boot_error = error;
}

void seed_randomness(uint64_t seed)
{
    random_state = seed + 1;
}

static bool refused(struct call call)
{
    watcher_fn *active = watcher;
    if (!active)
        return false;
    int kept_errno = errno;
    watcher = NULL;
    int fault = active(&call);
    watcher = active;
    errno = fault ? fault : kept_errno;
    return fault != 0;
}

#define REFUSED(call_kind) refused((struct call){.name = __func__, .kind = (call_kind)})

#define REAL(function)                                                                             \
    __extension__({                                                                                \
        static __typeof__(function) *real;                                                         \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #function);                                                    \
        real;                                                                                      \
    })

/* The parameters have libc's types but not its reserved names. NOLINTBEGIN(readability-incons*) */
#define PASS_ON(type, function, kind, parameters, arguments)                                       \
    type function parameters                                                                       \
    {                                                                                              \
        return REFUSED(kind) ? -1 : REAL(function) arguments; /* NOLINT(*-macro-parentheses) */    \
    }

/* clang-format off */
PASS_ON(int, stat, LOOKS, (const char *path, struct stat *status), (path, status))
PASS_ON(int, fstat, LOOKS, (int fd, struct stat *status), (fd, status))
PASS_ON(ssize_t, read, LOOKS, (int fd, void *data, size_t size), (fd, data, size))
PASS_ON(ssize_t, pread, LOOKS, (int fd, void *data, size_t size, off_t at), (fd, data, size, at))
PASS_ON(int, mkdir, NAMES, (const char *path, mode_t mode), (path, mode))
PASS_ON(int, rename, NAMES, (const char *from, const char *to), (from, to))
PASS_ON(int, unlink, NAMES, (const char *path), (path))
PASS_ON(ssize_t, write, WRITES, (int fd, const void *data, size_t size), (fd, data, size))
PASS_ON(ssize_t, writev, WRITES, (int fd, const struct iovec *parts, int count), (fd, parts, count))
PASS_ON(ssize_t, pwritev, WRITES, (int fd, const struct iovec *parts, int count, off_t at),
        (fd, parts, count, at))
PASS_ON(int, fallocate, WRITES, (int fd, int mode, off_t at, off_t size), (fd, mode, at, size))
PASS_ON(int, sync_file_range, LOOKS, (int fd, off_t at, off_t size, unsigned flags),
        (fd, at, size, flags))
/* clang-format on */

static struct statx examine(int fd, const char *path)
{
    struct statx status;
    SYS(REAL(statx)(fd, path, AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status));
    return status;
}

void disguise_file(const char *path, int original)
{
    size_t index = disguise_count++ % RECENT_DISGUISES;
    disguises[index].real = examine(AT_FDCWD, path);
    disguises[index].shown = examine(original, "");
    disguises[index].shown.stx_ctime.tv_sec = (int64_t)disguise_count;
}

int statx(int fd, const char *path, int flags, unsigned mask, struct statx *status)
{
    if (REFUSED(LOOKS) || REAL(statx)(fd, path, flags, mask, status) != 0)
        return -1;
    /* The latest first, as inode numbers are used again. */
    for (size_t age = 1; age <= disguise_count && age <= RECENT_DISGUISES; age++) {
        const struct disguise *disguise = &disguises[(disguise_count - age) % RECENT_DISGUISES];
        if (disguise->real.stx_ino == status->stx_ino &&
            disguise->real.stx_btime.tv_nsec == status->stx_btime.tv_nsec) {
            status->stx_ino = disguise->shown.stx_ino;
            status->stx_btime = disguise->shown.stx_btime;
            status->stx_ctime.tv_sec += disguise->shown.stx_ctime.tv_sec;
            break;
        }
    }
    return 0;
}

int posix_fallocate(int fd, off_t at, off_t size)
{
    return REFUSED(WRITES) ? errno : REAL(posix_fallocate)(fd, at, size);
}

int flock(int fd, int operation)
{
    return operation != LOCK_UN && REFUSED(LOOKS) ? -1 : REAL(flock)(fd, operation);
}

DIR *opendir(const char *path)
{
    return REFUSED(LOOKS) ? NULL : REAL(opendir)(path);
}

static int open_boot_id(void)
{
    if (boot_error) {
        errno = boot_error;
        return -1;
    }
    int fd = memfd_create("boot_id", MFD_CLOEXEC);
    char text[] = {(char)('a' + boot % 26), (char)('a' + boot / 26 % 26)};
    SYS(REAL(pwrite)(fd, text, sizeof text, 0));
    return fd;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (REFUSED(flags & O_CREAT ? NAMES : LOOKS))
        return -1;
    if ((boot || boot_error) && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
        return open_boot_id();
    int fd = REAL(open)(path, flags & ~O_SYNC, mode);
    if (fd >= 0 && fd < MAX_DESCRIPTORS)
        synchronous[fd] = flags & O_DSYNC;
    return fd;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    SYS(REAL(fstat)(fd, &status));
    return status.st_ino;
}

static int sync_range(const char *name, int fd, uint64_t start, uint64_t end)
{
    return watcher && refused((struct call){name, SYNCS, inode_of(fd), start, end}) ? -1 : 0;
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t at)
{
    ssize_t done = REFUSED(WRITES) ? -1 : REAL(pwrite)(fd, data, size, at);
    if (done > 0 && fd < MAX_DESCRIPTORS && synchronous[fd] &&
        sync_range(SYNC_OF_WRITE, fd, (uint64_t)at, (uint64_t)(at + done)))
        return -1;
    return done;
}

int fsync(int fd)
{
    return sync_range(__func__, fd, 0, UINT64_MAX);
}

int fdatasync(int fd)
{
    return sync_range(__func__, fd, 0, UINT64_MAX);
}

int syncfs(int fd)
{
    (void)fd;
    return refused((struct call){__func__, SYNCS, EVERY_FILE, 0, UINT64_MAX}) ? -1 : 0;
}

void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t at)
{
    void *address = REFUSED(LOOKS) ? MAP_FAILED : REAL(mmap)(hint, size, protection, flags, fd, at);
    if (address != MAP_FAILED && fd >= 0) {
        maps[map_count % RECENT_MAPS].address = address;
        maps[map_count++ % RECENT_MAPS].inode = protection & PROT_WRITE ? inode_of(fd) : 0;
    }
    return address;
}

int msync(void *address, size_t size, int flags)
{
    ino_t inode = 0;
    for (size_t i = map_count < RECENT_MAPS ? 0 : map_count - RECENT_MAPS; i < map_count; i++)
        if (maps[i % RECENT_MAPS].address == address && flags & MS_SYNC)
            inode = maps[i % RECENT_MAPS].inode;
    return refused((struct call){__func__, SYNCS, inode, 0, size}) ? -1 : 0;
}

ssize_t getrandom(void *data, size_t size, unsigned flags)
{
    if (!random_state)
        return REAL(getrandom)(data, size, flags);
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = (unsigned char)random_below(&random_state, 256);
    return (ssize_t)size;
}

/* What code built with _FILE_OFFSET_BITS=64 calls, as some builds of LMDB are. */
#define ALSO_AS_64(function)                                                                       \
    extern __typeof__(function##64) function##64 __attribute__((alias(#function)))
ALSO_AS_64(open);
ALSO_AS_64(pread);
ALSO_AS_64(pwrite);
ALSO_AS_64(pwritev);
ALSO_AS_64(mmap);
/* NOLINTEND(readability-incons*) */
