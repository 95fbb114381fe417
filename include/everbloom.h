/*
 * everbloom: Bloom filters in memory-mapped files, shared between processes.
 *
 * A store is a directory of named filters. A program opens the store with
 * evb_store_open(), gets a handle on a filter from evb_create() or evb_open(),
 * and then calls evb_add() and evb_check(). The answer "absent" is certain. The
 * answer "present" is wrong for a share of new keys, which is the error rate.
 *
 * A filter is one or more files, called segments. A handle maps them, and adds
 * and checks work on that memory with no lock. They read the store's catalog only
 * at a handle's first add, and when the filter has grown or otherwise changed.
 * Batches in small pages also ask the kernel which pages it must read.
 *
 * - Results. Functions return 0 or an EVB_ code, and evb_last_error() has the
 *   whole story. A failed check answers "present", never "absent". The library
 *   never prints, exits or installs a signal handler, and starts no thread but
 *   those asked of evb_builder_finish().
 * - Threads and fork. Stores and filters may be used by many threads at once
 *   and keep working in a forked child, which must leave their descriptors
 *   open. Only closing or resting a handle must wait for the other calls on it.
 *   No function is safe in a signal handler or under thread cancellation. Give
 *   a thread 256 KiB of stack or more.
 * - Crashes. A killed process loses no add that had returned and blocks
 *   nobody. Power loss keeps what was added before the last evb_sync(). A filter
 *   that may have lost later adds is "unclean" until you recover it with
 *   evb_sync_mark().
 * - Waiting. A call that needs a lock which another process holds, such as a
 *   stopped one, fails with EVB_TIMEOUT after $EVERBLOOM_LOCK_TIMEOUT seconds
 *   (30 by default). Filters that it is not changing can be opened and checked,
 *   and take adds if they already have a writer and need no new segment. The
 *   manual's page on locks lists every wait.
 * - Full disks. Space is allocated when a file is made, so a full disk is an
 *   error then. Copy-on-write file systems (btrfs, ZFS) can still run out
 *   later, and the kernel reports that with SIGBUS.
 * - Other programs. Never truncate or overwrite a file of a store in use, and
 *   keep stores off network file systems.
 * - Redis. A store can also be a Redis server or cluster, with fixed, growing
 *   and expiring filters. A failover can lose the adds since the last sync.
 *   Allow-lists, builds, deadlines, removes, merges, mirrors, evb_grow(),
 *   evb_guard_growth(), evb_list_names(), evb_store_totals(), evb_store_sync(),
 *   evb_use_threads(), evb_verify(), evb_repair() and EVB_OPEN_BY_NAME give
 *   EVB_UNSUPPORTED there.
 * - Environment. The library reads the variables that everbloom(1) lists, apart
 *   from the server's. Timeouts are whole seconds, from 1 to 86400.
 */
#ifndef EVERBLOOM_H
#define EVERBLOOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef EVB_API
#define EVB_API __attribute__((visibility("default")))
#endif

/* The release of this header. */
#define EVB_VERSION "1.2.0"

/* Limits. Names and marks are UTF-8 without control characters. */
#define EVB_MAX_NAME 255  /* bytes; a name is not empty, and is never used as a path */
#define EVB_MAX_MARK 1024 /* bytes */
#define EVB_MAX_HOST 253  /* bytes of a host name, as DNS has it */
#define EVB_MAX_CAPACITY UINT64_C(10000000000000)
#define EVB_MIN_ERROR_RATE 1e-15
#define EVB_MIN_TTL_MS UINT64_C(100)
#define EVB_MAX_TTL_MS UINT64_C(315360000000) /* ten years */

/* Error codes. Later releases may add more. */
enum {
    EVB_INVALID = 1,          /* a bad argument, name or option */
    EVB_NOT_FOUND = 2,        /* no filter has this name */
    EVB_EXISTS = 3,           /* the name is taken */
    EVB_MISMATCH = 4,         /* a filter has other options, or a copy is of another store */
    EVB_READ_ONLY = 5,        /* the handle, file permissions or Redis's access rules forbid it */
    EVB_DROPPED = 6,          /* the filter was dropped while this handle was open */
    EVB_DAMAGED = 7,          /* a file or a Redis shard is missing, cut short or corrupt */
    EVB_NEWER_FORMAT = 8,     /* written by a later release */
    EVB_NO_SPACE = 9,         /* the disk, a quota or the server's memory is full */
    EVB_NO_MEMORY = 10,       /* out of memory or address space */
    EVB_IO = 11,              /* any other failed system call, or a bad certificate */
    EVB_UNCLEAN = 12,         /* adds may have been lost; see evb_sync_mark() */
    EVB_UNSUPPORTED = 13,     /* not for this kind of filter or store */
    EVB_BUSY = 14,            /* this mirror is being written; on Redis, another process won */
    EVB_UNAVAILABLE = 15,     /* a server could not be reached in time */
    EVB_OUTCOME_UNKNOWN = 16, /* a connection died with adds in flight */
    EVB_FULL = 17,            /* with EVB_OPEN_FAIL_WHEN_FULL: no room for a new key */
    EVB_TIMEOUT = 18          /* another process held a lock for too long; the message names it */
};

typedef struct evb_store evb_store;
typedef struct evb_filter evb_filter;
typedef struct evb_loader evb_loader;
typedef struct evb_builder evb_builder;

