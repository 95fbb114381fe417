#include "backend/sharing.h"

#include "base/error.h"

enum {
    SHARES_A_THREAD = 4 /* so that a thread which comes late still finds some */
};

struct sharing sharing_among(unsigned threads, evb_run_fn *run, void *context)
{
    unsigned shares =
        threads < MAX_SHARES / SHARES_A_THREAD ? threads * SHARES_A_THREAD : MAX_SHARES;
    return (struct sharing){run, context, threads > 1 ? shares : 0};
}

struct job {
    int (*work)(void *context, unsigned share);
    void *context;
    atomic_bool has_failed;
    struct saved_error failure;
};

static void run_share(void *context, unsigned share)
{
    struct job *job = context;
    int code = job->work(job->context, share);
    if (code && !atomic_exchange(&job->has_failed, true))
        job->failure = save_error(code);
}

int run_shares(const struct sharing *sharing, unsigned shares,
               int (*work)(void *context, unsigned share), void *context)
{
    struct job job = {.work = work, .context = context};
    sharing->run(sharing->context, shares, run_share, &job);
    return restore_error(&job.failure);
}
