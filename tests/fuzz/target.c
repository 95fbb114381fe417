#include "target.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "layout/hash.h"
#include "local/storage/catalog.h"

static void require(bool condition, const char *what)
{
    if (!condition) {
        (void)fprintf(stderr, "%s (errno: %m; last error: %s)\n", what, evb_last_error());
        abort();
    }
}

static void copy_files(const char *from, int to)
{
    DIR *listing = opendir(from);
    require(listing, from);
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (entry->d_name[0] == '.')
            continue;
        int source = openat(dirfd(listing), entry->d_name, O_RDONLY);
        int copy = openat(to, entry->d_name, O_WRONLY | O_CREAT, 0666);
        require(sendfile(copy, source, NULL, 1 << 20) > 0, entry->d_name);
        close(source);
        close(copy);
    }
    closedir(listing);
}

evb_store *fresh_store(bool samples)
{
    mkdir(STORE, 0777);
    DIR *listing = opendir(STORE);
    require(listing, STORE);
    for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (samples)
        copy_files(path_in(getenv("SAMPLES"), "store").text, dirfd(listing));
    closedir(listing);
    catalog_force_check();
    evb_store *store = NULL;
    require(!evb_store_open(STORE, 0, &store), STORE);
    return store;
}

void write_file(const char *path, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    require(write(fd, data, size) == (ssize_t)size, path);
    close(fd);
}

int open_bytes(const void *data, size_t size)
{
    int fd = memfd_create("input", 0);
    require(pwrite(fd, data, size, 0) == (ssize_t)size, "cannot hold the input");
    return fd;
}

void seal(uint8_t *bytes, size_t size)
{
    uint64_t sum = checksum(bytes, size);
    memcpy(bytes + size, &sum, sizeof sum);
}

static void use_keys(evb_filter *filter, const evb_info *info)
{
    const evb_key keys[] = {{"7", 1}, {"", 0}, {"never seen", 10}};
    bool answers[3];
    (void)evb_check_many(filter, keys, 3, answers);
    (void)evb_remove(filter, "8", 1, NULL);
    (void)evb_key_counts(filter, keys, 3, (unsigned[3]){0});
    (void)evb_allow_add(filter, keys + 1, 1, NULL);
    /* A key that was there already may be about to expire. */
    if (!evb_add_many(filter, keys, 3, answers) && !info->ttl_ms) {
        (void)evb_check_many(filter, keys, 3, answers);
        require(answers[0] && answers[1] && answers[2], "an added key is absent");
    }
    if (info->kind == EVB_DYNAMIC) {
        (void)evb_add_many_if_absent(filter, keys, 3, answers);
        (void)evb_remove_many(filter, keys, 3, answers);
    }
}

static int use_filter(void *store, const char *name, const evb_info *info, const char *problem)
{
    evb_filter *filter = NULL;
    if (problem || evb_open(store, name, 0, &filter))
        return 0;
    use_keys(filter, info);
    evb_info *measured = NULL;
    if (!evb_describe(filter, EVB_READ_BITS, &measured))
        evb_info_free(measured);
    (void)evb_sync_mark(filter, "mark", EVB_RECOVERED);
    int sink = open_bytes("", 0);
    (void)evb_export(filter, sink);
    close(sink);
    (void)evb_close(filter);
    return 0;
}

int ask_filter(evb_store *store, const char *name)
{
    static const char TEXT[] = "-1234567890 and then enough to fill more than one block of a hash";
    evb_key keys[16];
    bool answers[16];
    for (size_t i = 0; i < 16; i++)
        keys[i] = (evb_key){TEXT, i * i / 4};
    evb_filter *filter = NULL;
    int code = evb_open(store, name, EVB_OPEN_READ_ONLY, &filter);
    if (code)
        return code;
    require(!evb_check_many(filter, keys, 16, answers), "cannot check");
    for (size_t i = 0; i < 16; i++) {
        bool alone = false;
        require(!evb_check(filter, keys[i].data, keys[i].size, &alone) && alone == answers[i],
                "a batch has another answer");
    }
    (void)evb_close(filter);
    return evb_verify(store, name, NULL, NULL);
}

void exercise(evb_store *store)
{
    (void)evb_verify(store, NULL, NULL, NULL);
    (void)evb_list(store, use_filter, store);
    (void)evb_drop(store, "counting");
    (void)evb_repair(store, NULL, NULL);
    evb_store_close(store);
}
