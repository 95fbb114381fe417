/* rediss://: whom it trusts, on one server and on a cluster, and forks and broken connections. */
#include <openssl/ssl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "names.h"

static evb_store *store;

static void trust(const char *file)
{
    setenv("EVERBLOOM_REDIS_CA", scratch_path(file).text, 1);
}

static void join_files(const char *joined, const char *first, const char *second)
{
    FILE *out = fopen(scratch_path(joined).text, "w");
    for (int i = 0; i < 2; i++) {
        FILE *in = fopen(scratch_path(i ? second : first).text, "r");
        char text[4096];
        ck_assert(fwrite(text, fread(text, 1, sizeof text, in), 1, out));
        SYS(fclose(in));
    }
    SYS(fclose(out));
}

START_TEST(only_a_trusted_server_gets_the_password)
{
    struct server *server = start_server();
    make_certificate("other", "IP:127.0.0.1");
    ask(server, "CONFIG SET requirepass secret");
    trust("other.crt");
    FAILS(open_at(&store, "rediss://:secret@127.0.0.1:%d", server->port), EVB_IO, "not trusted");
    trust("missing.crt");
    FAILS(evb_store_open(server->url, 0, &store), EVB_INVALID, "No such file");
    trust("server.key");
    FAILS(evb_store_open(server->url, 0, &store), EVB_INVALID, "EVERBLOOM_REDIS_CA");
    unsetenv("EVERBLOOM_REDIS_CA");
    FAILS(evb_store_open(server->url, 0, &store), EVB_IO, "not trusted");
    ck_assert_int_eq(info_value(server, "cmdstat_hello:calls="), 0);

    setenv("SSL_CERT_FILE", scratch_path("server.crt").text, 1); /* as if the system trusted it */
    OK(open_at(&store, "rediss://:secret@127.0.0.1:%d/1", server->port));
    use_and_close(store);
    trust("other.crt");
    FAILS(evb_store_open(server->url, 0, &store), EVB_IO, "not trusted");
    unsetenv("SSL_CERT_FILE");
}
END_TEST

static const struct {
    const char *certified, *right, *wrong;
} HOSTS[] = {
    {"IP:127.0.0.1", "127.0.0.1", "a.test"},
    {"DNS:a.test,IP:127.0.0.2", "a.test", "127.0.0.1"},
    {"DNS:a.test", "A.test.", "b.test"},
    {"DNS:*.b.test", "a.b.test", "a.a.b.test"},
};

START_TEST(the_certificate_must_be_for_the_host)
{
    make_certificate("server", HOSTS[_i].certified);
    int port = start_server()->port;
    FAILS(open_at(&store, "rediss://%s:%d", HOSTS[_i].wrong, port), EVB_IO, "another host");
    OK(open_at(&store, "rediss://%s:%d", HOSTS[_i].right, port));
    use_and_close(store);
}
END_TEST

START_TEST(the_wrong_scheme_for_a_port_names_the_right_one)
{
    struct server *server = start_server();
    FAILS(open_at(&store, "redis://127.0.0.1:%d", server->port), EVB_UNAVAILABLE,
          "needs rediss://");
    setenv("EVERBLOOM_REDIS_TIMEOUT", "1", 1);
    FAILS(open_at(&store, "rediss://127.0.0.1:%d", server->admin_port), EVB_UNAVAILABLE,
          "needs redis://");
}
END_TEST

START_TEST(each_node_of_a_cluster_is_checked_by_the_name_that_the_cluster_gives)
{
    make_certificate("server", "DNS:*.node.test");
    use_config("cluster-announce-hostname a.node.test\ncluster-preferred-endpoint-type hostname");
    struct server *nodes = start_cluster(false);
    OK(open_at(&store, "rediss://first.node.test:%d", nodes->port));
    use_and_close(store);
    FAILS(open_at(&store, "rediss://a.node.test:%d/1", nodes->port), EVB_UNSUPPORTED, "database");

    ask(&nodes[1], "CONFIG SET cluster-announce-hostname stranger.test");
    OK(open_at(&store, "rediss://a.node.test:%d", nodes[1].port));
    evb_filter *filter = NULL;
    FAILS(evb_open(store, "seen", 0, &filter), EVB_IO, "stranger.test");
    ck_assert_ptr_nonnull(strstr(evb_last_error(), "another host"));
    evb_store_close(store);
}
END_TEST

static const struct {
    const char *certified;
    int code;
} CLUSTERS[] = {
    {"DNS:a.test", 0},
    {"DNS:b.test,IP:127.0.0.1", 0},
    {"DNS:b.test,IP:127.0.0.2", EVB_IO},
};

