#include "base/sys.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include <linux/magic.h>

#include "base/error.h"

#ifndef STATX_BTIME /* musl before 1.2.5 */
#include <linux/stat.h>
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

#define RETRY(result, call)                                                                        \
    do                                                                                             \
        (result) = (call);                                                                         \
    while ((result) < 0 && errno == EINTR)

struct path path_in(const char *directory, const char *name)
{
    struct path path;
    /* A path that is cut here is one that sys_absolute_path() refuses. */
    if (snprintf(path.text, sizeof path.text, "%s%s%s", directory, name ? "/" : "",
                 name ? name : "") < 0)
        path.text[0] = '\0';
    return path;
}

int sys_open_quietly(struct file *file, struct path path, int flags)
{
    file->path = path;
    RETRY(file->fd, open(path.text, flags | O_CLOEXEC, 0666));
    return file->fd < 0 ? code_for_errno(errno) : 0;
}

int sys_open(struct file *file, struct path path, int flags)
{
    return sys_open_quietly(file, path, flags) ? fail_errno("cannot open %s", path.text) : 0;
}

void sys_close_on_exec(int fd)
{
    (void)fcntl(fd, F_SETFD, FD_CLOEXEC);
}

void sys_close(int *fd)
{
    int kept_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = kept_errno;
}

int sys_stat(const char *path, struct stat *status)
{
    return stat(path, status) ? fail_errno("cannot examine %s", path) : 0;
}

int sys_stat_file(const struct file *file, struct stat *status)
{
    return fstat(file->fd, status) ? fail_errno("cannot examine %s", file->path.text) : 0;
}

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int sys_file_state(const struct file *file, struct file_state *state)
{
    return sys_file_state_and_holes(file, state, &(bool){false});
}

int sys_file_state_and_holes(const struct file *file, struct file_state *state, bool *has_holes)
{
    struct statx status;
    if (statx(file->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status))
        return fail_errno("cannot examine %s", file->path.text);
    uint64_t born = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0;
    *state =
        (struct file_state){status.stx_ino, born, status.stx_size, nanoseconds(status.stx_ctime)};
    *has_holes = status.stx_blocks * 512 < status.stx_size;
    return 0;
}

