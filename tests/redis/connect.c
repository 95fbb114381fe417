/* URLs and passwords, and answers that a real server cannot be made to give. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "servers.h"

static int open_url(const char *before, int port, const char *after, evb_store **store)
{
    char url[256];
    (void)snprintf(url, sizeof url, "redis://%s%d%s", before, port, after);
    int code = evb_store_open(url, 0, store);
    REQUIRE(!strstr(code ? evb_last_error() : evb_store_location(*store), "ecret"), "%s leaks",
            url);
    return code;
}

static void require_usable(const char *before, int port, const char *after)
{
    evb_store *store = NULL;
    OK(open_url(before, port, after, &store));
    OK(evb_close(create_seen(store, 1000)));
    OK(evb_drop(store, "seen"));
    evb_store_close(store);
}

START_TEST(a_password_comes_from_the_url_or_the_environment)
{
    struct server *server = start_server();
    ask(server, "ACL SETUSER ann on >secret2 ~everbloom:* +@all");
    ask(server, "CONFIG SET requirepass %s", "s@/:secret");
    evb_store *store = NULL;
    FAILS(open_url("127.0.0.1:", server->port, "", &store), EVB_READ_ONLY, "wants a password");
    FAILS(open_url(":secret@127.0.0.1:", server->port, "", &store), EVB_READ_ONLY, "refused");
    require_usable(":s@/:secret@127.0.0.1:", server->port, "");
    require_usable("s%40%2F%3asecret@127.0.0.1:", server->port, "/0");
    require_usable("ann:secret2@127.0.0.1:", server->port, "/");

    setenv("EVERBLOOM_REDIS_PASSWORD", "secret2", 1);
    require_usable("ann:@127.0.0.1:", server->port, "");
    require_usable(":s@/:secret@127.0.0.1:", server->port, "");
}
END_TEST

/* The commands that the manual lists are enough. */
START_TEST(users_need_few_rights)
{
    struct server *server = start_server();
    ask(server, "ACL SETUSER reader on >secret ~everbloom:* +hmget +hkeys +get +bitfield_ro");
    ask(server, "ACL SETUSER writer on >secret ~everbloom:* +hmget +hkeys +get +bitfield_ro "
                "+bitfield +set +setrange +del +eval +hget +hset +hdel +info +wait");
    require_usable("writer:secret@127.0.0.1:", server->port, "");
    evb_store *store = connect_to(server);
    OK(evb_close(create_seen(store, 1000)));
    evb_store_close(store);

    OK(open_url("reader:secret@127.0.0.1:", server->port, "", &store));
    evb_filter *filter = open_filter(store, "seen");
    ck_assert(!has_text(filter, "one"));
    ck_assert_str_eq(listed(store, 0), "seen,");
    export_to(filter, "export");
    FAILS(evb_add(filter, "one", 3, NULL), EVB_READ_ONLY, "NOPERM");
    OK(evb_close(filter));
    evb_store_close(store);
}
END_TEST

static const struct {
    const char *before, *after;
    int code;
    const char *says;
} BAD_URLS[] = {
    {":secret@:", "", EVB_INVALID, "host"},
    {"[::1:", "", EVB_INVALID, "host"},
    {"127.0.0.1:secret", "", EVB_INVALID, "port"},
    {":secret@127.0.0.1:", "00000", EVB_INVALID, "port"},
    {":secret%@127.0.0.1:", "", EVB_INVALID, "%25"},
    {":secret%00@127.0.0.1:", "", EVB_INVALID, "escape"},
    {"127.0.0.1:", "?password=secret", EVB_INVALID, "options"},
    {"127.0.0.1:", "/secret", EVB_INVALID, "after its host"},
    {"127.0.0.1:", "/3secret", EVB_INVALID, "database"},
    {"127.0.0.1:", "/4294967296", EVB_INVALID, "database"},
};

