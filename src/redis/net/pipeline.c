/*
 * A batch goes in windows, and a window in rounds. A round sends every command that is not done
 * and collects every reply, so between rounds nothing is in flight.
 */
#include "redis/net/pipeline.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"

/* Sending every few kilobytes lets the server work while we write the rest. */
enum {
    WINDOW = 8192,
    SEND_BYTES = 16384,
    MAX_PAUSE_MS = 200
};

struct job {
    struct job *next;    /* in its node's queue */
    struct node *target; /* where a redirect sent it */
    uint64_t end;        /* the node's `sent` once all of the command has left */
    bool asking;         /* the next reply is ASKING's */
    bool done;
};

struct run {
    struct client *client;
    const struct batch *batch;
    struct wire command;
    struct job *jobs;
    size_t start; /* the index of jobs[0] */
    size_t left;
    size_t in_doubt;
    int code;              /* the first failure that no retry can mend */
    char why[ERROR_BYTES]; /* its message; until then, the last reason to retry */
};

void back_off(unsigned failed_tries)
{
    if (failed_tries > 2)
        poll(NULL, 0, failed_tries < 10 ? 1 << (failed_tries - 2) : MAX_PAUSE_MS);
}

static void note(struct run *run, int code)
{
    if (!code || run->code)
        return;
    (void)snprintf(run->why, sizeof run->why, "%s", last_error());
    if (code == EVB_UNAVAILABLE)
        run->client->map_stale = true;
    else
        run->code = code;
}

/* A server runs a command only when it has all of it, so one that had not left can be retried. */
static void give_up_on(struct run *run, struct node *node, int code)
{
    note(run, code);
    for (const struct job *job = node->first; job; job = job->next)
        run->in_doubt += run->batch->effect == WRITES_ONCE && job->end <= node->sent;
    if (run->in_doubt && !run->code)
        run->code = EVB_OUTCOME_UNKNOWN;
    node->first = NULL;
    node_close(node);
}

static int take_reply(struct run *run, struct node *node, struct job *job, const redisReply *reply)
{
    const struct batch *batch = run->batch;
    if (reply->type != REDIS_REPLY_ERROR) {
        job->done = true;
        run->left--;
        if (batch->effect != READS && node->writes == NO_WRITES)
            node->writes = WRITES_MADE;
        size_t index = run->start + (size_t)(job - run->jobs);
        return batch->read ? batch->read(batch->context, index, reply) : 0;
    }
    if (!is_refusal(reply, "MOVED") && !is_refusal(reply, "ASK"))
        return node_refused(node, reply);
    job->asking = is_refusal(reply, "ASK");
    return client_redirect(run->client, node, reply, &job->target);
}

/* Sends and receives what it can without waiting. */
static void pump(struct run *run, struct node *node)
{
    int send_code = node_send(node); /* replies that came before a failure still count */
    int code = 0;
    bool demoted = false;
    redisReply *reply = NULL;
    while (!code && node->first && !(code = node_receive(node, &reply)) && reply) {
        struct job *job = node->first;
        if (node->awaits_role) {
            code = node_take_role(node, reply);
        } else if (job->asking) {
            job->asking = false;
        } else {
            node->first = job->next;
            demoted = is_refusal(reply, "READONLY");
            note(run, take_reply(run, node, job, reply));
        }
        hiredis.freeReplyObject(reply);
    }
    if (code || send_code)
        give_up_on(run, node, code ? code : send_code);
    else if (demoted && !node->first) /* its name may lead to the new master by now */
        node_close(node);
}

static void send_job(struct run *run, struct job *job)
{
    struct client *client = run->client;
    size_t index = run->start + (size_t)(job - run->jobs);
    run->command.size = 0;
    unsigned slot = run->batch->write(run->batch->context, index, &run->command);
    if (run->command.failed) {
        note(run, fail_memory());
        return;
    }
    struct node *node = job->target ? job->target : client->nodes[client->map[slot]];
    *job = (struct job){.asking = job->target && job->asking};
    if (node->round != client->round) {
        node->round = client->round;
        node->queued = 0;
        note(run, node_open(node, client->url, client_patience_ms(client)));
        if (run->batch->effect == READS) /* a replica refuses writes, unless it was set not to */
            node_ask_role(node);
    }
    if (!node_is_open(node))
        return;
    if (job->asking)
        wire_words(&node->out, "ASKING");
    wire_raw(&node->out, run->command.bytes, run->command.size);
    job->end = node->out.failed ? UINT64_MAX : node->sent + node->out.size - node->out_sent;
    *(node->first ? &node->last->next : &node->first) = job;
    node->last = job;
    node->queued += run->command.size;
    if (node->queued >= SEND_BYTES) {
        node->queued = 0;
        pump(run, node);
    }
}