/** Any bytes. Never kept after a call. data may be NULL only if size is 0. */
typedef struct {
    const void *data;
    size_t size;
} evb_key;

/** The release of the library in use, such as "1.2.0". */
EVB_API const char *evb_version(void);

/** A short fixed text for an error code. */
EVB_API const char *evb_strerror(int code);

/**
 * This thread's last failure: what failed, on which filter or file, and why.
 * The text is valid until the thread's next call into the library.
 */
EVB_API const char *evb_last_error(void);

/* ---- Sizing ---- */

typedef enum {
    EVB_AUTO = 0,     /* a TTL makes it expiring, a capacity fixed, and neither growing */
    EVB_FIXED = 1,    /* one size for good */
    EVB_GROWING = 2,  /* adds room as keys come, and keeps its error rate */
    EVB_COUNTING = 3, /* keys can be removed, but EVB_DYNAMIC is smaller and grows */
    EVB_EXPIRING = 4, /* forgets a key 1 to 1.5 TTLs after the add that was told "new" */
    EVB_STATIC = 5,   /* built from a whole list by evb_builder_open(), and smallest */
    EVB_DYNAMIC = 6   /* keys can be removed, and with a TTL expire; it makes room by itself */
} evb_kind;

/** "fixed", "growing", "counting", "expiring", "static" or "dynamic"; NULL for anything else. */
EVB_API const char *evb_kind_name(evb_kind kind);

/* Flags for evb_options. */
#define EVB_COMPACT 0x1U     /* the smallest layout, not the fastest; not with EVB_FAST */
#define EVB_IGNORE_CASE 0x2U /* ASCII letters match in either case */
#define EVB_REFRESH 0x4U     /* with a TTL: every add renews it */
#define EVB_RANDOM_SEED 0x8U /* ignore `seed` and draw one */
#define EVB_FAST 0x10U       /* faster, for a little more memory */

/*
 * An expiring filter's size follows the flow of keys. `capacity` is then only
 * a first guess, and 0 means 100,000.
 */
#define EVB_AUTO_CAPACITY 0x20U

/** Start from EVB_OPTIONS_INIT. Later releases may append fields. */
typedef struct {
    size_t size; /* sizeof(evb_options) */
    evb_kind kind;
    unsigned flags;
    /*
     * How many keys the error rate holds for; with a TTL, how many per TTL. Fixed
     * and counting filters need it. For a growing or dynamic filter it is only the
     * first size. With 0, a growing filter starts at 100,000, a dynamic one at one
     * page, and an expiring one has a million. A static filter takes it only in a
     * plan, as the length of its list.
     */
    uint64_t capacity;
    double error_rate; /* from EVB_MIN_ERROR_RATE to below 1 */
    uint64_t ttl_ms;   /* an expiring filter needs it, and a dynamic one may have it */
    uint64_t seed;     /* only filters with equal seeds can be merged */
} evb_options;

/* clang-format off */
#define EVB_OPTIONS_INIT {sizeof(evb_options), EVB_AUTO, 0, 0, 1e-4, 0, 0}
/* clang-format on */

/** Allocated by the library, so later releases may append fields. */
typedef struct {
    const char *name; /* NULL in a plan */
    evb_kind kind;
    unsigned flags; /* those of evb_options, except EVB_RANDOM_SEED */
    uint64_t capacity;
    double error_rate;
    uint64_t ttl_ms;
    uint64_t seed;

    uint64_t m;          /* bits, counters or, if dynamic, slots, over all segments */
    unsigned k;          /* bits a key sets in the newest segment */
    unsigned lines;      /* cache lines that they lie in */
    uint64_t bytes;      /* size of the files now */
    uint64_t peak_bytes; /* with a TTL: the most that steady use takes; else bytes */
    size_t file_count;
    const char *const *files; /* paths, oldest first */

    /* The adds that were new, less the keys that have left. A counting filter counts every add. */
    uint64_t count;
    uint64_t allowed; /* keys on the allow-list */
    /* These are measured with EVB_READ_BITS, and otherwise worked out from the count. */
    uint64_t estimated_count;
    double fill;
    double current_error_rate;

    const char *mark;      /* NULL if none was ever set */
    uint64_t last_sync_ms; /* since 1970; 0 if never */
    bool unclean;          /* adds after the last sync may be missing */
    bool sync_failed;      /* it is unclean because a sync failed */
    bool over_capacity;
    /* Its newest file is on disk, and so large that scattered adds crawl. Use
     * tmpfs or, for a fixed or counting filter, a loader. */
    bool past_cliff;
    /* The keys that came after a static filter's build. Its `capacity` is the keys in the list. */
    uint64_t added;
    bool grown;              /* by evb_grow() */
    uint64_t old_part_count; /* the keys that it had when it was grown or imported */
    uint64_t id;             /* changes when it is cleared or replaced; 0 in a plan */
    uint64_t room;           /* keys that its present segments are sized for, together */
    uint64_t deadline_ms;    /* when the whole filter ends, since 1970; 0 if never */

    /*
     * These describe the old part, which is the filter that evb_import_from() took
     * over. `capacity` is then the old part's too. Other filters have NULL and zeros.
     */
    const char *imported_from;  /* the format */
    double old_part_error_rate; /* measured from its bits */
    uint64_t old_part_checksum; /* the same for every import of one file */
    bool old_part_two_hashes;   /* its hash is unknown, and trying two doubles the rate */

    unsigned format_version; /* of its files and its export */

    /* How many adds of one key a dynamic filter with no TTL can undo. Other filters have 0. */
    unsigned count_limit;
    uint64_t stuck_keys; /* the keys that passed that limit, and stay for ever */

    bool first_add_waits; /* for the store's lock and the disk; see evb_begin_adds() */
} evb_info;