int sys_read_at(const struct file *file, void *data, size_t size, uint64_t offset)
{
    ssize_t got = 0;
    for (size_t done = 0; done < size; done += (size_t)got) {
        RETRY(got, pread(file->fd, (char *)data + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return fail_errno("cannot read %s", file->path.text);
        if (got == 0)
            return fail(EVB_DAMAGED, "%s is cut short", file->path.text);
    }
    return 0;
}

int sys_write_at(const struct file *file, const void *data, size_t size, uint64_t offset)
{
    ssize_t put = 0;
    for (size_t done = 0; done < size; done += (size_t)put) {
        RETRY(put,
              pwrite(file->fd, (const char *)data + done, size - done, (off_t)(offset + done)));
        if (put < 0)
            return fail_errno("cannot write %s", file->path.text);
    }
    return 0;
}

/* Trying would fill the disk for everyone until it failed, or raise SIGXFSZ. */
static int hopeless_allocation(const struct file *file, uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return EFBIG;
    struct statfs disk;
    struct stat status;
    if (fstatfs(file->fd, &disk) || !disk.f_blocks || fstat(file->fd, &status))
        return 0;
    return size > disk.f_bfree * (uint64_t)disk.f_frsize + (uint64_t)status.st_size ? ENOSPC : 0;
}

int sys_allocate(const struct file *file, uint64_t from, uint64_t size)
{
    int cause = hopeless_allocation(file, size);
    if (!cause)
        while ((cause = posix_fallocate(file->fd, (off_t)from, (off_t)(size - from))) == EINTR)
            continue;
    if (!cause)
        return 0;
    errno = cause;
    return fail_errno("cannot allocate %llu bytes for %s", (unsigned long long)size,
                      file->path.text);
}

int sys_fill_holes(const struct file *file, uint64_t size)
{
    int result = 0;
    RETRY(result, fallocate(file->fd, 0, 0, (off_t)size)); /* posix_fallocate() may write zeros */
    return result && errno != EOPNOTSUPP ? fail_errno("cannot allocate %s", file->path.text) : 0;
}

int sys_sync(const struct file *file)
{
    return fsync(file->fd) ? fail_errno("cannot sync %s", file->path.text) : 0;
}

int sys_sync_file_system(const struct file *file)
{
    return syncfs(file->fd) ? fail_errno("cannot sync the file system of %s", file->path.text) : 0;
}

bool sys_write_failed(const struct file *file)
{
    return sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) != 0;
}

void sys_read_soon(const struct file *file, uint64_t offset, uint64_t size)
{
    (void)posix_fadvise(file->fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

uint64_t sys_blocks_read(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) ? 0 : (uint64_t)usage.ru_inblock;
}

void sys_write_soon(const struct file *file, uint64_t offset, uint64_t size)
{
    (void)sync_file_range(file->fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

void sys_uncache(const struct file *file)
{
    (void)posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
}

bool sys_disk_full(const struct file *file)
{
    struct statfs disk;
    return fstatfs(file->fd, &disk) == 0 && disk.f_blocks &&
           disk.f_bavail * (uint64_t)disk.f_frsize < 1 << 20;
}

uint64_t sys_get_note(const struct file *file, const char *name)
{
    uint64_t value = 0;
    return fgetxattr(file->fd, name, &value, sizeof value) == sizeof value ? value : 0;
}

uint64_t sys_get_note_at(const char *path, const char *name)
{
    uint64_t value = 0;
    return getxattr(path, name, &value, sizeof value) == sizeof value ? value : 0;
}

void sys_set_note(const struct file *file, const char *name, uint64_t value)
{
    (void)fsetxattr(file->fd, name, &value, sizeof value, 0);
}

bool sys_in_memory(const struct file *file)
{
    struct statfs disk;
    return fstatfs(file->fd, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

int sys_read(int fd, void *data, size_t size, size_t *done)
{
    ssize_t got = 1;
    for (*done = 0; *done < size && got; *done += (size_t)got) {
        RETRY(got, read(fd, (char *)data + *done, size - *done));
        if (got < 0)
            return fail_errno("cannot read the input");
    }
    return 0;
}

static int write_all(int fd, const void *data, size_t size)
{
    ssize_t put = 0;
    for (size_t done = 0; done < size; done += (size_t)put) {
        RETRY(put, write(fd, (const char *)data + done, size - done));
        if (put < 0)
            return fail_errno("cannot write the output");
    }
    return 0;
}

/* A closed pipe and the file size limit raise signals that kill, so ours are held and taken. */
int sys_write(int fd, const void *data, size_t size)
{
    sigset_t held;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&held);
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    sigpending(&pending);
    int code = write_all(fd, data, size);
    int raised = errno == EPIPE ? SIGPIPE : SIGXFSZ;
    if (code && !sigismember(&pending, raised)) {
        sigemptyset(&held);
        sigaddset(&held, raised);
        (void)sigtimedwait(&held, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

int sys_rename(const char *from, const char *to)
{
    return rename(from, to) ? fail_errno("cannot rename %s to %s", from, to) : 0;
}

int sys_unlink(const char *path)
{
    return unlink(path) ? code_for_errno(errno) : 0;
}

int sys_sync_directory(const char *path)
{
    struct file directory;
    int code = sys_open(&directory, path_in(path, NULL), O_RDONLY | O_DIRECTORY);
    if (!code)
        code = sys_sync(&directory);
    sys_close(&directory.fd);
    return code;
}

int sys_make_directories(const char *path)
{
    struct path partial = path_in(path, "");
    struct stat status;
    for (char *end = partial.text; (end = strchr(end + 1, '/'));) {
        *end = '\0';
        if (stat(partial.text, &status) && mkdir(partial.text, 0777) && errno != EEXIST)
            return fail_errno("cannot make the directory %s", partial.text);
        *end = '/';
    }
    return 0;
}

int sys_sync_parents(const char *path)
{
    struct path parent = path_in(path, NULL);
    for (char *end = NULL; (end = strrchr(parent.text, '/'));) {
        *end = '\0';
        int code = sys_sync_directory(parent.text[0] ? parent.text : "/");
        /* One that we may not read, or that cannot be synced, is not one that we just made. */
        if (code && errno != EACCES && errno != EINVAL && errno != EROFS)
            return code;
    }
    return 0;
}

int sys_absolute_path(const char *path, struct path *absolute)
{
    char here[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(here, sizeof here))
        return fail_errno("cannot find the current directory");
    if (strlen(here) + strlen(path) >= PATH_MAX - FILE_NAME_ROOM)
        return fail(EVB_INVALID, "the store's path is too long");
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    *absolute = path[0] == '/' && !here[0] ? path_in(path, NULL) : path_in(here, path);
    for (size_t end = strlen(absolute->text); end > 1 && absolute->text[end - 1] == '/'; end--)
        absolute->text[end - 1] = '\0';
    return 0;
}

int sys_list_directory(const char *path, int (*visit)(void *, const char *name), void *context)
{
    DIR *directory = opendir(path);
    if (!directory)
        return fail_errno("cannot list %s", path);
    int code = 0;
    while (!code) {
        errno = 0;
        struct dirent *item = readdir(directory);
        if (!item) {
            code = errno ? fail_errno("cannot list %s", path) : 0;
            break;
        }
        code = visit(context, item->d_name);
    }
    closedir(directory);
    return code;
}

int sys_map(const struct file *file, uint64_t size, bool writable, void **map)
{
    *map = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file->fd, 0);
    return *map == MAP_FAILED ? fail_errno("cannot map %s", file->path.text) : 0;
}

int sys_map_private(uint64_t size, void **map)
{
    *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                0);
    return *map == MAP_FAILED ? fail_errno("cannot get %llu bytes", (unsigned long long)size) : 0;
}

void sys_unmap(void *map, uint64_t size)
{
    munmap(map, size);
}

int sys_sync_map(void *map, uint64_t size, const char *path)
{
    return msync(map, size, MS_SYNC) ? fail_errno("cannot sync %s", path) : 0;
}

/* The kernel's pages may be larger than ours. */
static size_t offset_in_page(const void *address)
{
    return (uintptr_t)address & ((uintptr_t)sysconf(_SC_PAGESIZE) - 1);
}

void sys_advise(void *start, uint64_t size, int advice)
{
    size_t offset = offset_in_page(start);
    (void)madvise((char *)start - offset, size + offset, advice);
}

bool sys_resident(void *address)
{
    unsigned char state = 0;
    return mincore((char *)address - offset_in_page(address), 1, &state) == 0 && state & 1;
}

int sys_try_lock(const struct file *file, bool exclusive, bool *taken)
{
    *taken = flock(file->fd, LOCK_NB | (exclusive ? LOCK_EX : LOCK_SH)) == 0;
    return *taken || errno == EWOULDBLOCK ? 0 : fail_errno("cannot lock %s", file->path.text);
}

void sys_end_flock(int fd)
{
    flock(fd, LOCK_UN);
}

void sys_unlock(int fd)
{
    int kept_errno = errno;
    /* In this order, a byte that says "the lock's holder is of this release" is never stale. */
    (void)fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    sys_end_flock(fd);
    errno = kept_errno;
}

int sys_hold_byte(int fd, uint64_t byte, bool hold)
{
    struct flock range = {.l_type = hold ? F_RDLCK : F_UNLCK, .l_start = (off_t)byte, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) ? fail_errno("cannot lock the store") : 0;
}

int sys_hold_bytes(int fd, uint64_t first, uint64_t count)
{
    struct flock range = {.l_type = F_RDLCK, .l_start = (off_t)first, .l_len = (off_t)count};
    return fcntl(fd, F_OFD_SETLK, &range) ? fail_errno("cannot lock the store") : 0;
}

int sys_byte_holder(int fd, uint64_t byte, enum byte_holder *holder)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1};
    if (fcntl(fd, F_OFD_GETLK, &range))
        return fail_errno("cannot examine the store's locks");
    *holder = range.l_type == F_UNLCK ? HELD_BY_NOBODY
              : range.l_len == 1      ? HELD_ALONE
                                      : HELD_WITH_ALL;
    return 0;
}

int sys_byte_held(int fd, uint64_t byte, bool *by_another)
{
    enum byte_holder holder = HELD_ALONE;
    int code = sys_byte_holder(fd, byte, &holder);
    *by_another = holder != HELD_BY_NOBODY;
    return code;
}

bool sys_read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    sys_close(&fd);
    text[got < 0 ? 0 : got] = '\0';
    return got > 0;
}

int sys_random(uint64_t *value)
{
    ssize_t got = 0;
    RETRY(got, getrandom(value, sizeof *value, 0));
    return got < 0 ? fail_errno("cannot get random bytes") : 0;
}

uint64_t sys_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

uint64_t sys_steady_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void sys_sleep_us(unsigned microseconds)
{
    nanosleep(&(struct timespec){0, microseconds * 1000L}, NULL);
}

unsigned sys_process_id(void)
{
    return (unsigned)getpid();
}

uint64_t sys_physical_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}
