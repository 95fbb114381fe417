#include "filters/space.h"

#include <pthread.h>
#include <string.h>

#include "common/clock.h"
#include "settings.h"

enum {
    SMALL_STORE = 1000, /* filters, which take a third of a millisecond to add up */
    TIME_SHARE = 20
};

/* Half a second of work can be saved up, so that a question now and then gets an exact answer. */
static const uint64_t SAVED_NS = 10000000000;

/* No library call is made under it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list endings = EMPTY_LIST(endings);
static uint64_t used;
static uint64_t held;      /* by all bookings */
static uint64_t ever_made; /* these two only rise */
static uint64_t ever_freed;
static atomic_bool is_large;

/* What the guard has seen of this thread's add. */
static _Thread_local struct growth {
    uint64_t booked;
    uint64_t from_bytes;
    int refusal;
} growth;

static uint64_t less(uint64_t bytes, uint64_t fewer)
{
    return bytes > fewer ? bytes - fewer : 0;
}

static uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

/*
 * The sum may or may not hold the changes that clients made meanwhile, or are making now. So the
 * books are corrected only as far as those changes cannot explain the difference.
 */
static int add_up(evb_totals *totals)
{
    pthread_mutex_lock(&mutex);
    uint64_t made_before = ever_made;
    uint64_t freed_before = ever_freed;
    pthread_mutex_unlock(&mutex);
    int code = evb_store_totals(settings.store, totals);
    if (code)
        return code;
    pthread_mutex_lock(&mutex);
    uint64_t least = less(totals->bytes, ever_freed - freed_before + held);
    uint64_t most = totals->bytes + ever_made - made_before;
    for (const struct booking *each = list_first(&endings); each; each = list_next(&each->link))
        most += each->freed;
    used = used < least ? least : smaller(used, most);
    pthread_mutex_unlock(&mutex);
    is_large = totals->filters > SMALL_STORE;
    return 0;
}

/* Only the processor's time is charged, and not that of the first sum, which asks for each file. */
int space_totals(evb_totals *totals)
{
    static pthread_mutex_t adding_up = PTHREAD_MUTEX_INITIALIZER;
    static evb_totals last = EVB_TOTALS_INIT;
    static uint64_t paid_at_ns;
    int code = 0;
    pthread_mutex_lock(&adding_up);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    bool charged = is_large;
    if (!charged || paid_at_ns <= now + SAVED_NS) {
        evb_totals fresh = EVB_TOTALS_INIT;
        uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!(code = add_up(&fresh)))
            last = fresh;
        uint64_t cost_ns = charged ? clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns : 0;
        paid_at_ns = (paid_at_ns > now ? paid_at_ns : now) + TIME_SHARE * cost_ns;
    }
    *totals = last;
    pthread_mutex_unlock(&adding_up);
    return code;
}

/* A catalog that cannot be read takes no change either, and that reports the error. */
void space_refresh(void)
{
    evb_totals totals;
    if (settings.options.max_size && !settings.read_only)
        (void)space_totals(&totals);
}

void space_expect_end(struct booking *booking, const char *name,
                      uint64_t (*measure)(const char *name))
{
    if (!settings.options.max_size)
        return;
    pthread_mutex_lock(&mutex);
    booking->ending = name;
    list_append(&endings, &booking->link, booking);
    pthread_mutex_unlock(&mutex);
    uint64_t bytes = measure(name);
    pthread_mutex_lock(&mutex);
    booking->freed = booking->ending ? bytes : 0;
    pthread_mutex_unlock(&mutex);
}

/* A store that is past the limit still lets a filter be replaced by one that is no larger. */
static uint64_t grant(struct booking *booking, uint64_t least, uint64_t most)
{
    pthread_mutex_lock(&mutex);
    held -= booking->held;
    uint64_t room = less(settings.options.max_size, used + held) + booking->freed;
    booking->granted = room < least ? 0 : smaller(most, room);
    booking->held = less(booking->granted, booking->freed);
    held += booking->held;
    pthread_mutex_unlock(&mutex);
    return booking->granted;
}

int space_book(struct booking *booking, uint64_t least, uint64_t most)
{
    booking->granted = most;
    if (!settings.options.max_size || (is_large && grant(booking, least, most) == most))
        return 0;
    space_refresh();
    return grant(booking, least, most) >= least ? 0 : OVER_MAX_SIZE;
}

/* Those who race to end one name may have measured the same filter, so only the first frees it. */
void space_settle(struct booking *booking, bool done, uint64_t bytes)
{
    if (!settings.options.max_size)
        return;
    pthread_mutex_lock(&mutex);
    if (booking->link.item)
        list_remove(&booking->link);
    for (struct booking *other = list_first(&endings); done && booking->ending && other;
         other = list_next(&other->link)) {
        if (other->ending && strcmp(other->ending, booking->ending) == 0) {
            other->ending = NULL;
            other->freed = 0;
        }
    }
    held -= booking->held;
    if (done) {
        used = less(used + bytes, booking->freed);
        ever_made += bytes;
        ever_freed += booking->freed;
    }
    pthread_mutex_unlock(&mutex);
}

bool space_allows_growth(void *context, uint64_t bytes, uint64_t grown_bytes)
{
    const struct handle *handle = context;
    struct booking booking = {0};
    growth.refusal = grown_bytes > settings.options.max_filter && !handle->only_rotates
                         ? OVER_MAX_FILTER
                         : space_book(&booking, grown_bytes - bytes, grown_bytes - bytes);
    growth.from_bytes = growth.booked ? smaller(growth.from_bytes, bytes) : bytes;
    growth.booked += booking.held;
    return !growth.refusal;
}

/* Growth that was allowed may still have failed, as on a full disk. */
static void settle_growth(const struct handle *handle)
{
    evb_info *info = NULL;
    uint64_t bytes = evb_describe(handle->filter, EVB_BRIEF, &info)
                         ? growth.booked
                         : smaller(growth.booked, less(info->bytes, growth.from_bytes));
    evb_info_free(info);
    space_settle(&(struct booking){.held = growth.booked}, true, bytes);
}

int space_after_add(const struct handle *handle, int code)
{
    if (growth.booked)
        settle_growth(handle);
    code = code == EVB_NO_SPACE && growth.refusal ? growth.refusal : code;
    growth = (struct growth){0};
    return code;
}