/** Free the result of evb_plan() or evb_describe(). NULL is ignored. */
EVB_API void evb_info_free(evb_info *info);

/* What evb_advice() finds. Later releases may add more. */
#define EVB_RATE_MISSED 0x1U       /* it is so overfull that it misses its error rate */
#define EVB_OLD_PART_OVERFULL 0x2U /* only a rebuild from the keys lowers its rate */
#define EVB_TRY_GROW 0x4U          /* if it fills up, evb_grow() is the remedy */
#define EVB_TRY_AUTO_CAPACITY 0x8U /* if it fills up, use EVB_AUTO_CAPACITY next time */

/**
 * Tell what a user should know about a filter's capacity. A small filter has room to
 * spare, so it can be over its capacity and not miss its rate. With neither of
 * the EVB_TRY_ flags, the remedy for a full filter is a larger one. The old part
 * of a grown filter is overfull above `capacity`, and that of an imported one,
 * whose figures may be estimates, above 1.5 times that.
 */
EVB_API unsigned evb_advice(const evb_info *info);

/**
 * Describe the filter that evb_create() would make, touching nothing.
 * @return 0, or EVB_INVALID for options outside the limits.
 */
EVB_API int evb_plan(const evb_options *options, evb_info **info);

/** What a text stands for, and its units. They match in either case, but for minutes. */
typedef enum {
    EVB_COUNT = 0,   /* k, M, G or B, and T: powers of 1000 */
    EVB_BYTES = 1,   /* K, M and G, or KiB, MiB and GiB: powers of 1024; kB, MB and GB: of 1000 */
    EVB_SECONDS = 2, /* ms, s, m, h and d */
    EVB_RATE = 3     /* % */
} evb_quantity;

/**
 * Read a number as the tool's options have it, in any locale: "1e6", "1_000",
 * "4.1M", "24h" or "0.01%". The unit is optional, and may follow one space. The
 * caller checks the range: the value may be negative, zero or a fraction.
 *
 * @return 0, or EVB_INVALID for any other text.
 */
EVB_API int evb_parse(evb_quantity quantity, const char *text, double *value);

/* ---- Stores ---- */

/* Flags for evb_store_open(), evb_open(), evb_create() and evb_import(). */
#define EVB_OPEN_READ_ONLY 0x01U /* needs no write permission; a store passes it to its filters */
#define EVB_OPEN_CLEAN 0x02U     /* fail with EVB_UNCLEAN rather than open an unclean filter */
#define EVB_OPEN_NO_SYNC 0x04U   /* evb_close() does not sync */
#define EVB_OPEN_PLAIN_C 0x08U   /* no SIMD; so does EVERBLOOM_SIMD=off (or =avx2: no AVX-512) */
/* No huge pages: slower lookups, but a rare add costs 4 KiB of disk writes, not 2 MiB. */
#define EVB_OPEN_SMALL_PAGES 0x10U
#define EVB_IF_MISSING 0x20U /* evb_create(): accept an existing filter with the same options */
#define EVB_REPLACE 0x40U    /* evb_rename(), evb_import(): take the place of an existing filter */
/* This handle's adds stop at the first new key past capacity. Racing ones may pass it a little. */
#define EVB_OPEN_FAIL_WHEN_FULL 0x80U
#define EVB_KEEP_DEADLINE 0x100U /* evb_rename(): the deadline goes with it, in the same step */
/*
 * After a rename this handle gets EVB_DROPPED, as after a drop, and closing it does not sync. In
 * return it never searches the whole catalog for its filter.
 */
#define EVB_OPEN_BY_NAME 0x200U
/* evb_create(): if it makes the filter, do the work of evb_begin_adds() in the same commit. */
#define EVB_BEGIN_ADDS 0x400U

/**
 * Open a store. A directory need not exist: the first filter makes it.
 *
 * @param location  A directory, redis://[[user]:password@]host[:port][/db],
 *                  the same with rediss:// for TLS, or
 *                  unix://[[user]:password@]/path[?db=N]. NULL means
 *                  $EVERBLOOM_STORE, else `everbloom` under the XDG data
 *                  directory. A directory with a colon in its first part
 *                  needs ./ before it.
 * @param flags     0 or EVB_OPEN_READ_ONLY.
 */
EVB_API int evb_store_open(const char *location, unsigned flags, evb_store **store);

/** Free a store handle. Its open filters keep working. NULL is ignored. */
EVB_API void evb_store_close(evb_store *store);

/** The store's absolute path, or its URL without the password. Owned by the store. */
EVB_API const char *evb_store_location(const evb_store *store);

/** True for a directory, and false for a store on a server, where every call may wait. */
EVB_API bool evb_store_is_local(const evb_store *store);

/**
 * The format version that a program needs to use the store at all. The manual's
 * page on upgrading says what raises it.
 */
EVB_API int evb_store_format(evb_store *store, unsigned *version);

/** Whether evb_mirror() wrote the store, and nothing else has changed it since. */
EVB_API int evb_store_is_mirror(evb_store *store, bool *is_mirror);