START_TEST(a_bad_url_is_refused_and_never_quoted)
{
    int port = 0;
    int listener = listen_on_loopback(&port);
    evb_store *store = NULL;
    for (int i = 0; i < LENGTH(BAD_URLS); i++)
        FAILS(open_url(BAD_URLS[i].before, port, BAD_URLS[i].after, &store), BAD_URLS[i].code,
              BAD_URLS[i].says);
    SYS(shutdown(listener, SHUT_RDWR));
    FAILS(open_url(":secret@127.0.0.1:", port, "", &store), EVB_UNAVAILABLE, "refused");
    setenv("EVERBLOOM_REDIS_TIMEOUT", "soon", 1);
    FAILS(open_url("127.0.0.1:", port, "", &store), EVB_INVALID, "EVERBLOOM_REDIS_TIMEOUT");
    unsetenv("EVERBLOOM_REDIS_TIMEOUT");
    SYS(close(listener));
}
END_TEST

#define HELLO "*2\r\n+role\r\n+master\r\n"
/* How Redis 6.2 passes on an error that a script met. */
#define IN_SCRIPT "-ERR Error running script (call to f_0): @user_script:1: @user_script: 1: "
#define NO_ENTRY "*8\r\n$-1\r\n$-1\r\n$-1\r\n$-1\r\n$-1\r\n$-1\r\n$-1\r\n$-1\r\n"

/* The replies for each round trip of connecting and opening a filter. */
static const struct {
    const char *replies[6];
    int code;
    const char *says;
} SCRIPTS[] = {
    {{HELLO, HELLO "-TRYAGAIN soon\r\n", HELLO NO_ENTRY, HELLO NO_ENTRY, HELLO NO_ENTRY},
     EVB_NOT_FOUND,
     "seen"},
    {{HELLO, "-ERR no role\r\n" NO_ENTRY}, EVB_IO, "no role"},
    {{"-ERR unknown command `HELLO`, with args `secret`\r\n"}, EVB_UNSUPPORTED, "6.2"},
    {{"-ERR secret\r\n"}, EVB_IO, "refused"},
    {{"HTTP/1.1 400 Bad Request\r\n"}, EVB_IO, "protocol"},
    {{HELLO, HELLO IN_SCRIPT "-OOM command not allowed\r\n"}, EVB_NO_SPACE, "OOM"},
    {{HELLO, HELLO IN_SCRIPT "-NOREPLICAS Not enough\r\n", HELLO ":1\r\n"},
     EVB_IO,
     "not what Redis would send"},
    {{HELLO, HELLO ":1\r\n"}, EVB_IO, "not what Redis would send"},
    {{HELLO, HELLO "-MOVED\r\n"}, EVB_IO, "MOVED"},
    {{HELLO, HELLO "-MOVED 16384 :0\r\n"}, EVB_IO, "MOVED"},
    {{HELLO, HELLO "-ASK 1 :0\r\n"}, EVB_IO, "address"},
};

static void play_script(int script, void *listener)
{
    int peer = accept(*(int *)listener, NULL, NULL);
    for (const char *const *reply = SCRIPTS[script].replies; *reply; reply++) {
        char command[1024];
        REQUIRE(read(peer, command, sizeof command) > 0, "a command did not come");
        SYS(write(peer, *reply, strlen(*reply)));
    }
}

START_TEST(odd_answers_are_retried_or_reported)
{
    int port = 0;
    int listener = listen_on_loopback(&port);
    pid_t player = start_worker(play_script, _i, &listener);
    evb_store *store = NULL;
    evb_filter *filter = NULL;
    int code = open_url(":secret@127.0.0.1:", port, "", &store);
    FAILS(code ? code : evb_open(store, "seen", 0, &filter), SCRIPTS[_i].code, SCRIPTS[_i].says);
    await_worker(player);
    evb_store_close(store);
    SYS(close(listener));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis connect");
    TCase *tests = add_case(suite, "without a server");
    tcase_add_test(tests, a_bad_url_is_refused_and_never_quoted);
    tcase_add_loop_test(tests, odd_answers_are_retried_or_reported, 0, LENGTH(SCRIPTS));
    tests = add_server_case(suite, "passwords");
    if (!tests)
        return suite;
    tcase_add_test(tests, a_password_comes_from_the_url_or_the_environment);
    tcase_add_test(tests, users_need_few_rights);
    return suite;
}