START_TEST(a_node_that_is_named_by_address_may_have_a_certificate_for_the_urls_host)
{
    make_certificate("server", "DNS:a.test");
    make_certificate("other", CLUSTERS[_i].certified);
    join_files("both.crt", "server.crt", "other.crt");
    use_config("tls-ca-cert-file both.crt");
    struct server *nodes = start_cluster(false);
    ask(&nodes[1], "CONFIG SET tls-cert-file other.crt tls-key-file other.key");
    trust("both.crt");
    OK(open_at(&store, "rediss://a.test:%d", nodes->port));
    if (CLUSTERS[_i].code) {
        evb_options options = sized(EVB_FIXED, 100000, 1e-9);
        FAILS(evb_create(store, "seen", &options, 0, NULL), EVB_IO, "another host");
        evb_store_close(store);
    } else {
        use_and_close(store);
    }
}
END_TEST

static void show(const char *certificate, const char *key)
{
    setenv("EVERBLOOM_REDIS_CERT", certificate ? scratch_path(certificate).text : "", 1);
    setenv("EVERBLOOM_REDIS_KEY", key ? scratch_path(key).text : "", 1);
}

static const char *const PROTOCOLS[] = {"TLSv1.2", "TLSv1.3"};

START_TEST(a_server_may_want_a_client_certificate)
{
    enum {
        TRIES = 20 /* as the server's refusal races with our first request */
    };
    struct server *server = start_server();
    make_certificate("client", "DNS:client.test");
    make_certificate("other", "DNS:client.test");
    ask(server, "CONFIG SET tls-auth-clients optional tls-ca-cert-file client.crt tls-protocols %s",
        PROTOCOLS[_i]);
    use_and_close(connect_to(server));
    ask(server, "CONFIG SET tls-auth-clients yes");
    for (int i = 0; i < TRIES; i++) {
        show(NULL, NULL);
        FAILS(evb_store_open(server->url, 0, &store), EVB_IO, "wants a client certificate");
        show("other.crt", "other.key");
        FAILS(evb_store_open(server->url, 0, &store), EVB_IO, "refused the client certificate");
    }
    show("client.crt", "client.key");
    use_and_close(connect_to(server));
    join_files("client.pem", "client.key", "client.crt");
    show("client.pem", NULL);
    use_and_close(connect_to(server));
}
END_TEST