/**
 * Whether a Redis master says that it has an allkeys- policy, which can evict
 * parts of filters. False for a directory, and for a server that cannot be asked.
 */
EVB_API int evb_store_may_evict(evb_store *store, bool *may_evict);

/**
 * Make a filter, with all its disk space. It appears whole or not at all, and
 * any number of processes may race to make it.
 *
 * @param flags   EVB_IF_MISSING, EVB_BEGIN_ADDS and EVB_OPEN_ flags.
 * @param filter  Optional. Receives a handle, as from evb_open().
 * @return 0, EVB_INVALID, EVB_NO_SPACE, EVB_EXISTS, or with EVB_IF_MISSING
 *         EVB_MISMATCH, whose message names the option that differs.
 */
EVB_API int evb_create(evb_store *store, const char *name, const evb_options *options,
                       unsigned flags, evb_filter **filter);

/**
 * Open a filter, reading its headers only. The handle follows the filter
 * through growth, renames and replacements.
 *
 * @param flags  EVB_OPEN_ flags.
 * @return 0, EVB_NOT_FOUND, EVB_DAMAGED, EVB_UNCLEAN, or EVB_READ_ONLY if the
 *         caller may not write the files and did not pass EVB_OPEN_READ_ONLY.
 */
EVB_API int evb_open(evb_store *store, const char *name, unsigned flags, evb_filter **filter);

/**
 * Free a handle, whatever the result. The last writer of a filter to close
 * syncs it, so that a later power cut leaves it clean. NULL is ignored.
 *
 * A process can have any number of handles open. Past its first 32 writing handles
 * on one store, the rest share two descriptors and count as writers of every filter
 * there. Closing any handle still syncs. But filters then become clean only when the
 * last of those handles closes or, with EVB_OPEN_NO_SYNC, at the next evb_store_sync().
 */
EVB_API int evb_close(evb_filter *filter);

/**
 * Unmap a handle's files until its next call, and free most of its memory. Each
 * file takes one of the process's vm.max_map_count maps, so this is how to hold
 * more filters than that. The next call costs far less than an open, and may fail
 * as one can. Like evb_close(), this must wait for the other calls on the handle.
 * It does not sync. A handle on Redis has no maps, and stays as it is.
 */
EVB_API int evb_rest(evb_filter *filter);

/**
 * Called for each filter. `info` lasts until it returns; it is NULL for a
 * filter that cannot be read, and `problem` then says why. It may call the
 * library. A result other than 0 ends the listing and is returned.
 */
typedef int evb_list_fn(void *context, const char *name, const evb_info *info, const char *problem);

/**
 * Visit every filter, in byte order of their names, reading headers only.
 * @return 0, or after all were visited the error of the last unreadable one.
 */
EVB_API int evb_list(evb_store *store, evb_list_fn *visit, void *context);

/** May call the library. A result other than 0 ends the work and is returned. */
typedef int evb_name_fn(void *context, const char *name);

/** Visit the same names as evb_list(). This is far faster, as it reads only the catalog. */
EVB_API int evb_list_names(evb_store *store, evb_name_fn *visit, void *context);

/** Start from EVB_TOTALS_INIT. Later releases may append fields. */
typedef struct {
    size_t size;               /* sizeof(evb_totals) */
    uint64_t filters;          /* that evb_list() would visit */
    uint64_t names_checksum;   /* changes when their names do */
    uint64_t deadlines;        /* how many of them have one */
    uint64_t mean_deadline_ms; /* of those, since 1970 */
    uint64_t bytes;            /* evb_info's, of all filters, even those that are due */
} evb_totals;

/* clang-format off */
#define EVB_TOTALS_INIT {sizeof(evb_totals), 0, 0, 0, 0, 0}
/* clang-format on */

/**
 * Add up a store's filters. The store handle keeps about 100 bytes for each, here
 * and in evb_list_names(). So the next call takes no time that grows with the
 * store, unless its catalog has changed or a deadline has passed.
 */
EVB_API int evb_store_totals(evb_store *store, evb_totals *totals);

/**
 * Delete a filter, even a damaged one. Its open handles get EVB_DROPPED, even if
 * the name is used again. One that is past its deadline gives EVB_NOT_FOUND and,
 * except in a mirror, is deleted too.
 */
EVB_API int evb_drop(evb_store *store, const char *name);

/**
 * Swap in an empty filter with the same options, and no mark, allow-list or
 * deadline. It needs room beside the old one, or the result is EVB_NO_SPACE.
 */
EVB_API int evb_clear(evb_store *store, const char *name);

/**
 * Rename a filter. A name in use gives EVB_EXISTS. With EVB_REPLACE it takes the
 * place of `new_name` in one step: handles on either filter use it from their
 * next call, and never see an empty or missing one. Its deadline ends, unless
 * `flags` has EVB_KEEP_DEADLINE.
 */
EVB_API int evb_rename(evb_store *store, const char *old_name, const char *new_name,
                       unsigned flags);

/**
 * Turn a fixed filter into a growing one. This needs no keys, and others may go on
 * using it. Its error rate is then at most the rate that it has reached plus the
 * one that it was made for, so rebuild a filter that is far overfull.
 * evb_create() with EVB_IF_MISSING still accepts it under its old options.
 *
 * @return 0, also if it is growing already, EVB_NO_SPACE, or EVB_UNSUPPORTED for other kinds.
 */
