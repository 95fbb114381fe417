/*
 * A kind is a policy over the shapes of segments and the time: how large each is, when the next
 * begins, and which still answer. It does no I/O, so every back end shares it. To add one, write
 * its file and list it in kind.c.
 */
#ifndef EVB_KIND_H
#define EVB_KIND_H

#include "everbloom.h"
#include "layout/layout.h"

#define PARAM_WIDE_HASH 0x100U
#define PARAM_GROWN 0x200U    /* its first segment was made for a fixed filter */
#define PARAM_IMPORTED 0x400U /* its first segment is another library's filter */

/* A filter's options, checked and complete. Stored as it is in headers, entries and exports. */
struct params {
    uint32_t kind;
    uint32_t flags; /* those of evb_options, and those above */
    uint64_t capacity;
    double error_rate;
    uint64_t ttl_ms;
    uint64_t seed;
};

/* What is decided about one segment before it is made. Stored as it is. */
struct shape {
    struct geometry geometry;
    uint64_t room;     /* keys that it is sized for */
    uint64_t start_ms; /* with a TTL: when its time step began */
};

_Static_assert(sizeof(struct params) == 40 && sizeof(struct shape) == 32, "file format");

/* What the headers of a dynamic filter with a TTL tell of time, in steps since 1970. */
struct step_history {
    uint64_t sure;      /* a step that both this caller and an earlier one have reached, or 0 */
    uint64_t sure_load; /* the newest segment's keys at that step */
    uint64_t sure_span; /* the steps that they were added in */
    uint64_t lived;     /* the steps that it has had adds in, with a jump of the clock as one */
    uint64_t last_ends[MAX_SEGMENTS]; /* no key of each segment outlives this */
};

/* All that a policy knows of a filter. */
struct shape_list {
    const struct kind *kind;
    struct params params;
    uint64_t first; /* the number of the oldest segment */
    unsigned count;
    struct shape shapes[MAX_SEGMENTS];
    uint64_t loads[MAX_SEGMENTS];  /* for plan() and room(): keys in each that still answers */
    uint64_t counts[MAX_SEGMENTS]; /* for room(): those of them that were new, and not renewed */
    const struct step_history *history; /* for the policy of a dynamic filter with a TTL */
    uint64_t most_bytes; /* for plan(): of a segment whose size the user did not give, or 0 */
};

struct kind {
    const char *name;
    unsigned version;            /* the first format version that has it */
    const struct layout *layout; /* of the segments that take adds */
    uint32_t sealed;             /* the layout of its first segment, if that takes none */
    uint64_t default_capacity;   /* 0 if the user must give one, or it needs none */
    double hashed_keys; /* the keys that it may come to hold, which set the width of its hash */
    unsigned steady_segments; /* under steady use; 0 if it never has a second */
    bool removes;             /* keys can be removed */
    bool counts_repeats;      /* its count is of all adds, new or not */
    bool reserves_room;       /* a segment takes its room and no more; then the next begins */
    bool merges;
    bool can_grow; /* evb_grow() makes it a growing filter */
    bool built;    /* its first segment comes from a builder, and its stored capacity is 0 */

    /* The segment to follow those in the list, which may be empty. */
    struct shape (*plan)(const struct shape_list *, uint64_t now_ms);
    /* Optional. The new keys that it can take at its error rate; below 0 if it is over capacity. */
    int64_t (*room)(const struct shape_list *, uint64_t now_ms);

    /* Only a kind with a TTL has these. */
    unsigned steps; /* in a TTL */
    bool (*answers)(const struct shape_list *, unsigned index, uint64_t now_ms);
    bool (*step_is_over)(const struct shape_list *, uint64_t now_ms); /* adds need a new segment */
    unsigned (*to_delete)(const struct shape_list *,
                          uint64_t now_ms);           /* old ones that a new one ends */
    bool (*should_shrink)(const struct shape_list *); /* dynamic: by starting a smaller segment */
};

extern const struct kind fixed_kind;
extern const struct kind growing_kind;
extern const struct kind counting_kind;
extern const struct kind expiring_kind;
extern const struct kind auto_expiring_kind;
extern const struct kind static_kind;
extern const struct kind imported_kind;
extern const struct kind dynamic_kind;
extern const struct kind dynamic_ttl_kind;

/* NULL if this release does not have it. */
const struct kind *kind_of(const struct params *params);

/* The layout and size for a segment that takes adds. */
static inline struct geometry plan_geometry(const struct shape_list *list, double keys,
                                            double error_rate)
{
    unsigned flags = list->params.flags;
    return plan_layout(list->kind->layout, keys, error_rate,
                       flags & EVB_FAST      ? FASTEST
                       : flags & EVB_COMPACT ? SMALLEST
                                             : BALANCED);
}

/* A 64-bit hash is faster, and will do while its collisions add under 1% to the error rate. */
static inline double narrow_hash_keys(double error_rate)
{
    return error_rate / 100 * 0x1p64;
}

static inline int64_t kind_room(const struct shape_list *list, uint64_t now_ms)
{
    return list->kind->room ? list->kind->room(list, now_ms) : INT64_MAX;
}

/* The adds that were told "new" in the segments that answer. */
static inline uint64_t kind_count(const struct shape_list *list)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < list->count; i++)
        count += list->counts[i];
    return count;
}

static inline bool kind_has_ttl(const struct kind *kind)
{
    return kind->answers != NULL;
}

static inline bool kind_is_dynamic(const struct kind *kind)
{
    return kind->layout->tags != NO_SLOTS;
}

/* Of a key that an add takes through a filter's segments. */
enum key_state {
    NEW_SO_FAR, /* it was absent from, or has won in, every segment so far */
    NOT_NEW,
    RENEWED, /* not new, but it goes into the newest segment to live longer */
    LISTED,  /* it goes into the newest segment, and whoever takes it off the allow-list wins */
    DONE
};

static inline enum key_state state_of_repeat(const struct params *params)
{
    return params->flags & EVB_REFRESH ? RENEWED : NOT_NEW;
}

/* What one call has done to get a next segment. */
struct requests {
    unsigned count;
    uint64_t last_ms;
};

/* The second segment that a call asks for must do, even if making each outlasts its step. */
static inline bool needs_next_step(const struct shape_list *list, struct requests requests,
                                   uint64_t now_ms)
{
    return kind_has_ttl(list->kind) && list->kind->step_is_over(list, now_ms) &&
           (requests.count < 2 || list->kind->step_is_over(list, requests.last_ms));
}

static inline unsigned kind_max_segments(const struct kind *kind)
{
    return kind->steady_segments ? MAX_SEGMENTS : 1;
}

static inline uint64_t file_bytes(const struct geometry *geometry)
{
    return (geometry->pages + 1) * PAGE_BYTES;
}

/*
 * A list's `most_bytes` on a disk with this writeback cliff. It is 0 once the segments that are
 * left are needed for the filter to reach its largest size.
 */
uint64_t bytes_under_cliff(const struct shape_list *list, uint64_t cliff_bytes);

/* This shape or, if it is over the list's `most_bytes`, about the largest that is not. */
struct shape shape_within(const struct shape_list *list, struct shape shape,
                          struct shape (*plan_for)(const struct shape_list *, double room));

/* The rules of time that both expiring kinds follow. */
uint64_t step_ms(const struct shape_list *list);
bool segment_unexpired(const struct shape_list *list, unsigned index, uint64_t now_ms);
bool step_is_over(const struct shape_list *list, uint64_t now_ms);
bool may_delete(const struct shape_list *list, unsigned index, uint64_t now_ms);

#endif