START_TEST(a_client_certificate_that_cannot_be_used_is_refused_at_once)
{
    struct server *server = start_server();
    make_certificate("client", "DNS:client.test");
    FILE *in = fopen(scratch_path("client.key").text, "r");
    FILE *out = fopen(scratch_path("locked.key").text, "w");
    EVP_PKEY *key = PEM_read_PrivateKey(in, NULL, NULL, NULL);
    ck_assert(PEM_write_PrivateKey(out, key, EVP_aes_128_cbc(), NULL, 0, NULL, "phrase"));
    EVP_PKEY_free(key);
    SYS(fclose(in) | fclose(out));
    const char *const cases[][3] = {
        {NULL, "client.key", "needs EVERBLOOM_REDIS_CERT"},
        {"missing.crt", "client.key", "No such file"},
        {"client.key", "client.crt", "EVERBLOOM_REDIS_CERT must"},
        {"client.crt", NULL, "EVERBLOOM_REDIS_KEY must"},
        {"client.crt", "server.key", "mismatch"},
        {"client.crt", "locked.key", "passphrase"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        show(cases[i][0], cases[i][1]);
        FAILS(evb_store_open(server->url, 0, &store), EVB_INVALID, cases[i][2]);
    }
}
END_TEST

static const char *const SERVER_NAMES[][2] = {{"a.test.", "a.test"}, {"127.0.0.1", "none"}};

static void expect_server_name(int index, void *listener)
{
    SSL *ssl = SSL_new(SSL_CTX_new(TLS_server_method()));
    SSL_use_certificate_file(ssl, scratch_path("server.crt").text, SSL_FILETYPE_PEM);
    SSL_use_PrivateKey_file(ssl, scratch_path("server.key").text, SSL_FILETYPE_PEM);
    SSL_set_fd(ssl, accept(*(int *)listener, NULL, NULL));
    REQUIRE(SSL_accept(ssl) == 1, "the handshake failed");
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    REQUIRE(strcmp(name ? name : "none", SERVER_NAMES[index][1]) == 0, "another name was sent");
    SSL_CTX_free(SSL_get_SSL_CTX(ssl));
    SSL_free(ssl);
}

START_TEST(a_host_name_is_sent_in_the_handshake_and_an_ip_address_is_not)
{
    make_certificate("server", "DNS:a.test,IP:127.0.0.1");
    int port = 0;
    int listener = listen_on_loopback(&port);
    pid_t peer = start_worker(expect_server_name, _i, &listener);
    FAILS(open_at(&store, "rediss://%s:%d", SERVER_NAMES[_i][0], port), EVB_UNAVAILABLE, "cannot");
    await_worker(peer);
    SYS(close(listener));
}
END_TEST

START_TEST(a_node_that_is_named_by_address_is_sent_the_urls_host)
{
    make_certificate("server", "DNS:a.test");
    int port = 0;
    int listener = listen_on_loopback(&port);
    char config[64];
    (void)snprintf(config, sizeof config, "cluster-announce-tls-port %d", port);
    use_config(config);
    struct server *nodes = start_cluster(false);
    pid_t peer = start_worker(expect_server_name, 0, &listener);
    SYS(close(listener));
    setenv("EVERBLOOM_REDIS_TIMEOUT", "1", 1);
    OK(open_at(&store, "rediss://a.test:%d", nodes->port));
    listed(store, EVB_UNAVAILABLE);
    await_worker(peer);
    evb_store_close(store);
}
END_TEST

enum {
    FORKS = 20
};

static void add_own_key(int index, void *filter)
{
    REQUIRE(add_range(filter, (uint64_t)index, 1) == 1, "the key was not new");
}

START_TEST(a_child_leaves_its_parents_connection_alone)
{
    struct server *server = start_server();
    store = connect_to(server);
    evb_filter *filter = create_seen(store, 1000);
    long long before = info_value(server, "total_connections_received:");
    await_worker(start_worker(add_own_key, 0, filter));
    ck_assert_uint_eq(find_range(filter, 0, 1), 1);
    ck_assert_int_eq(info_value(server, "total_connections_received:"), before + 1);
    OK(evb_close(filter));
    evb_store_close(store);
}
END_TEST

static atomic_bool forks_done;

static void *keep_connecting(void *server)
{
    while (!forks_done)
        evb_store_close(connect_to(server));
    return NULL;
}

START_TEST(a_fork_during_handshakes_gives_a_child_that_can_connect)
{
    struct server *server = start_server();
    store = connect_to(server);
    evb_filter *filter = create_seen(store, 1000);
    pthread_t thread;
    OK(pthread_create(&thread, NULL, keep_connecting, server));
    for (int i = 0; i < FORKS; i++)
        await_worker(start_worker(add_own_key, i, filter));
    forks_done = true;
    OK(pthread_join(thread, NULL));
    ck_assert_uint_eq(find_range(filter, 0, FORKS), FORKS);
    OK(evb_close(filter));
    evb_store_close(store);
}
END_TEST

enum {
    MANY = 8000 /* so that it is still sending when the server hangs up */
};

static void add_in_doubt(int index, void *filter)
{
    (void)index;
    (void)signal(SIGPIPE, SIG_DFL);
    evb_key *keys = make_keys(DECIMAL_KEYS, 0, MANY);
    FAILS(evb_add_many(filter, keys, MANY, NULL), EVB_OUTCOME_UNKNOWN, "unknown");
    free(keys);
    add_range(filter, 0, MANY);
    REQUIRE(find_range(filter, 0, MANY) == MANY, "the handle did not recover");
}

START_TEST(a_server_that_hangs_up_raises_no_signal)
{
    struct server *server = start_server();
    store = connect_to(server);
    evb_filter *filter = create_seen(store, 100000);
    ask(server, "CLIENT PAUSE 600000 WRITE");
    pid_t adder = start_worker(add_in_doubt, 0, filter);
    AWAIT(info_value(server, "blocked_clients:") == 1);
    ask(server, "CLIENT KILL TYPE normal");
    ask(server, "CLIENT UNPAUSE");
    await_worker(adder);
    OK(evb_close(filter));
    evb_store_close(store);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("redis tls");
    TCase *tests = add_server_case(suite, "tls");
    if (!tests)
        return suite;
    tcase_add_checked_fixture(tests, use_tls, NULL);
    tcase_add_test(tests, only_a_trusted_server_gets_the_password);
    tcase_add_loop_test(tests, the_certificate_must_be_for_the_host, 0, LENGTH(HOSTS));
    tcase_add_test(tests, the_wrong_scheme_for_a_port_names_the_right_one);
    tcase_add_test(tests, each_node_of_a_cluster_is_checked_by_the_name_that_the_cluster_gives);
    tcase_add_loop_test(tests, a_host_name_is_sent_in_the_handshake_and_an_ip_address_is_not, 0,
                        LENGTH(SERVER_NAMES));
    tcase_add_loop_test(tests,
                        a_node_that_is_named_by_address_may_have_a_certificate_for_the_urls_host, 0,
                        LENGTH(CLUSTERS));
    tcase_add_loop_test(tests, a_server_may_want_a_client_certificate, 0, LENGTH(PROTOCOLS));
    tcase_add_test(tests, a_node_that_is_named_by_address_is_sent_the_urls_host);
    tcase_add_test(tests, a_client_certificate_that_cannot_be_used_is_refused_at_once);
    tcase_add_test(tests, a_child_leaves_its_parents_connection_alone);
#ifdef __SANITIZE_ADDRESS__ /* whose own locks do not survive such a fork */
    (void)a_fork_during_handshakes_gives_a_child_that_can_connect;
#else
    tcase_add_test(tests, a_fork_during_handshakes_gives_a_child_that_can_connect);
#endif
    tcase_add_test(tests, a_server_that_hangs_up_raises_no_signal);
    return suite;
}