EVB_API int evb_grow(evb_store *store, const char *name);

/* ---- Deadlines of whole filters ---- */

/* Conditions for evb_set_deadline(). The last two exclude each other. */
#define EVB_IF_NO_DEADLINE 0x1U /* it has none; goes with no other condition */
#define EVB_IF_DEADLINE 0x2U    /* it has one */
#define EVB_IF_LATER 0x4U       /* the new one is later than one that it has */
#define EVB_IF_EARLIER 0x8U     /* the new one is earlier, or it has none */

/**
 * Make a filter end at a time, durably. From then on it is due: no call finds it
 * by name, and the name is free. It keeps its space, and open handles work, until
 * evb_drop_due(), evb_drop(), evb_repair(), a running server or a filter that
 * takes the name drops it. A clear, a swap or a rename ends the deadline. A mirror
 * carries it, and an export does not.
 *
 * @param id           0 takes whichever filter has the name. With evb_info's `id`, only
 *                     that filter will do, and it is found even if it is due.
 * @param deadline_ms  Since 1970, from 1 to INT64_MAX. It may have passed.
 * @param flags        Conditions, judged in the same step.
 * @param set          Optional. False if a condition did not hold.
 * @return 0, EVB_NOT_FOUND, or EVB_DAMAGED if the filter cannot be read.
 */
EVB_API int evb_set_deadline(evb_store *store, const char *name, uint64_t id, uint64_t deadline_ms,
                             unsigned flags, bool *set);

/** End a filter's deadline, unless it is due. `had_one` is optional. */
EVB_API int evb_clear_deadline(evb_store *store, const char *name, bool *had_one);

/** Get evb_info's `deadline_ms`, for less than the cost of a check. */
EVB_API int evb_deadline(evb_filter *filter, uint64_t *deadline_ms);

/**
 * Drop this filter if it is due or, if `name` is NULL, all that are. Each is
 * judged under the store's lock. With NULL, finding that none is due is quick and
 * takes no lock. It leaves a mirror alone, and a filter that cannot be read. If
 * one drop fails, it does the others and then gives that error.
 *
 * @param visit  Optional. Called after each drop.
 */
EVB_API int evb_drop_due(evb_store *store, const char *name, evb_name_fn *visit, void *context);

/* ---- Keys ---- */

/**
 * Add a key. Once this returns, every process finds it, even if this one is
 * killed. It is safe from power loss after a later evb_sync().
 *
 * @param is_new  Optional. True for one caller at most, however many race on
 *                the key; a false positive makes it false for all.
 * @return 0, EVB_READ_ONLY, EVB_DROPPED, or EVB_NO_SPACE if the filter needed
 *         another segment. Going past capacity is no error (see evb_count()),
 *         unless the handle has EVB_OPEN_FAIL_WHEN_FULL: then it is EVB_FULL.
 */
EVB_API int evb_add(evb_filter *filter, const void *key, size_t size, bool *is_new);

/**
 * A filter's first add since the boot, or since it was left clean, waits for a
 * commit. This makes that commit for many handles at once, ahead of their adds.
 * It is never needed. A power cut leaves these filters unclean, as after an add.
 */
EVB_API int evb_begin_adds(evb_filter *const *filters, size_t count);

/** Gets evb_info's `bytes`, now and after the growth. Must not use that filter. */
typedef bool evb_growth_fn(void *context, uint64_t bytes, uint64_t grown_bytes);

/**
 * Have this handle ask before it makes its filter larger. If `allows` says no,
 * the add that needed the room fails with EVB_NO_SPACE, as on a full disk. It is
 * called on that add's thread, or on one lent by evb_use_threads(). Set it before
 * other threads use the handle.
 *
 * @param allows  NULL allows all growth, as at first.
 */
EVB_API int evb_guard_growth(evb_filter *filter, evb_growth_fn *allows, void *context);

/** Does one share of a call's work. */
typedef void evb_share_fn(void *job, unsigned share);

/**
 * Must call `work(job, share)` once for each share below `shares`, on any
 * threads and in any order, and return when all those calls have returned.
 * Threads that share the handle may call it at the same time.
 */
typedef void evb_run_fn(void *context, unsigned shares, evb_share_fn *work, void *job);

/**
 * Lend your threads to a local handle. From then on its large batches of adds and
 * checks, and the writes of loaders opened later, are cut into shares for `run`.
 * Adds are not shared if the filter has an allow-list or is near its next segment.
 * Set it before other threads use the handle. A forked child keeps `run`, so it
 * must end the sharing if `run` needs the parent's threads.
 *
 * The first of equal keys is still the one told "new". All other answers are those
 * of one thread too, except that a dynamic filter's false positives may fall on
 * other keys. A batch that fails may have added any of its keys, as `is_new` shows.
 *
 * @param threads  How many `run` has, with the calling one. 1 ends the sharing.
 */
EVB_API int evb_use_threads(evb_filter *filter, unsigned threads, evb_run_fn *run, void *context);

/** Look a key up. False means surely absent. On failure `present` is true. */
EVB_API int evb_check(evb_filter *filter, const void *key, size_t size, bool *present);

/**
 * Add each key in order. With a few hundred keys a call, this is several times
 * faster than evb_add(). On failure, `is_new` is true for just the keys that this
 * call did add as new.
 */
EVB_API int evb_add_many(evb_filter *filter, const evb_key *keys, size_t count, bool *is_new);

