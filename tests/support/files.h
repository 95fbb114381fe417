/* What an operator, a backup program or a bad disk does to a store's files. */
#ifndef TEST_FILES_H
#define TEST_FILES_H

#include "suite.h"

enum {
    PAGE = 4096,
    SECTOR = 512
};

struct test_path path_under(const char *directory, const char *name);
struct test_path catalog_of(const evb_store *store);

size_t size_of(const char *path);
bool exists(const char *path);
/* Whether its file system keeps the extended attributes of users. */
bool has_attributes(const char *path);

/* How many of this process's maps have this text in their file's path. */
size_t count_maps(const char *text);

void write_whole_file(const char *path, const void *bytes, size_t size);
void copy_file(const char *from, const char *to);
/* As `cp -r` would copy a store. */
void copy_directory(const char *from, const char *to);

void overwrite(const char *path, uint64_t offset, const void *bytes, size_t size);
void fill_bytes(const char *path, uint64_t offset, int byte, size_t size);
void flip_bit(const char *path, uint64_t bit);
/* One of its bits, a different one from byte to byte. */
void flip_byte(const char *path, uint64_t offset);

/* Of the names and bytes of a directory's files, to show that nothing changed. */
uint64_t fingerprint(const char *directory);

#endif
