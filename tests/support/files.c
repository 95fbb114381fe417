#include <dirent.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "support.h"

struct test_path path_under(const char *directory, const char *name)
{
    struct test_path path;
    REQUIRE(snprintf(path.text, sizeof path.text, "%s/%s", directory, name) < PATH_MAX, "too long");
    return path;
}

struct test_path catalog_of(const evb_store *store)
{
    return path_under(evb_store_location(store), "catalog.mdb");
}

size_t size_of(const char *path)
{
    struct stat status;
    SYS(stat(path, &status));
    return (size_t)status.st_size;
}

bool has_attributes(const char *path)
{
    return setxattr(path, "user.test", "", 0, 0) == 0;
}

bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void overwrite(const char *path, uint64_t offset, const void *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    REQUIRE(fd >= 0 && pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size, "%s: %m", path);
    close(fd);
}

size_t count_maps(const char *text)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps, "cannot read the list of maps: %m");
    size_t count = 0;
    for (char line[2 * PATH_MAX]; fgets(line, sizeof line, maps);)
        count += strstr(line, text) != NULL;
    (void)fclose(maps);
    return count;
}

void write_whole_file(const char *path, const void *bytes, size_t size)
{
    overwrite(path, 0, bytes, size);
    SYS(truncate(path, (off_t)size));
}

void copy_file(const char *from, const char *to)
{
    size_t size = 0;
    unsigned char *bytes = read_whole_file(from, &size);
    write_whole_file(to, bytes, size);
    free(bytes);
}

static void each_file(const char *directory, void (*visit)(const char *, const char *, void *),
                      void *context)
{
    DIR *listing = opendir(directory);
    REQUIRE(listing, "%s: %m", directory);
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        if (entry->d_name[0] != '.')
            visit(path_under(directory, entry->d_name).text, entry->d_name, context);
    closedir(listing);
}

static void copy_into(const char *path, const char *name, void *directory)
{
    copy_file(path, path_under(directory, name).text);
}

void copy_directory(const char *from, const char *to)
{
    remove_tree(to);
    SYS(mkdir(to, 0777));
    each_file(from, copy_into, (void *)to);
}

void fill_bytes(const char *path, uint64_t offset, int byte, size_t size)
{
    void *bytes = malloc(size);
    REQUIRE(bytes, "no memory");
    overwrite(path, offset, memset(bytes, byte, size), size);
    free(bytes);
}

void flip_bit(const char *path, uint64_t bit)
{
    unsigned char byte = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && pread(fd, &byte, 1, (off_t)(bit / 8)) == 1, "%s: %m", path);
    close(fd);
    fill_bytes(path, bit / 8, byte ^ 1 << bit % 8, 1);
}

void flip_byte(const char *path, uint64_t offset)
{
    flip_bit(path, 8 * offset + (offset + offset / 8) % 8);
}

static uint64_t fnv1a(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static void add_to_sum(const char *path, const char *name, void *sum)
{
    size_t size = 0;
    unsigned char *bytes = read_whole_file(path, &size);
    *(uint64_t *)sum += fnv1a(fnv1a(1, name, strlen(name)), bytes, size);
    free(bytes);
}

uint64_t fingerprint(const char *directory)
{
    uint64_t sum = 0;
    each_file(directory, add_to_sum, &sum);
    return sum;
}