/** Look each key up, several times faster than evb_check(). On failure every `present` is true. */
EVB_API int evb_check_many(evb_filter *filter, const evb_key *keys, size_t count, bool *present);

/**
 * Use these to de-duplicate in a dynamic filter with no TTL. They add as evb_add()
 * and evb_add_many() do, but do not count a key that is present. Remove such a key
 * once, and only if it was new. A key that was not new may be a false positive, and
 * it then leaves with the key that it is taken for.
 *
 * @return As evb_add(), or EVB_UNSUPPORTED for a counting filter.
 */
EVB_API int evb_add_if_absent(evb_filter *filter, const void *key, size_t size, bool *is_new);
EVB_API int evb_add_many_if_absent(evb_filter *filter, const evb_key *keys, size_t count,
                                   bool *is_new);

/**
 * Undo one add of a key in a dynamic or counting filter. Removing a key more often
 * than it was added can make other keys absent. With a TTL, one remove takes the
 * key out. It can take with it an add of that key that overlaps it, or another key
 * that the filter cannot tell from it, which happens at up to the error rate.
 *
 * @param removed  Optional. False if the key was surely absent: nothing changed.
 * @return 0, EVB_UNSUPPORTED for another kind, even with no keys, or EVB_UNCLEAN
 *         from a dynamic filter with no TTL whose lost adds have to be replayed first.
 */
EVB_API int evb_remove(evb_filter *filter, const void *key, size_t size, bool *removed);
EVB_API int evb_remove_many(evb_filter *filter, const evb_key *keys, size_t count, bool *removed);

#define EVB_STUCK 0xffffffffU /* a key's count: it passed the limit, and stays for ever */

/**
 * Get a key's adds less its removes, in a dynamic or counting filter. That is never
 * too low, and is too high at up to the error rate. With a TTL it is 1 or 0. A counting
 * filter gives EVB_STUCK from 15.
 *
 * @return 0, or EVB_UNSUPPORTED for another kind. On failure each count is EVB_STUCK.
 */
EVB_API int evb_key_count(evb_filter *filter, const void *key, size_t size, unsigned *times);
EVB_API int evb_key_counts(evb_filter *filter, const evb_key *keys, size_t count, unsigned *times);

/** Get evb_info's `count` and `over_capacity` cheaply. Either pointer may be NULL. */
EVB_API int evb_count(evb_filter *filter, uint64_t *count, bool *over_capacity);

/**
 * Get a number that changes when the filter is renamed, replaced, cleared, gets a
 * segment, or has its allow-list or deadline changed. It costs less than a check,
 * and tells a caller that keeps handles by name when to compare `name` and `id` again.
 *
 * @return 0, EVB_DROPPED, or EVB_UNSUPPORTED on Redis.
 */
EVB_API int evb_generation(evb_filter *filter, uint64_t *generation);

/* Flags for evb_describe(). They exclude each other. */
#define EVB_READ_BITS 0x1U /* read the whole filter to measure it */
/* Far faster, but do not rely on the estimates, `mark`, `last_sync_ms` or `unclean`. */
#define EVB_BRIEF 0x2U

/** Describe an open filter. Free the result with evb_info_free(). */
EVB_API int evb_describe(evb_filter *filter, unsigned flags, evb_info **info);

/** Read a filter into memory at the disk's sequential speed, if it fits there. */
EVB_API int evb_warm(evb_filter *filter);

/* ---- Block lists of host names ---- */

/**
 * Look up a host and each of its parent domains, all in one state of the
 * filter, even while it is replaced. For https://cdn.Ads.example/x these are
 * cdn.ads.example, ads.example and example. The filter must hold names as
 * evb_host_name() gives them. An IP address is looked up whole. Each label is
 * another chance of a false positive.
 *
 * @param text     A host name, HOST:PORT, a URL or an e-mail address, in UTF-8.
 *                 A /, ? or # ends the host, and an address may have those before
 *                 its @. So of a stranger's address, pass what follows the last @.
 * @param present  False if none is present, or the text has no host. On
 *                 failure it is true.
 */
EVB_API int evb_check_host(evb_filter *filter, const void *text, size_t size, bool *present);

/**
 * Look up each text as evb_check_host() does, but several times faster.
 *
 * @param hostless  Optional. How many of the texts have no host.
 */
EVB_API int evb_check_hosts(evb_filter *filter, const evb_key *texts, size_t count, bool *present,
                            size_t *hostless);

/**
 * Get the key to add for a host name. It is in lower case, with no last dot, and with
 * international labels in Punycode, as a browser writes them.
 *
 * @param name  Receives the key, and a NUL after it.
 * @return 0, or EVB_INVALID for anything else, such as a URL or an IP address.
 */
EVB_API int evb_host_name(const void *text, size_t size, char name[EVB_MAX_HOST + 1]);

/* ---- Allow-list ---- */

/**
 * Make these exact keys, of any length, answer "absent" in every process, durably
 * and all at once. A later evb_add() of one takes it off the list and is "new". Each
 * call waits for the disk, so give many keys in one.
 *
 * @param changed  Optional, one for each key: it was not on the list before.
 */
EVB_API int evb_allow_add(evb_filter *filter, const evb_key *keys, size_t count, bool *changed);

/** Take keys off the allow-list. `changed` tells which were on it. */
EVB_API int evb_allow_remove(evb_filter *filter, const evb_key *keys, size_t count, bool *changed);

