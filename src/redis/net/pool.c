#include "redis/net/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/sys.h"

enum {
    MAX_IDLE = 64
};

struct pool {
    atomic_size_t users;
    struct url url;
    struct client
        *model; /* the cluster as first seen, so new clients can do without the URL's node */
    _Atomic(struct client *) idle[MAX_IDLE];
};

static int first_contact(struct pool *pool)
{
    struct client *client = NULL;
    int code = client_new(&pool->url, NULL, &client);
    if (!code && !(code = node_open(client->nodes[0], &pool->url, client_patience_ms(client)))) {
        client->in_cluster = client->map_stale = client->nodes[0]->in_cluster;
        client_update_map(client);
        code = client_new(&pool->url, client, &pool->model);
    }
    return pool_return(pool, client, code);
}

int pool_open(const char *location, struct pool **pool)
{
    struct pool *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    made->users = 1;
    int code = url_parse(location, &made->url);
    if (!code)
        code = parser_load();
    if (!code)
        code = first_contact(made);
    if (code)
        pool_close(made);
    else
        *pool = made;
    return code;
}

struct pool *pool_share(struct pool *pool)
{
    pool->users++;
    return pool;
}

void pool_close(struct pool *pool)
{
    if (--pool->users)
        return;
    for (size_t i = 0; i < MAX_IDLE; i++)
        client_free(pool->idle[i]);
    client_free(pool->model);
    url_free(&pool->url);
    free(pool);
}

const char *pool_location(const struct pool *pool)
{
    return pool->url.shown;
}

int pool_borrow(struct pool *pool, struct client **client)
{
    for (size_t i = 0; i < MAX_IDLE; i++) {
        *client = atomic_exchange(&pool->idle[i], NULL);
        if (!*client)
            continue;
        unsigned process = sys_process_id();
        if ((*client)->process != process)
            client_disconnect(*client);
        (*client)->process = process;
        return 0;
    }
    return client_new(&pool->url, pool->model, client);
}

int pool_return(struct pool *pool, struct client *client, int code)
{
    for (size_t i = 0; client && i < MAX_IDLE; i++)
        if (atomic_compare_exchange_strong(&pool->idle[i], &(struct client *){NULL}, client))
            return code;
    client_free(client);
    return code;
}
