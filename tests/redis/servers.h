/*
 * Real servers on loopback, each the child of one test and gone when it ends. $REDIS_SERVER names
 * the program, redis-server by default. With $REDIS_TLS set, every test starts with use_tls().
 * Every call here must succeed.
 */
#ifndef TEST_SERVERS_H
#define TEST_SERVERS_H

#include <hiredis.h>
#include <unistd.h>

#include "support/keys.h"
#include "support/stores.h"
#include "support/workers.h"

enum {
    MASTERS = 3,
    CLUSTER_SLOTS = 16384
};

struct server {
    pid_t pid; /* 0 once killed */
    int port;
    int admin_port; /* never has TLS */
    int bus_port;   /* 0 outside a cluster */
    char url[64];
    redisContext *admin;
};

/* NULL, with the case marked as skipped, if there is no server to run. */
TCase *add_server_case(Suite *suite, const char *name);

/*
 * The servers that this test starts from now on speak TLS at their `port`, to each other too, and
 * their `url` is rediss://. The library trusts their certificate, "server", which is for 127.0.0.1.
 */
void use_tls(void);
/* Lines for their configuration. */
void use_config(const char *lines);

/* Writes NAME.crt, self-signed, and NAME.key with scratch_path(). `hosts` is like "DNS:a,IP:::1".
 */
void make_certificate(const char *name, const char *hosts);

struct server *start_server(void);
struct server *start_replica_of(struct server *master);
/* MASTERS servers with equal shares of the slots, then a replica for each if wanted. */
struct server *start_cluster(bool with_replicas);

void kill_server(struct server *server);
/* On the same port, from whatever it had saved. */
void restart_server(struct server *server);

/* A socket that listens on a free port of the loopback address. */
int listen_on_loopback(int *port);

/* hiredis formats. The reply is no error, and lasts until the next command to any server. */
redisReply *ask(struct server *server, const char *format, ...);
/* The number after `label` in INFO, as in "blocked_clients:"; 0 if there is none. */
long long info_value(struct server *server, const char *label);
long long key_count(struct server *server);

/* The key of one shard on this server. */
struct test_path any_shard(struct server *server);

#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(2000)

evb_store *connect_to(const struct server *server);
/* A fixed filter named "seen", at an error rate that leaves tests no false positives. */
evb_filter *create_seen(evb_store *store, uint64_t capacity);

/* The export is in scratch_path(file). Importing returns the result. */
void export_to(evb_filter *filter, const char *file);
int import_from(evb_store *store, const char *name, const char *file, unsigned flags);

/* The names that evb_list() visits, as "a,b!,", where ! marks one that cannot be read. */
const char *listed(evb_store *store, int expected_code);

#endif