/** May call the library. A result other than 0 ends the listing and is returned. */
typedef int evb_key_fn(void *context, const void *key, size_t size);

/** Visit the keys on the allow-list, in no particular order. */
EVB_API int evb_allow_list(evb_filter *filter, evb_key_fn *visit, void *context);

/* ---- Durability ---- */

/**
 * Put every finished add, by any process, on disk. A failure is remembered:
 * the filter is unclean, and syncs fail until one says EVB_RECOVERED.
 */
EVB_API int evb_sync(evb_filter *filter);

/**
 * Sync every filter of a store, whether it is open or not. Those that have no writer
 * are clean from then on. If over 256 have been written, it is one sync of the
 * whole file system, and a failure of that makes each of them unclean.
 */
EVB_API int evb_store_sync(evb_store *store);

#define EVB_RECOVERED 0x1U /* evb_sync_mark(): the lost adds were replayed; clear `unclean` */

/**
 * Sync, and then record how far the caller has come in its own source (a
 * log offset, a row id). After a power cut the filter is unclean: replay from
 * evb_info's `mark`, then call this with EVB_RECOVERED.
 *
 * @param mark  NULL keeps the present mark.
 * @return 0, or EVB_UNCLEAN if the mark would move while the filter is unclean.
 */
EVB_API int evb_sync_mark(evb_filter *filter, const char *mark, unsigned flags);

/* ---- Bulk loading ---- */

/**
 * Start a load that gathers keys and writes them in page order, which is far
 * faster than evb_add_many() on a filter that is past_cliff. Others may read
 * and write meanwhile. Only local fixed and counting filters gather, and not
 * with EVB_OPEN_FAIL_WHEN_FULL; any other is written as keys come. A loader is
 * for one thread at a time, and must be closed before its filter. A key that is
 * allow-listed while it waits in the buffer stays on the list.
 *
 * @param buffer_bytes  The most memory to use, 1 MiB or more; 0 means a quarter
 *                      of what the process may have. Each full buffer rewrites
 *                      the file.
 */
EVB_API int evb_loader_open(evb_filter *filter, uint64_t buffer_bytes, evb_loader **loader);

/** Gather keys. They count as added only once a later flush has returned. */
EVB_API int evb_loader_add(evb_loader *loader, const evb_key *keys, size_t count);

/**
 * Write the gathered keys to the filter, without syncing.
 *
 * @param bytes_written  Optional. The size of the pages changed so far, summed
 *                       over every pass.
 * @return 0, or EVB_DROPPED if the filter was dropped, cleared or replaced.
 */
EVB_API int evb_loader_flush(evb_loader *loader, uint64_t *bytes_written);

/** Flush and free a loader, whatever the result. NULL is ignored. */
EVB_API int evb_loader_close(evb_loader *loader);

/* ---- Static filters ---- */

/**
 * Start building a filter of kind EVB_STATIC from a whole list.
 * Nothing shows in the store until evb_builder_finish() succeeds. A builder is
 * for one thread at a time, and does not work in a forked child.
 *
 * @param options       Only the error rate, the seed and EVB_IGNORE_CASE apply.
 * @param buffer_bytes  The memory to use, 1 MiB or more, and up to 4 MiB more
 *                      for each thread; 0 means a quarter of what the process
 *                      may have. Each key given takes 8 bytes (16 at rates below
 *                      5.4e-6). If they pass five eighths of the buffer, or one
 *                      key swamps the rest, they go to nameless files in the
 *                      store, which peak at about a quarter more than that.
 * @param flags         0 or EVB_REPLACE.
 * @return 0, EVB_EXISTS, or EVB_UNSUPPORTED on Redis.
 */
EVB_API int evb_builder_open(evb_store *store, const char *name, const evb_options *options,
                             uint64_t buffer_bytes, unsigned flags, evb_builder **builder);

/** Take keys, in any order and with any repeats. After a failure, only close. */
EVB_API int evb_builder_add(evb_builder *builder, const evb_key *keys, size_t count);

/** Owned by the builder, so later releases may append fields. */
typedef struct {
    uint64_t keys_given;
    uint64_t temporary_bytes; /* the most that was on disk so far */
    uint64_t bytes_written;   /* of the filter */
    double done;              /* of evb_builder_finish(), from 0 to 1 */
} evb_build_state;

/** Up to date after each call on the builder, and in each call of a progress function. */
EVB_API const evb_build_state *evb_builder_state(const evb_builder *builder);

/** A result other than 0 ends the build and is returned. */
typedef int evb_progress_fn(void *context, const evb_build_state *state);

/**
 * Build the filter and give it its name, durably and in one step. With
 * EVB_REPLACE the old filter's handles follow; its mark, its allow-list and the
 * keys added to it end with it. A failure or a kill leaves the old one whole.
 *
 * @param threads   How many work, the caller's among them. The others end
 *                  before this returns. 0 is taken as 1.
 * @param progress  Optional. Called now and then, on the caller's thread.
 */
EVB_API int evb_builder_finish(evb_builder *builder, unsigned threads, evb_progress_fn *progress,
                               void *context);

/** Free a builder, and give up its build unless that has finished. NULL is ignored. */
EVB_API void evb_builder_close(evb_builder *builder);

/* ---- Moving data, while writers run ---- */

