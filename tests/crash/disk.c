#include "disk.h"

#include <dirent.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "calls.h"
#include "support/support.h"

enum {
    MAX_NODES = 320,
    MAX_NAMES = 320,
    NEVER = INT_MAX
};

struct version {
    struct version *older;
    unsigned since;
    unsigned safe_since;
    unsigned char value[];
};

/* The newest version of a value. With none it is all zeros, which is safe. */
typedef struct version *trace;

/* A file or directory. It is held open, so that its inode number stays its own. */
struct node {
    int fd;
    bool is_directory;
    ino_t inode;
    trace size;
    size_t count; /* of its sectors, or of the names that it has ever had */
    trace *parts; /* a sector's bytes, or the number of the node that a name leads to */
    char *names[MAX_NAMES];
};

static struct node nodes[MAX_NODES]; /* number 0 is no node, and 1 the top directory */
static size_t node_count = 1;
static unsigned now;
static const unsigned char zeros[SECTOR];

static void observe(trace *newest, const void *value, size_t size)
{
    if (memcmp(*newest ? (*newest)->value : zeros, value, size) == 0)
        return;
    struct version *version = malloc(sizeof *version + size);
    REQUIRE(version, "no memory");
    *version = (struct version){*newest, now, NEVER};
    memcpy(version->value, value, size);
    *newest = version;
}

static void widen(struct node *node, size_t count)
{
    if (count <= node->count)
        return;
    node->parts = realloc((void *)node->parts, count * sizeof(trace));
    REQUIRE(node->parts, "no memory");
    while (node->count < count)
        node->parts[node->count++] = NULL;
}

static size_t node_with(ino_t inode)
{
    size_t number = node_count - 1;
    while (number && nodes[number].inode != inode)
        number--;
    return number;
}

static size_t node_at(int directory, const char *name)
{
    struct stat status;
    if (fstatat(directory, name, &status, 0) != 0)
        return 0;
    size_t number = node_with(status.st_ino);
    if (number)
        return number;
    REQUIRE(node_count < MAX_NODES, "too many files");
    nodes[node_count] = (struct node){.fd = openat(directory, name, O_RDONLY | O_CLOEXEC),
                                      .inode = status.st_ino,
                                      .is_directory = S_ISDIR(status.st_mode)};
    return node_count++;
}

static void scan_directory(struct node *node)
{
    struct dirent **entries = NULL;
    int count = scandirat(node->fd, ".", &entries, NULL, alphasort);
    SYS(count);
    for (int i = 0; i < count; free(entries[i++])) {
        size_t known = 0;
        while (known < node->count && strcmp(node->names[known], entries[i]->d_name) != 0)
            known++;
        if (known < node->count || entries[i]->d_name[0] == '.')
            continue;
        REQUIRE(known < MAX_NAMES, "too many names");
        node->names[known] = strdup(entries[i]->d_name);
        widen(node, known + 1);
    }
    free((void *)entries);
    for (size_t i = 0; i < node->count; i++)
        observe(&node->parts[i], &(size_t){node_at(node->fd, node->names[i])}, sizeof(size_t));
}

/* Reading shows the stores into maps too. */
static void scan_file(struct node *node)
{
    size_t size = (size_t)lseek(node->fd, 0, SEEK_END);
    unsigned char *bytes = calloc(size / SECTOR + 1, SECTOR);
    REQUIRE(bytes && pread(node->fd, bytes, size, 0) == (ssize_t)size, "cannot read a file: %m");
    observe(&node->size, &size, sizeof size);
    widen(node, (size + SECTOR - 1) / SECTOR);
    for (size_t i = 0; i * SECTOR < size; i++)
        observe(&node->parts[i], bytes + i * SECTOR, SECTOR);
    free(bytes);
}

static void pass_moment(void)
{
    now++;
    for (size_t i = 1; i < node_count; i++)
        (nodes[i].is_directory ? scan_directory : scan_file)(&nodes[i]);
}

static void make_safe(trace newest)
{
    if (newest && newest->safe_since == NEVER)
        newest->safe_since = now + 1;
}

static void sync_node(struct node *node, uint64_t start, uint64_t end)
{
    make_safe(node->size);
    for (size_t i = start / SECTOR; i < node->count && i * SECTOR < end; i++)
        make_safe(node->parts[i]);
}

static void sync_every_node(void)
{
    for (size_t i = 1; i < node_count; i++)
        sync_node(&nodes[i], 0, UINT64_MAX);
}

