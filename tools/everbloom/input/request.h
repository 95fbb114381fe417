/* What the command line asked for. */
#ifndef REQUEST_H
#define REQUEST_H

#include <everbloom.h>

#include "common/message.h"
#include "input/reader.h"

/* In the order of --help. */
enum option_id {
    OPT_JSON,
    OPT_IF_MISSING,
    OPT_ABSENT,
    OPT_COUNT,
    OPT_DOMAINS,
    OPT_FROM,
    OPT_REPLACE,
    OPT_AT_LEAST,
    OPT_MARK,
    OPT_RECOVERED,
    OPT_ALL,
    OPT_EVERY,
    OPT_STORE_LABEL,
    OPT_CREATE,
    OPT_WHEN_FULL,
    OPT_BUFFER,
    OPT_THREADS,
    OPT_NO_SYNC,
    OPT_SMALL_PAGES,
    OPT_CAPACITY,
    OPT_ERROR_RATE,
    OPT_KIND,
    OPT_TTL,
    OPT_REFRESH,
    OPT_COMPACT,
    OPT_FAST,
    OPT_IGNORE_CASE,
    OPT_SEED,
    OPT_KEY,
    OPT_FIELD,
    OPT_COLUMN,
    OPT_JSON_KEY,
    OPT_FORMAT,
    OPT_DELIMITER,
    OPT_COMMENT,
    OPT_SKIP_BAD,
    OPT_RAW,
    OPT_NULL,
    OPT_PORT,
    OPT_BIND,
    OPT_SOCKET,
    OPT_TLS_CERT,
    OPT_TLS_KEY,
    OPT_SYNC_EVERY,
    OPT_READ_ONLY,
    OPT_ALLOW_FLUSH,
    OPT_MAX_CLIENTS,
    OPT_MAX_OPEN,
    OPT_MAX_REQUEST,
    OPT_MAX_OUTPUT,
    OPT_MAX_FILTER,
    OPT_MAX_SIZE,
    OPT_STORE,
    OPT_HELP,
    OPT_VERSION,
    OPTION_IDS
};

/* Sets of options are bit masks. */
#define ONLY(id) (UINT64_C(1) << (id))
#define RANGE(first, last) (ONLY((last) + 1) - ONLY(first))
#define SIZING_OPTIONS RANGE(OPT_CAPACITY, OPT_SEED)
#define INPUT_OPTIONS RANGE(OPT_KEY, OPT_NULL)
#define PART_OPTIONS RANGE(OPT_FIELD, OPT_JSON_KEY)
#define RAW_OPTIONS RANGE(OPT_RAW, OPT_NULL)
#define SERVING_OPTIONS RANGE(OPT_PORT, OPT_MAX_SIZE)
#define GLOBAL_OPTIONS RANGE(OPT_STORE, OPT_VERSION)

enum {
    NO_PORT = -1
};

/* Zero where the option was not given. */
struct serving {
    int port;
    const char *address;
    const char *socket;
    const char *certificate;
    const char *key;
    uint64_t sync_ms;
    uint64_t max_clients;
    uint64_t max_open;
    uint64_t max_request; /* these four in bytes */
    uint64_t max_output;
    uint64_t max_filter;
    uint64_t max_size;
};

struct request {
    char **arguments; /* as main() got them */
    uint64_t given;   /* the options that were typed */
    const char **operands;
    size_t operand_count;
    const char **keys;
    size_t key_count;
    evb_options sizing;
    struct format format;
    struct serving serving;
    const char *location;
    const char *mark;
    const char *from;
    uint64_t every_ms;
    uint64_t buffer_bytes;
    uint64_t at_least;
    uint64_t threads;
    bool fails_when_full;
    evb_store *store; /* open while a command runs, if it needs one */
};

static inline bool given(const struct request *request, enum option_id id)
{
    return request->given & ONLY(id);
}

#endif
