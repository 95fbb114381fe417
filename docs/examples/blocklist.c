/*
 * A block list of mail domains that forked workers share, and that changes while they run.
 *
 *     blocklist STORE LIST NEW_LIST [ADDRESS...]
 *
 * A false positive turns an innocent sender away until someone puts the domain on the allow-list.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <everbloom.h>

enum {
    WORKERS = 3,
    ADDRESS_BYTES = 320
};

static int workers[WORKERS]; /* a socket to each */

static void must(int code)
{
    if (code)
        errx(2, "%s", evb_last_error());
}

static int allow(void *filter, const void *domain, size_t size)
{
    return evb_allow_add(filter, &(evb_key){domain, size}, 1, NULL);
}

static int disallow(void *filter, const void *domain, size_t size)
{
    return evb_allow_remove(filter, &(evb_key){domain, size}, 1, NULL);
}

static int include(void *builder, const void *domain, size_t size)
{
    return evb_builder_add(builder, &(evb_key){domain, size}, 1);
}

/* Reads one domain a line, from the start of the file, and returns how many there were. */
static size_t each_domain(FILE *file, int (*take)(void *, const void *, size_t), void *context)
{
    if (fseek(file, 0, SEEK_SET) != 0)
        err(2, "the list must be a file");
    char *line = NULL;
    size_t room = 0, count = 0;
    while (getline(&line, &room, file) > 0) {
        char *domain = line + (strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
        domain += strspn(domain, " \t");
        size_t size = strcspn(domain, "# \t\r\n");
        if (!size)
            continue;
        char key[EVB_MAX_HOST + 1];
        if (evb_host_name(domain, size, key))
            errx(2, "%.*s: %s", (int)size, domain, evb_last_error());
        must(take(context, key, strlen(key)));
        count++;
    }
    if (!feof(file))
        err(2, "cannot read the list");
    free(line);
    return count;
}

/* The filter is built aside, so workers get the list and its allow-list in one step. */
static void load(evb_store *store, const char *path, evb_filter *previous)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    evb_options options = EVB_OPTIONS_INIT;
    evb_builder *builder;
    /* A load that died may have left a filter of this name. */
    must(evb_builder_open(store, "blocked.next", &options, 64 << 20, EVB_REPLACE, &builder));
    size_t count = each_domain(file, include, builder);
    must(evb_builder_finish(builder, 1, NULL, NULL));
    evb_builder_close(builder);

    if (previous) {
        evb_filter *next;
        must(evb_open(store, "blocked.next", 0, &next));
        must(evb_allow_list(previous, allow, next));
        (void)each_domain(file, disallow, next); /* an allowed domain may now be really listed */
        must(evb_close(next));
    }
    (void)fclose(file);
    must(evb_rename(store, "blocked.next", "blocked", EVB_REPLACE));
    printf("loaded %zu domains\n", count);
}

static bool is_blocked(evb_filter *filter, const char *address)
{
    /* A sender could put a # or a / before the @, and the whole would then be read as a URL. */
    const char *at = strrchr(address, '@');
    const char *domain = at ? at + 1 : address;
    bool present;
    must(evb_check_host(filter, domain, strlen(domain), &present));
    return present;
}

/* The worker answers each address with a bool, through the handle that it inherited. */
static int start_worker(evb_filter *filter)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        err(2, "cannot start a worker");
    close(ends[pid == 0 ? 0 : 1]);
    if (pid > 0)
        return ends[0];
    char address[ADDRESS_BYTES + 1];
    for (ssize_t size; (size = read(ends[1], address, ADDRESS_BYTES)) > 0;) {
        address[size] = '\0';
        bool blocked = is_blocked(filter, address);
        if (write(ends[1], &blocked, 1) != 1)
            _exit(2);
    }
    _exit(0);
}

static void ask_workers(const char *address)
{
    int count = 0;
    for (int i = 0; i < WORKERS; i++) {
        bool blocked;
        if (write(workers[i], address, strlen(address) + 1) < 0 ||
            read(workers[i], &blocked, 1) != 1)
            errx(2, "a worker is gone");
        count += blocked;
    }
    printf("  %s: blocked by %d of %d workers\n", address, count, WORKERS);
}

/* Stands in for a complaint. A short list leaves the filter so empty that there may be none. */
static bool find_false_positive(evb_filter *filter, char address[ADDRESS_BYTES])
{
    for (int i = 0; i < 10000000; i++) {
        (void)snprintf(address, ADDRESS_BYTES, "ann@innocent-%d.example", i);
        if (is_blocked(filter, address))
            return true;
    }
    return false;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: blocklist STORE LIST NEW_LIST [ADDRESS...]");
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    evb_store *store;
    evb_filter *filter;
    must(evb_store_open(argv[1], 0, &store));
    load(store, argv[2], NULL);
    must(evb_open(store, "blocked", 0, &filter));
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start_worker(filter);
    for (int i = 4; i < argc; i++)
        ask_workers(argv[i]);

    char innocent[ADDRESS_BYTES];
    if (find_false_positive(filter, innocent)) {
        puts("found a false positive");
        ask_workers(innocent);
        const char *domain = strchr(innocent, '@') + 1;
        must(allow(filter, domain, strlen(domain)));
        puts("allowed it");
        ask_workers(innocent);
    }

    load(store, argv[3], filter);
    for (int i = 4; i < argc; i++)
        ask_workers(argv[i]);
    ask_workers(innocent);

    for (int i = 0; i < WORKERS; i++)
        close(workers[i]);
    while (wait(NULL) > 0)
        continue;
    must(evb_close(filter));
    evb_store_close(store);
    return 0;
}
