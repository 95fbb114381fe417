#include "servers.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    MAX_SERVERS = 8,
    START_TRIES = 10,
    NOT_RUN = 127
};

static struct server servers[MAX_SERVERS];
static int server_count;
static redisReply *last_reply;
static bool with_tls;
static const char *more_config = "";

static const char *program(void)
{
    const char *chosen = getenv("REDIS_SERVER");
    return chosen && chosen[0] ? chosen : "redis-server";
}

int listen_on_loopback(int *port)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    SYS(bind(listener, (struct sockaddr *)&address, sizeof address));
    SYS(listen(listener, 1));
    SYS(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    *port = ntohs(address.sin_port);
    return listener;
}

static int free_port(void)
{
    int port = 0;
    close(listen_on_loopback(&port));
    return port;
}

void make_certificate(const char *name, const char *hosts)
{
    char subject[64], names[256], key[64], certificate[64];
    (void)snprintf(subject, sizeof subject, "/O=%s", name);
    (void)snprintf(names, sizeof names, "subjectAltName=%s", hosts);
    (void)snprintf(key, sizeof key, "%s.key", name);
    (void)snprintf(certificate, sizeof certificate, "%s.crt", name);
    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execlp("openssl", "openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
               "ec_paramgen_curve:P-256", "-subj", subject, "-addext", names, "-keyout",
               scratch_path(key).text, "-out", scratch_path(certificate).text, NULL);
        _exit(NOT_RUN);
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0, "openssl failed");
}

void use_tls(void)
{
    if (with_tls)
        return;
    with_tls = true;
    make_certificate("server", "IP:127.0.0.1");
    setenv("EVERBLOOM_REDIS_CA", scratch_path("server.crt").text, 1);
}

void use_config(const char *lines)
{
    more_config = lines;
}

/* Nodes never suspect each other, however slow the machine: the tests say when to fail over. */
static void write_config(const struct server *server, const char *path)
{
    FILE *file = fopen(path, "w");
    REQUIRE(file, "%s: %m", path);
    (void)fprintf(file,
                  "bind 127.0.0.1\nport %1$d\ndir \"%2$s\"\ndbfilename %1$d.rdb\nlogfile %1$d.log\n"
                  "save \"\"\nrepl-diskless-sync-delay 0\nhz 100\nenable-debug-command local\n",
                  server->admin_port, scratch_path("").text);
    if (server->port != server->admin_port)
        (void)fprintf(file,
                      "tls-port %d\ntls-cert-file server.crt\ntls-key-file server.key\n"
                      "tls-ca-cert-file server.crt\ntls-auth-clients no\ntls-replication yes\n"
                      "tls-cluster yes\n",
                      server->port);
    if (server->bus_port)
        (void)fprintf(file,
                      "cluster-enabled yes\ncluster-port %1$d\ncluster-config-file %1$d.nodes\n"
                      "cluster-node-timeout 600000\ncluster-allow-replica-migration no\n",
                      server->bus_port);
    (void)fprintf(file, "%s\n", more_config);
    SYS(fclose(file));
}

/* False if it ended, as when another program took its port. */
static bool launch(struct server *server)
{
    struct test_path config = scratch_path("server.conf");
    write_config(server, config.text);
    SYS(server->pid = fork());
    if (server->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails never reaches its teardown */
        execlp(program(), program(), config.text, NULL);
        _exit(NOT_RUN);
    }
    /* Its log, not its port, says that it is up: whatever listens there may not be ours. */
    char log_name[32];
    (void)snprintf(log_name, sizeof log_name, "%d.log", server->admin_port);
    for (bool ready = false; !ready; usleep(2000)) {
        if (waitpid(server->pid, NULL, WNOHANG))
            return false;
        char log[16384] = "";
        int fd = open(scratch_path(log_name).text, O_RDONLY);
        ready = read(fd, log, sizeof log - 1) > 0 && strstr(log, "Ready to accept");
        close(fd);
    }
    SYS(unlink(scratch_path(log_name).text));
    server->admin = redisConnect("127.0.0.1", server->admin_port);
    (void)snprintf(server->url, sizeof server->url, "%s://127.0.0.1:%d",
                   server->port == server->admin_port ? "redis" : "rediss", server->port);
    return true;
}

static struct server *start(bool in_cluster)
{
    REQUIRE(server_count < MAX_SERVERS, "too many servers");
    struct server *server = &servers[server_count++];
    if (getenv("REDIS_TLS"))
        use_tls();
    int tries = 0;
    do {
        REQUIRE(tries++ < START_TRIES, "%s does not start", program());
        *server = (struct server){.port = free_port(), .bus_port = in_cluster ? free_port() : 0};
        server->admin_port = server->port;
        while (with_tls && server->admin_port == server->port)
            server->admin_port = free_port();
    } while (!launch(server));
    return server;
}

struct server *start_server(void)
{
    return start(false);
}

void kill_server(struct server *server)
{
    if (!server->pid)
        return;
    SYS(kill(server->pid, SIGKILL));
    SYS(waitpid(server->pid, NULL, 0));
    redisFree(server->admin);
    server->pid = 0;
}