int disk_record_call(const struct call *call)
{
    if (call->kind != LOOKS)
        pass_moment();
    if (call->kind == SYNCS && call->inode == EVERY_FILE)
        sync_every_node();
    else if (call->kind == SYNCS)
        sync_node(&nodes[node_with(call->inode)], call->start, call->end);
    return 0;
}

void disk_attach(const char *directory)
{
    SYS(mkdir(directory, 0777));
    REQUIRE(node_at(AT_FDCWD, directory) == 1, "a process has one disk");
}

void disk_record(void)
{
    watch_calls(disk_record_call);
}

static int line[2]; /* the recorder's end, and the worker's */

static int await_recorder(const struct call *call)
{
    if (call->kind != LOOKS) {
        SYS(write(line[1], call, sizeof *call));
        SYS(read(line[1], &(char){0}, 1));
    }
    return 0;
}

bool disk_record_until_killed(worker_fn *work, void *context, unsigned skipped)
{
    SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line));
    watch_calls(await_recorder);
    pid_t worker = start_worker(work, 0, context);
    watch_calls(NULL);
    close(line[1]);
    bool due = false;
    for (struct call call; !due && read(line[0], &call, sizeof call) == sizeof call;) {
        /* No signal parts a write to an O_DSYNC descriptor from its sync. */
        due = call.kind == SYNCS && strcmp(call.name, SYNC_OF_WRITE) != 0 && !skipped--;
        if (!due) {
            disk_record_call(&call);
            SYS(write(line[0], "", 1));
        }
    }
    (due ? kill_worker : await_worker)(worker);
    close(line[0]);
    return due;
}

unsigned disk_pause(void)
{
    watch_calls(NULL);
    pass_moment();
    return now;
}

void disk_flush(void)
{
    pass_moment();
    sync_every_node();
}

/* Luck is drawn anew for each file, page or sector, so that both neat and wild states come up. */
enum grain {
    BY_FILE,
    BY_PAGE,
    BY_SECTOR,
    GRAINS
};

enum luck {
    VANISHES,
    LANDS,
    ANY_VERSION,
    LUCKS
};

struct cut {
    unsigned moment;
    uint64_t random;
    enum grain grain;
    enum luck luck;
};

static void draw_luck(struct cut *cut, enum grain boundary)
{
    if (boundary <= cut->grain)
        cut->luck = (enum luck)random_below(&cut->random, LUCKS);
}

static const void *survivor(struct cut *cut, trace version)
{
    while (version && version->since > cut->moment)
        version = version->older;
    uint64_t unsafe = 0;
    for (trace other = version; other && other->safe_since > cut->moment; other = other->older)
        unsafe++;
    uint64_t lost = cut->luck == LANDS ? 0 : unsafe;
    if (unsafe && cut->luck == ANY_VERSION)
        lost = random_below(&cut->random, unsafe + 1);
    for (; version && lost; lost--)
        version = version->older;
    return version ? version->value : zeros;
}

static size_t surviving_number(struct cut *cut, trace newest)
{
    size_t number = 0;
    memcpy(&number, survivor(cut, newest), sizeof number);
    return number;
}

static void write_file(struct cut *cut, const struct node *node, const char *path)
{
    size_t size = surviving_number(cut, node->size);
    unsigned char *bytes = malloc(size + SECTOR);
    REQUIRE(bytes, "no memory");
    for (size_t i = 0; i * SECTOR < size; i++) {
        draw_luck(cut, i * SECTOR % PAGE ? BY_SECTOR : BY_PAGE);
        memcpy(bytes + i * SECTOR, survivor(cut, node->parts[i]), SECTOR);
    }
    write_whole_file(path, bytes, size);
    disguise_file(path, node->fd);
    free(bytes);
}

/* NOLINTNEXTLINE(misc-no-recursion): a site is two levels deep. */
static void write_directory(struct cut *cut, const struct node *node, const char *path)
{
    SYS(mkdir(path, 0777));
    for (size_t i = 0; i < node->count; i++) {
        draw_luck(cut, BY_FILE);
        size_t number = surviving_number(cut, node->parts[i]);
        draw_luck(cut, BY_FILE);
        if (number && nodes[number].is_directory)
            write_directory(cut, &nodes[number], path_under(path, node->names[i]).text);
        else if (number)
            write_file(cut, &nodes[number], path_under(path, node->names[i]).text);
    }
}

void disk_cut_power(unsigned moment, uint64_t seed, const char *directory)
{
    struct cut cut = {.moment = moment, .random = seed * UINT64_C(0x9e3779b97f4a7c15)};
    cut.grain = (enum grain)random_below(&cut.random, GRAINS);
    remove_tree(directory);
    write_directory(&cut, &nodes[1], directory);
}
