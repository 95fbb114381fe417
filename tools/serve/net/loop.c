#include "net/loop.h"

#include <event2/thread.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "commands/pausing.h"
#include "commands/stats.h"
#include "common/clock.h"
#include "filters/first_adds.h"
#include "list.h"
#include "net/connection.h"
#include "settings.h"

enum {
    WATCH_MS = 2,
    IDLE_WATCHES = 50, /* then the main thread sleeps until there is a turn again */
    MANY_THREADS = 4,
    QUICK_WATCHES = 8,
    QUICK_WATCH_NS = 100000,
    STACK_BYTES = 1 << 20
};

struct client {
    struct connection connection;
    struct event *readable;
    struct event *writable;
    struct event *handed_back;
    struct wishes wishes;     /* from its last turn */
    struct wishes waiting_on; /* the events that are added */
    bool queued;
    bool in_turn;
    struct link in_list; /* any of the three */
};

/* The leader's alone. */
static struct event_base *base;
static struct list ready = EMPTY_LIST(ready);
static struct list paused = EMPTY_LIST(paused);
static struct list in_commit = EMPTY_LIST(in_commit); /* whoever makes the commit reads it */
static struct event *commit_handed_back;

/* Odd during a turn. Whoever makes it even again is the leader. */
static atomic_uintptr_t turn;
static atomic_uint threads;
static atomic_bool stopping;
static atomic_bool watcher_sleeps;
static pthread_t watcher;
static sigset_t signals;
static struct event *stop_event;

static void set_event(struct event *event, bool *added, bool wanted)
{
    if (wanted != *added)
        *added = wanted ? event_add(event, NULL) == 0 : event_del(event) != 0;
}

static void wait_for(struct client *client, struct wishes wishes)
{
    set_event(client->readable, &client->waiting_on.read, wishes.read);
    set_event(client->writable, &client->waiting_on.write, wishes.write);
}

static void remove_client(struct client *client)
{
    struct event *events[] = {client->readable, client->writable, client->handed_back};
    for (size_t i = 0; i < sizeof events / sizeof(struct event *); i++)
        if (events[i])
            event_free(events[i]);
    connection_close(&client->connection);
    free(client);
}

static void end_turn(struct client *client)
{
    if (client->wishes.commit) { /* its turn goes on afterwards */
        list_append(&paused, &client->in_list, client);
        return;
    }
    client->in_turn = false;
    wait_for(client, client->wishes);
    if (!client->waiting_on.read && !client->waiting_on.write)
        remove_client(client);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    struct client *client = context;
    if (!(what & (EV_READ | EV_WRITE))) {
        end_turn(client);
    } else if (client->in_turn) { /* with an earlier leader, or paused */
        wait_for(client, (struct wishes){0});
    } else if (!client->queued) {
        client->queued = true;
        list_append(&ready, &client->in_list, client);
    }
}

void loop_add_client(int fd, bool uses_tls)
{
    static const char FULL[] = "-ERR max number of clients reached\r\n";
    struct client *client =
        sessions_open() < settings.options.max_clients ? calloc(1, sizeof *client) : NULL;
    if (!client) {
        traffic.rejected_connections++;
        if (!uses_tls)
            (void)send(fd, FULL, sizeof FULL - 1, 0);
        (void)shutdown(fd, SHUT_WR); /* ahead of the reset that unread input brings */
        (void)close(fd);
        return;
    }
    client->connection = (struct connection){.fd = fd, .tls = uses_tls ? tls_accept(fd) : NULL};
    session_open(&client->connection.session, fd);
    client->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_event, client);
    client->writable = event_new(base, fd, EV_WRITE | EV_PERSIST, on_event, client);
    client->handed_back = event_new(base, -1, 0, on_event, client);
    client->wishes.read = client->readable && client->writable && client->handed_back &&
                          (!uses_tls || client->connection.tls);
    end_turn(client);
}

static bool take_lead(uintptr_t during)
{
    return atomic_compare_exchange_strong(&turn, &during, during + 1);
}

/* False if another thread has become the leader. */
static bool give_turn(struct client *client)
{
    client->queued = false;
    client->in_turn = true;
    uintptr_t mine = ++turn;
    if (watcher_sleeps && atomic_exchange(&watcher_sleeps, false))
        pthread_kill(watcher, SIGUSR1);
    client->wishes = connection_serve(&client->connection);
    bool leads = take_lead(mine);
    if (leads)
        end_turn(client);
    else
        event_active(client->handed_back, EV_TIMEOUT, 0);
    return leads;
}

