/* The first page of a segment file, and the files' names. docs/format.md has it byte by byte. */
#ifndef EVB_HEADER_H
#define EVB_HEADER_H

#include <stdalign.h>

#include "base/atomics.h"
#include "base/sys.h"
#include "kind/params.h"

#define SEGMENT_SUFFIX "seg"
#define DRAFT_SUFFIX "tmp"

/* Ids are also offsets of byte locks. */
#define MAX_ID ((UINT64_C(1) << 62) - 1)

/* A run of one filter's segments. An id of 0 means none. */
struct segment_range {
    uint64_t id;
    uint64_t first;
    uint64_t last;
};

/* Written once. */
struct fixed_header {
    char magic[8];
    uint32_t version;
    uint32_t k;
    uint64_t m;
    uint64_t id;
    uint64_t ordinal;
    struct params params;
    struct shape shape;
    uint64_t unused;
    uint64_t checksum;
};

/* What repair needs of the catalog entry. Each copy has a disk sector to itself. */
struct label {
    alignas(512) uint64_t sequence; /* the valid copy with the higher one counts */
    uint64_t generation;
    uint64_t lineage;
    uint64_t first;
    uint64_t last;
    uint64_t retired;
    char name[EVB_MAX_NAME + 1];
    uint64_t checksum;
};

enum {
    COUNT_STRIPES = 16,
    LINE_PAIR = 128,
    TALLIES = 64
};

struct header {
    struct fixed_header fixed;
    alignas(LINE_PAIR) shared_word revision;
    alignas(LINE_PAIR) union {
        shared_word reserved;  /* growing: room given out */
        shared_word renewed;   /* expiring: keys that were copied in without being new */
        shared_word stuck;     /* dynamic: keys that stay for ever */
        shared_word steps;     /* dynamic with a TTL: see tallies.h */
        shared_word kind_word; /* for code that copies any of them */
    };
    shared_word lived; /* dynamic with a TTL: see tallies.h; a copy starts from 0 */
    /* Keys by which the count, or one page's share, may be off for a good reason. */
    alignas(LINE_PAIR) shared_word uneven;
    shared_word synced_count;
    shared_word last_sync_ms;
    shared_word sync_failed;
    struct label labels[2];
    struct {
        alignas(LINE_PAIR) shared_word keys;
    } stripes[COUNT_STRIPES];
    shared_word tallies[TALLIES]; /* dynamic with a TTL: see tallies.h */
};

_Static_assert(offsetof(struct fixed_header, params) == 40, "file format");
_Static_assert(offsetof(struct fixed_header, checksum) == 120, "file format");
_Static_assert(offsetof(struct label, checksum) == 304, "file format");
_Static_assert(offsetof(struct header, revision) == 128, "file format");
_Static_assert(offsetof(struct header, reserved) == 256, "file format");
_Static_assert(offsetof(struct header, lived) == 264, "file format");
_Static_assert(offsetof(struct header, uneven) == 384, "file format");
_Static_assert(offsetof(struct header, labels) == 512, "file format");
_Static_assert(offsetof(struct header, stripes) == 1536, "file format");
_Static_assert(offsetof(struct header, tallies) == 3584, "file format");
_Static_assert(sizeof(struct header) <= PAGE_BYTES, "file format");

struct path segment_path(const char *directory, uint64_t id, uint64_t ordinal, const char *suffix);
/* False unless segment_path() would give exactly this name. */
bool parse_segment_name(const char *name, const char *suffix, uint64_t *id, uint64_t *ordinal);

void header_init(struct header *header, uint64_t id, uint64_t ordinal, const struct params *params,
                 const struct shape *shape);

/*
 * Reads the header and checks it against the file's name. `header` is zeros if it is unread. After
 * EVB_NEWER_FORMAT its labels can still be used.
 */
int header_read(const struct file *file, uint64_t id, uint64_t ordinal, struct header *header);

/* NULL if neither copy is valid. */
const struct label *header_label(const struct header *header);
/* Gives `label` its sequence and checksum, and returns the offset to write it at. */
size_t header_seal_label(const struct header *header, struct label *label);

uint64_t header_count(const struct header *header);
/* Keeps what other writers add meanwhile. */
void header_set_count(struct header *header, uint64_t count);

/* For a copy of the pages that began when the header had this count and this `uneven`. */
uint64_t header_unevenness(const struct header *header, uint64_t count, uint64_t uneven);

static inline void header_add_count(struct header *header, unsigned stripe, uint64_t keys)
{
    word_add(&header->stripes[stripe % COUNT_STRIPES].keys, keys);
}

#endif
