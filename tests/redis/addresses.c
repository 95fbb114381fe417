/* Ways to reach a server: databases, Unix sockets, host names, and what a cluster calls its nodes.
 */
#include <stdio.h>
#include <string.h>

#include "names.h"

static evb_store *store;

START_TEST(each_database_is_a_store_also_after_a_new_connection)
{
    struct server *server = start_server();
    OK(open_at(&store, "%s/3", server->url));
    ck_assert_str_eq(strrchr(evb_store_location(store), '/'), "/3");
    evb_filter *filter = create_seen(store, 1000);
    ck_assert(add_text(filter, "one"));
    ask(server, "CLIENT KILL TYPE normal");
    ck_assert(has_text(filter, "one") && add_text(filter, "two"));
    OK(evb_close(filter));
    evb_store_close(store);
    ck_assert_int_gt(info_value(server, "db3:keys="), 0);
    ck_assert_int_eq(key_count(server), 0);

    FAILS(open_at(&store, "%s/16", server->url), EVB_UNSUPPORTED, "database 16");
    ask(server, "ACL SETUSER default -select");
    FAILS(open_at(&store, "%s/3", server->url), EVB_READ_ONLY, "select");
}
END_TEST

/* Through /proc, as the scratch directory's own path may be too long for a socket. */
START_TEST(a_unix_socket_takes_a_user_and_a_database)
{
    use_config("unixsocket a@b.sock");
    struct server *server = start_server();
    OK(open_at(&store, "unix:///proc/%d/cwd/a@b.sock", server->pid));
    use_and_close(store);

    ask(server, "ACL SETUSER ann on >@/secret ~everbloom:* +@all");
    FAILS(open_at(&store, "unix://ann:secret@/proc/%d/cwd/a%%40b.sock", server->pid), EVB_READ_ONLY,
          "a@b.sock: the server refused");
    OK(open_at(&store, "unix://ann:@/secret@/proc/%d/cwd/a%%40b.sock?db=5", server->pid));
    char shown[64];
    (void)snprintf(shown, sizeof shown, "unix://ann:@/proc/%d/cwd/a%%40b.sock?db=5", server->pid);
    ck_assert_str_eq(evb_store_location(store), shown);
    OK(evb_close(create_seen(store, 1000)));
    ck_assert_int_gt(info_value(server, "db5:keys="), 0);
    evb_store_close(store);

    FAILS(open_at(&store, "unix:///proc/%d/cwd/none", server->pid), EVB_UNAVAILABLE,
          "No such file");
    FAILS(open_at(&store, "unix://"), EVB_INVALID, "absolute");
    FAILS(open_at(&store, "unix://:secret/none"), EVB_INVALID, "absolute");
    FAILS(open_at(&store, "unix:///%0107d", 0), EVB_INVALID, "too long");
    FAILS(open_at(&store, "unix:///none?db="), EVB_INVALID, "database");
    FAILS(open_at(&store, "unix:///none?db=1&password=secret"), EVB_INVALID, "options");
    FAILS(open_at(&store, "unix://?password=a@/secret"), EVB_INVALID, "options");
}
END_TEST

START_TEST(every_address_of_a_name_is_tried)
{
    struct server *server = start_server();
    OK(open_at(&store, "redis://any.test:%d", server->admin_port));
    use_and_close(store);
    ask(server, "REPLICAOF 127.0.0.1 %d", start_server()->port);
    FAILS(open_at(&store, "redis://any.test:%d", server->admin_port), EVB_UNAVAILABLE, "replica");
}
END_TEST

static const char *const ENDPOINT_TYPES[] = {"hostname", "unknown-endpoint"};

/* No node has a host name, so they are called "?", or nothing. */
START_TEST(nodes_without_an_endpoint_are_found)
{
    struct server *nodes = start_cluster(false);
    for (int i = 0; i < MASTERS; i++)
        ask(&nodes[i], "CONFIG SET cluster-preferred-endpoint-type %s", ENDPOINT_TYPES[_i]);
    use_and_close(connect_to(nodes));

    /* The catalog's slot, now empty, moves behind an open store's back. */
    store = connect_to(nodes);
    ask(nodes, "FLUSHALL");
    for (int i = MASTERS - 1; i >= 0; i--)
        ask(&nodes[i], "CLUSTER SETSLOT 2730 NODE %s",
            ask(&nodes[MASTERS - 1], "CLUSTER MYID")->str);
    ck_assert_str_eq(listed(store, 0), "");
    ck_assert_int_gt(info_value(nodes, "errorstat_MOVED:count="), 0);

    bool may_evict = true;
    OK(evb_store_may_evict(store, &may_evict));
    ck_assert(!may_evict);
    ask(&nodes[1], "CONFIG SET maxmemory-policy allkeys-lfu");
    OK(evb_store_may_evict(store, &may_evict));
    ck_assert(may_evict);
    evb_store_close(store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis addresses");
    TCase *tests = add_server_case(suite, "addresses");
    if (!tests)
        return suite;
    tcase_add_test(tests, each_database_is_a_store_also_after_a_new_connection);
    tcase_add_test(tests, a_unix_socket_takes_a_user_and_a_database);
    tcase_add_test(tests, every_address_of_a_name_is_tried);
    tcase_add_loop_test(tests, nodes_without_an_endpoint_are_found, 0, LENGTH(ENDPOINT_TYPES));
    return suite;
}