/**
 * Write a filter, with its mark and allow-list, to a file or pipe. It holds
 * every add finished before the call. The caller syncs and closes `fd`.
 */
EVB_API int evb_export(evb_filter *filter, int fd);

/**
 * Export to a path, which is replaced only once the export is whole and on
 * disk. Until then it is a hidden draft in the same directory. A link stays, and
 * the file behind it is replaced and keeps its mode. A pipe or a device is just
 * written to.
 *
 * @param on_draft  Optional, for a program that deletes the draft on a signal.
 *                  It gets the draft's path, valid until it is called with NULL.
 * @return 0, or an error. errno then says why the file could not be made, synced
 *         or renamed, and is 0 if the export itself failed.
 */
EVB_API int evb_export_file(evb_filter *filter, const char *path,
                            void (*on_draft)(const char *draft));

/**
 * Make a filter from an export, read to its end. A cut or damaged one gives
 * EVB_DAMAGED and leaves no filter.
 *
 * @param flags  0 or EVB_REPLACE.
 */
EVB_API int evb_import(evb_store *store, const char *name, int fd, unsigned flags);

/** Start from EVB_IMPORT_INIT. Later releases may append fields. */
typedef struct {
    size_t size; /* sizeof(evb_import_options) */
    /*
     * "pybloom", "redisbloom" (the reply to DUMP), "guava" (of strings or bytes),
     * "guava-long", "guava-int", "go-bloom" or "dcso".
     */
    const char *from;
    /* For later adds. 0 means 1e-4, or the rate that the file was made for if that is lower. */
    double error_rate;
    /* Keys that were added to it. If one is absent, the format or the keys' bytes are wrong. */
    const evb_key *keys;
    size_t key_count;
    /* "redisbloom": the first chunk of BF.SCANDUMP, if the input is the other chunks, joined. */
    evb_key first_chunk;
    uint64_t max_bytes;   /* refuse a filter whose bits take more; 0 for no limit */
    uint64_t deadline_ms; /* as in evb_set_deadline(), in the same step; 0 for none */
} evb_import_options;

/* clang-format off */
#define EVB_IMPORT_INIT {sizeof(evb_import_options), NULL, 0, NULL, 0, {NULL, 0}, 0, 0}
/* clang-format on */

/**
 * Take over another library's filter, without its keys. The input is read to
 * its end. Its bits are kept as they are, and asked as that library would ask
 * them. Later adds go to a growing filter after them, so the error rate is the
 * old part's plus the one in `options`. A failure leaves no filter.
 *
 * @param flags  0 or EVB_REPLACE.
 * @return 0, EVB_EXISTS, EVB_DAMAGED if the input is cut, damaged or of another
 *         format, EVB_MISMATCH if one of `keys` is absent, EVB_NO_SPACE, also
 *         past `max_bytes`, or EVB_UNSUPPORTED on Redis and for a Redis value
 *         that is no Bloom filter.
 */
EVB_API int evb_import_from(evb_store *store, const char *name, int fd,
                            const evb_import_options *options, unsigned flags);

/**
 * The size of the chunks that follow this first one of RedisBloom's BF.SCANDUMP.
 * @return 0, or EVB_DAMAGED if it is no such chunk.
 */
EVB_API int evb_scandump_size(const void *first_chunk, size_t size, uint64_t *bytes);

/**
 * Add every key of the sources to `filter`, and sync it. All must be fixed
 * filters of one size, layout and hash, or the result is EVB_MISMATCH and nothing changes.
 * A merge that was cut short can be run again. It is never refused as full.
 */
EVB_API int evb_merge(evb_filter *filter, evb_filter *const *sources, size_t count);

/**
 * Bring the store in `directory` up to date with this one, durably, writing
 * only the pages that differ. A pass that is cut short leaves the last copy good,
 * though a dynamic filter that it had changed is unclean. To restore, mirror the
 * copy into an empty directory.
 *
 * @param bytes_written  Optional. The size of the pages that changed.
 * @return 0, or EVB_MISMATCH if the pass would destroy something, because this store
 *         is empty, is older than the copy, or is not the copy's source. Otherwise
 *         EVB_NOT_FOUND if this store's directory does not exist, and no copy is made.
 */
EVB_API int evb_mirror(evb_store *store, const char *directory, uint64_t *bytes_written);

/* ---- Damage ---- */

/** One line of findings. `name` is NULL if it is about no one filter. */
typedef void evb_report_fn(void *context, const char *name, const char *message);

/**
 * Check the catalog, and the files and bits of one filter or, if `name` is
 * NULL, of all. Changes nothing. A static filter's list has checksums, so every
 * flipped bit there is found. `report` is optional.
 *
 * @return 0, EVB_DAMAGED if it reported damage, EVB_NEWER_FORMAT if a filter
 *         needs a later release (the rest were checked), or why it could not check.
 */
EVB_API int evb_verify(evb_store *store, const char *name, evb_report_fn *report, void *context);

/**
 * Rebuild a lost or damaged catalog from the file headers, delete what dead
 * processes left behind, and drop the filters that are due. Reports each thing
 * it does; `report` is optional and must not call the library.
 *
 * @return 0, EVB_DAMAGED if a filter or file could not be recovered (the rest
 *         was repaired), or why it could not run.
 */
EVB_API int evb_repair(evb_store *store, evb_report_fn *report, void *context);

#ifdef __cplusplus
}
#endif

#endif
