/*
 * System calls on files and maps, with their messages.
 * Functions that return int give 0 or an EVB_ code whose message names the file,
 * and leave errno as the call set it.
 */
#ifndef EVB_SYS_H
#define EVB_SYS_H

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Room that a store's path must leave for the names in it. */
enum {
    FILE_NAME_ROOM = 320
};

struct path {
    char text[PATH_MAX];
};

struct path path_in(const char *directory, const char *name);

struct file {
    int fd; /* -1 when closed */
    struct path path;
};

/* Close-on-exec. A new file's mode is left to the umask, so a group can share a store. */
int sys_open(struct file *file, struct path path, int flags);
int sys_open_quietly(struct file *file, struct path path, int flags); /* sets no message */
void sys_close(int *fd);
void sys_close_on_exec(int fd);
int sys_stat(const char *path, struct stat *status);
int sys_stat_file(const struct file *file, struct stat *status);
int sys_read_at(const struct file *file, void *data, size_t size, uint64_t offset);
int sys_write_at(const struct file *file, const void *data, size_t size, uint64_t offset);
/* Gives the file real blocks up to `size`, so that a store into its map cannot find none. */
int sys_allocate(const struct file *file, uint64_t from, uint64_t size);
int sys_fill_holes(const struct file *file, uint64_t size); /* safe beside other writers */
int sys_sync(const struct file *file);
int sys_sync_file_system(const struct file *file);
/* Whether the kernel knows of a failed write to it. Unlike a sync, it flushes no disk's cache. */
bool sys_write_failed(const struct file *file);
void sys_read_soon(const struct file *file, uint64_t offset, uint64_t size);
/* What this thread has asked disks for, ahead or not. 0 if the kernel does not count it. */
uint64_t sys_blocks_read(void);
void sys_write_soon(const struct file *file, uint64_t offset, uint64_t size);
void sys_uncache(const struct file *file);
bool sys_disk_full(const struct file *file);
/* A number kept in an extended attribute, where the file system has those; else 0. */
uint64_t sys_get_note(const struct file *file, const char *name);
uint64_t sys_get_note_at(const char *path, const char *name);
void sys_set_note(const struct file *file, const char *name, uint64_t value);
bool sys_in_memory(const struct file *file); /* on tmpfs */

/* The part before `size` tells a file from its copies, and the rest changes when it is written. */
struct file_state {
    uint64_t inode;
    uint64_t born_ns;
    uint64_t size;
    uint64_t changed_ns;
};

static inline uint64_t file_identity(const struct file_state *state)
{
    return state->inode * UINT64_C(0x9e3779b97f4a7c15) ^ state->born_ns;
}

int sys_file_state(const struct file *file, struct file_state *state);
/* The same, and whether it has holes. */
int sys_file_state_and_holes(const struct file *file, struct file_state *state, bool *has_holes);

/* For pipes too. `done` is short only at the end of the input. */
int sys_read(int fd, void *data, size_t size, size_t *done);
int sys_write(int fd, const void *data, size_t size); /* raises no signal */

int sys_rename(const char *from, const char *to);
int sys_unlink(const char *path); /* sets no message, as it mostly tidies up after a failure */
int sys_sync_directory(const char *path);
int sys_make_directories(const char *path); /* they may exist */
int sys_sync_parents(const char *path);
int sys_absolute_path(const char *path, struct path *absolute);
/* Stops at, and returns, the first result other than 0. */
int sys_list_directory(const char *path, int (*visit)(void *, const char *name), void *context);

int sys_map(const struct file *file, uint64_t size, bool writable, void **map);
int sys_map_private(uint64_t size, void **map);
void sys_unmap(void *map, uint64_t size);
int sys_sync_map(void *map, uint64_t size, const char *path);
void sys_advise(void *start, uint64_t size, int advice);
bool sys_resident(void *address);

/* flock(2), without waiting. */
int sys_try_lock(const struct file *file, bool exclusive, bool *taken);
void sys_end_flock(int fd);
void sys_unlock(int fd); /* the byte locks too */
/* Shared locks on single bytes, which last as long as the open file and its forked copies. */
int sys_hold_byte(int fd, uint64_t byte, bool hold);
int sys_hold_bytes(int fd, uint64_t first, uint64_t count); /* 0 for all that follow */
int sys_byte_held(int fd, uint64_t byte, bool *by_another);

/* The kernel tells of one lock only, so a wide one can hide those on the byte alone. */
enum byte_holder {
    HELD_BY_NOBODY,
    HELD_ALONE,
    HELD_WITH_ALL
};

int sys_byte_holder(int fd, uint64_t byte, enum byte_holder *holder);

/* A short file of /proc or /sys, as a string. Sets no message. */
bool sys_read_text(const char *path, char *text, size_t size);
int sys_random(uint64_t *value);
uint64_t sys_now_ms(void);
uint64_t sys_steady_ms(void); /* on a clock that never jumps */
void sys_sleep_us(unsigned microseconds);
unsigned sys_process_id(void);
uint64_t sys_physical_memory(void);

#endif