/* Fills in the poll set, and tells whether any node owes a reply. */
static bool awaits_replies(struct client *client)
{
    bool any = false;
    for (size_t i = 0; i < client->node_count; i++) {
        const struct node *node = client->nodes[i];
        client->polls[i] = (struct pollfd){node->first ? node->fd : -1, node_events(node), 0};
        any |= node->first != NULL;
    }
    return any;
}

static void collect_replies(struct run *run)
{
    struct client *client = run->client;
    /* Giving up on an add loses its answer, so adds get all the time there is. */
    int silence_ms =
        run->batch->effect == WRITES_ONCE ? client->url->limit_ms : client_patience_ms(client);
    int64_t deadline = steady_ms() + silence_ms;
    while (awaits_replies(client)) {
        size_t polled = client->node_count;
        int64_t left = deadline - steady_ms();
        int ready = poll(client->polls, polled, left > 0 ? (int)left : 0);
        for (size_t i = 0; i < polled; i++) {
            struct node *node = client->nodes[i];
            if (client->polls[i].revents)
                pump(run, node);
            else if (node->first && ready <= 0 && left <= 0)
                give_up_on(run, node, fail_at(node, EVB_UNAVAILABLE, "the server does not answer"));
        }
        if (ready > 0)
            deadline = steady_ms() + silence_ms;
    }
}

static void run_window(struct run *run, size_t count)
{
    struct client *client = run->client;
    for (size_t i = 0; i < count; i++)
        run->jobs[i] = (struct job){0};
    run->left = count;
    int64_t deadline = steady_ms() + client->url->limit_ms;
    for (unsigned tries = 0; run->left && !run->code; tries++) {
        back_off(tries);
        client_update_map(client);
        client->round++;
        size_t left_before = run->left;
        for (size_t i = 0; i < count && !run->code; i++)
            if (!run->jobs[i].done)
                send_job(run, &run->jobs[i]);
        collect_replies(run);
        if (run->left < left_before)
            deadline = steady_ms() + client->url->limit_ms;
        else if (!run->code && steady_ms() >= deadline)
            run->code = EVB_UNAVAILABLE;
    }
}

int pipeline_run(struct client *client, const struct batch *batch)
{
    size_t window = batch->count < WINDOW ? batch->count : WINDOW;
    struct run run = {client, batch, .why = "the cluster keeps redirecting"};
    run.jobs = malloc(window * sizeof *run.jobs);
    if (!run.jobs)
        return fail_memory();
    for (; !run.code && run.start < batch->count; run.start += window)
        run_window(&run, batch->count - run.start < window ? batch->count - run.start : window);
    free(run.jobs);
    wire_free(&run.command);
    if (run.in_doubt)
        return fail(EVB_OUTCOME_UNKNOWN,
                    "%zu adds got no reply, so it is unknown whether they were stored and whether "
                    "their keys were new: %s",
                    run.in_doubt, run.why);
    if (run.code == EVB_UNAVAILABLE)
        return fail(run.code, "unavailable for %d s: %s", client->url->limit_ms / 1000, run.why);
    return run.code ? fail(run.code, "%s", run.why) : 0;
}

struct single {
    unsigned slot;
    const struct wire *command;
    int (*read)(void *context, const redisReply *reply);
    void *context;
};

static unsigned write_single(void *context, size_t index, struct wire *command)
{
    (void)index;
    const struct single *single = context;
    wire_raw(command, single->command->bytes, single->command->size);
    return single->slot;
}

static int read_single(void *context, size_t index, const redisReply *reply)
{
    (void)index;
    const struct single *single = context;
    return single->read(single->context, reply);
}

int pipeline_one(struct client *client, enum effect effect, unsigned slot, struct wire *command,
                 int (*read)(void *context, const redisReply *reply), void *context)
{
    struct single single = {slot, command, read, context};
    struct batch batch = {1, effect, write_single, read_single, &single};
    int code = command->failed ? fail_memory() : pipeline_run(client, &batch);
    wire_free(command);
    return code;
}