void restart_server(struct server *server)
{
    kill_server(server);
    REQUIRE(launch(server), "the server does not start again");
}

static void stop_servers(void)
{
    while (server_count)
        kill_server(&servers[--server_count]);
    with_tls = false;
    more_config = "";
    unsetenv("EVERBLOOM_REDIS_CA");
    unsetenv("EVERBLOOM_REDIS_CERT");
    unsetenv("EVERBLOOM_REDIS_KEY");
    unsetenv("EVERBLOOM_REDIS_TIMEOUT");
    unsetenv("EVERBLOOM_REDIS_PASSWORD");
}

static bool can_run_server(void)
{
    pid_t child = fork();
    if (child == 0) {
        execlp(program(), program(), "--version", NULL);
        _exit(NOT_RUN);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TCase *add_server_case(Suite *suite, const char *name)
{
    if (!can_run_server()) {
        skip_case(name, "redis-server is not installed");
        return NULL;
    }
    unsetenv("EVERBLOOM_REDIS_PASSWORD");
    TCase *tests = add_case(suite, name);
    tcase_add_checked_fixture(tests, NULL, stop_servers);
    return tests;
}

redisReply *ask(struct server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    redisReply *reply = redisvCommand(server->admin, format, arguments);
    va_end(arguments);
    REQUIRE(reply, "%s: %s", format, server->admin->errstr);
    REQUIRE(reply->type != REDIS_REPLY_ERROR, "%s: %s", format, reply->str);
    freeReplyObject(last_reply);
    return last_reply = reply;
}

long long info_value(struct server *server, const char *label)
{
    const char *line = strstr(ask(server, "INFO ALL")->str, label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

long long key_count(struct server *server)
{
    return ask(server, "DBSIZE")->integer;
}

struct test_path any_shard(struct server *server)
{
    const redisReply *keys = ask(server, "KEYS everbloom:{*}:*:*");
    REQUIRE(keys->elements, "the server has no shard");
    struct test_path key;
    (void)snprintf(key.text, sizeof key.text, "%s", keys->element[0]->str);
    return key;
}

static void await_replication(struct server *master, struct server *replica)
{
    AWAIT(strstr(ask(replica, "INFO replication")->str, "master_link_status:up"));
    AWAIT(strstr(ask(master, "INFO replication")->str, "state=online"));
}

struct server *start_replica_of(struct server *master)
{
    struct server *replica = start_server();
    ask(replica, "REPLICAOF 127.0.0.1 %d", master->port);
    await_replication(master, replica);
    return replica;
}

static int occurrences(const char *text, const char *word)
{
    int count = 0;
    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

struct server *start_cluster(bool with_replicas)
{
    struct server *nodes = &servers[server_count];
    int count = with_replicas ? 2 * MASTERS : MASTERS;
    for (int i = 0; i < count; i++) {
        ask(start(true), "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
        if (i < MASTERS)
            ask(&nodes[i], "CLUSTER ADDSLOTSRANGE %d %d", CLUSTER_SLOTS * i / MASTERS,
                CLUSTER_SLOTS * (i + 1) / MASTERS - 1);
        for (int met = 0; met < i; met++)
            ask(&nodes[i], "CLUSTER MEET 127.0.0.1 %d %d", nodes[met].port, nodes[met].bus_port);
    }
    for (int i = 0; i < count; i++) {
        AWAIT(occurrences(ask(&nodes[i], "CLUSTER NODES")->str, "master -") == count);
        AWAIT(strstr(ask(&nodes[i], "CLUSTER INFO")->str, "cluster_state:ok"));
    }
    for (int i = MASTERS; i < count; i++)
        ask(&nodes[i], "CLUSTER REPLICATE %s", ask(&nodes[i - MASTERS], "CLUSTER MYID")->str);
    for (int i = MASTERS; i < count; i++)
        await_replication(&nodes[i - MASTERS], &nodes[i]);
    return nodes;
}

evb_store *connect_to(const struct server *server)
{
    evb_store *store = NULL;
    OK(evb_store_open(server->url, 0, &store));
    return store;
}

evb_filter *create_seen(evb_store *store, uint64_t capacity)
{
    return create_filter(store, "seen", sized(EVB_FIXED, capacity, 1e-9));
}

void export_to(evb_filter *filter, const char *file)
{
    int fd = open(scratch_path(file).text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    SYS(fd);
    OK(evb_export(filter, fd));
    SYS(close(fd));
}

int import_from(evb_store *store, const char *name, const char *file, unsigned flags)
{
    int fd = open(scratch_path(file).text, O_RDONLY);
    SYS(fd);
    int code = evb_import(store, name, fd, flags);
    SYS(close(fd));
    return code;
}

static int note_name(void *names, const char *name, const evb_info *info, const char *problem)
{
    REQUIRE(!info != !problem, "a filter must have an info or a problem");
    return fprintf(names, "%s%s,", name, info ? "" : "!") < 0;
}

const char *listed(evb_store *store, int expected_code)
{
    static char text[1024];
    text[0] = '\0';
    FILE *names = fmemopen(text, sizeof text, "w");
    FAILS(evb_list(store, note_name, names), expected_code, NULL);
    SYS(fclose(names));
    return text;
}