static void move_clients(struct list *from, struct list *to)
{
    for (struct client *client; (client = list_first(from));) {
        list_remove(&client->in_list);
        list_append(to, &client->in_list, client);
    }
}

static void on_commit(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    move_clients(&in_commit, &ready);
}

static bool start_thread(void *(*work)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    threads++;
    bool started = pthread_create(&(pthread_t){0}, &attributes, work, argument) == 0;
    threads -= !started;
    pthread_attr_destroy(&attributes);
    return started;
}

static void *commit(void *unused)
{
    int code = commit_taken_adds();
    for (struct client *client = list_first(&in_commit); client;
         client = list_next(&client->in_list))
        keep_timeout(&client->connection.session, code);
    event_active(commit_handed_back, EV_TIMEOUT, 0);
    threads--;
    return unused;
}

/* Without a thread, each add makes its own. */
static void start_commit(void)
{
    move_clients(&paused, &in_commit);
    /* Not those of a client that an earlier leader still has, which would miss the result. */
    for (struct client *client = list_first(&in_commit); client;
         client = list_next(&client->in_list))
        take_expected_adds(&client->connection.session);
    if (!start_thread(commit, NULL)) {
        forget_taken_adds();
        move_clients(&in_commit, &ready);
    }
}

static void *lead(void *long_turn)
{
    for (bool leads = !long_turn || take_lead((uintptr_t)long_turn); leads && !stopping;) {
        struct client *client = list_first(&ready);
        if (client) {
            list_remove(&client->in_list);
            leads = give_turn(client);
        } else if (list_first(&paused) && !list_first(&in_commit)) {
            start_commit();
        } else {
            (void)event_base_loop(base, EVLOOP_ONCE);
        }
    }
    threads--;
    return NULL;
}

static bool start_leader(uintptr_t long_turn)
{
    return start_thread(lead, (void *)long_turn); /* NOLINT(performance-no-int-to-ptr) */
}

/* When clients get stuck one after another, as on one lock, the rest must not pay in full for each.
 */
static void watch_until_signalled(void)
{
    uintptr_t seen = 0;
    for (unsigned idle = 0, quick = 0;;) {
        struct timespec pause =
            quick ? (struct timespec){0, QUICK_WATCH_NS} : timespec_of(WATCH_MS);
        watcher_sleeps = idle >= IDLE_WATCHES;
        int taken = sigtimedwait(&signals, NULL, watcher_sleeps && turn == seen ? NULL : &pause);
        if (taken > 0 && taken != SIGUSR1)
            return;
        uintptr_t now = turn;
        quick -= quick > 0;
        if (now == seen && now % 2 && threads < settings.max_threads && start_leader(now) &&
            threads > MANY_THREADS)
            quick = QUICK_WATCHES;
        idle = now == seen && now % 2 == 0 ? idle + 1 : 0;
        seen = now;
    }
}

static void do_nothing(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
}

enum status loop_open(void)
{
    static const int taken[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1};
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) {
        struct sigaction action;
        /* nohup's wish must hold, and a blocked signal arrives even if it is ignored. */
        if (taken[i] != SIGHUP || sigaction(SIGHUP, NULL, &action) || action.sa_handler != SIG_IGN)
            sigaddset(&signals, taken[i]);
    }
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    watcher = pthread_self();
    if (evthread_use_pthreads() || !(base = event_base_new()) ||
        !(commit_handed_back = event_new(base, -1, 0, on_commit, NULL)) ||
        !(stop_event = event_new(base, -1, 0, do_nothing, NULL)))
        return fail("cannot start the event loop");
    return STATUS_OK;
}

struct event_base *loop_base(void)
{
    return base;
}

enum status loop_run(void)
{
    if (!start_leader(0))
        return fail("cannot start a thread");
    watch_until_signalled();
    stopping = true;
    sessions_stop();
    event_active(stop_event, EV_TIMEOUT, 0);
    for (struct timespec pause = timespec_of(WATCH_MS); threads;)
        (void)nanosleep(&pause, NULL);
    return STATUS_OK;
}
