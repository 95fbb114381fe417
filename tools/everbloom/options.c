#include "options.h"

#include <getopt.h>
#include <string.h>

#include "common/crew.h"
#include "common/units.h"

/* clang-format off */
const struct option_spec option_specs[OPTION_IDS] = {
    [OPT_JSON] = {.name = "json", .help = "print JSON"},
    [OPT_IF_MISSING] = {.name = "if-missing", .help = "succeed if the filter exists with the same options"},
    [OPT_ABSENT] = {.name = "absent", .help = "print the records whose key is surely absent instead"},
    [OPT_COUNT] = {.name = "count", .help = "print only the number of matches"},
    [OPT_DOMAINS] = {.name = "domains",
                     .help = "treat keys as host names or URLs; a.example.com matches if it or example.com is in the filter"},
    [OPT_FROM] = {.name = "from", .value = "FORMAT",
                  .help = "read another library's filter, in this format"},
    [OPT_REPLACE] = {.name = "replace", .help = "replace a filter that has the name, in one step"},
    [OPT_AT_LEAST] = {.name = "at-least", .value = "N",
                      .help = "fail if the list has fewer than N different keys",
                      .expected = "a whole number from 1, such as 50000 or 50k"},
    [OPT_MARK] = {.name = "mark", .value = "TEXT",
                  .help = "save how far you have come in your input, such as line=5000, to know where to resume after a power cut"},
    [OPT_RECOVERED] = {.name = "recovered",
                       .help = "declare that the lost keys have been added again, so that the filter is no longer unclean"},
    [OPT_ALL] = {.name = "all", .help = "sync every filter of the store; give no NAME"},
    [OPT_EVERY] = {.name = "every", .value = "SECONDS",
                   .help = "keep running, and wait this long between copies",
                   .expected = "a number of seconds above 0"},
    [OPT_STORE_LABEL] = {.name = "store-label", .help = "label each sample with the store's location"},
    [OPT_CREATE] = {.name = "create", .help = "make the filter if it does not exist"},
    [OPT_WHEN_FULL] = {.name = "when-full", .value = "MODE",
                       .help = "what to do once the filter is full: warn (the default) and go on, or fail with exit status 2",
                       .expected = "'warn' or 'fail'"},
    [OPT_BUFFER] = {.name = "buffer", .value = "SIZE",
                    .help = "sort keys in this much memory, such as 512M or 4G",
                    .expected = "a size of 1M or more, such as 512M or 4G"},
    [OPT_THREADS] = {.name = "threads", .value = "N", .help = "use N cores (default: all, up to 8)",
                     .expected = "a whole number from 1 to 64"},
    [OPT_NO_SYNC] = {.name = "no-sync",
                     .help = "exit without waiting for the disk; a power cut may then lose the changes"},
    [OPT_SMALL_PAGES] = {.name = "small-pages",
                         .help = "use no huge pages, which cuts disk writes for a filter that gets few adds"},
    [OPT_CAPACITY] = {.name = "capacity", .value = "N",
                      .help = "size it for N keys, such as 1e6 or 1M; with --ttl, N is keys per TTL, and 'auto' lets the size adapt",
                      .expected = "a whole number from 1 to 1e13, such as 1000000, 1e6, 1M or 1_000_000 (or auto, with --ttl)"},
    [OPT_ERROR_RATE] = {.name = "error-rate", .value = "P",
                        .help = "the share of absent keys that may be reported as present, such as 1e-6 or 0.01% (default: 0.0001)",
                        .expected = "a number from 1e-15 to below 1, such as 0.0001, 1e-4 or 0.01%"},
    [OPT_KIND] = {.name = "kind", .value = "KIND",
                  .help = "fixed, growing, dynamic, counting or expiring; plan also takes static",
                  .expected = "fixed, growing, dynamic, counting or expiring (or static, for plan)"},
    [OPT_TTL] = {.name = "ttl", .value = "TIME",
                 .help = "forget keys after this long, such as 90s, 15m, 24h or 7d",
                 .expected = "a time above 0 with a unit, such as 90s, 15m, 24h or 7d"},
    [OPT_REFRESH] = {.name = "refresh", .help = "restart a key's TTL each time it is added"},
    [OPT_COMPACT] = {.name = "compact", .help = "use a little less memory, and be slower"},
    [OPT_FAST] = {.name = "fast", .help = "be faster, and use a little more memory"},
    [OPT_IGNORE_CASE] = {.name = "ignore-case", .help = "treat A-Z and a-z as the same letters"},
    [OPT_SEED] = {.name = "seed", .value = "N",
                  .help = "seed the hash with a number or 'random' (default: 0)",
                  .expected = "'random' or a whole number from 0 to 2^64 - 1"},
    [OPT_KEY] = {.name = "key", .value = "KEY", .help = "use this key, exactly as given; may be repeated"},
    [OPT_FIELD] = {.name = "field", .value = "N",
                   .help = "take the key from the Nth word or cell; repeat it for a key of several parts",
                   .expected = "a whole number, counted from 1"},
    [OPT_COLUMN] = {.name = "column", .value = "NAME",
                    .help = "take the key from this column of a CSV file; repeat it for a key of several parts",
                    .expected = "the name of a column"},
    [OPT_JSON_KEY] = {.name = "json-key", .value = "PATH",
                      .help = "read JSON Lines, and take the key from a path such as user.id; repeat it for a key of several parts",
                      .expected = "a path such as id, user.id or /user/id"},
    [OPT_FORMAT] = {.name = "format", .value = "FORMAT",
                    .help = "read csv, tsv (no quoting) or blocklist (the host names in a hosts file, an Adblock list or the like)",
                    .expected = "csv, tsv or blocklist (for JSON, use --json-key)"},
    [OPT_DELIMITER] = {.name = "delimiter", .value = "CHAR",
                       .help = "split cells on this character; '\\t' is a tab",
                       .expected = "one ASCII character other than a line end or a quote, or '\\t'"},
    [OPT_COMMENT] = {.name = "comment", .value = "CHAR",
                     .help = "skip lines that start with this character",
                     .expected = "one visible ASCII character, such as '#'"},
    [OPT_SKIP_BAD] = {.name = "skip-bad",
                      .help = "skip malformed records and count them, instead of failing"},
    [OPT_RAW] = {.name = "raw", .help = "take each line exactly as it is, without trimming"},
    [OPT_NULL] = {.name = "null", .letter = 'z',
                  .help = "keys end in a NUL byte, not a newline, and are exact"},
    [OPT_PORT] = {.name = "port", .value = "N", .help = "listen on this port (default: 6380; 0 picks one)",
                  .expected = "a whole number from 0 to 65535"},
    [OPT_BIND] = {.name = "bind", .value = "ADDRESS",
                  .help = "listen on this address (default: loopback); any other than loopback needs a password",
                  .expected = "an address or a host name"},
    [OPT_SOCKET] = {.name = "socket", .value = "PATH",
                    .help = "listen on this Unix socket, and on no port unless --port or --bind is given too",
                    .expected = "a path"},
    [OPT_TLS_CERT] = {.name = "tls-cert", .value = "FILE",
                      .help = "use TLS on the port, with this PEM certificate chain",
                      .expected = "a path"},
    [OPT_TLS_KEY] = {.name = "tls-key", .value = "FILE",
                     .help = "read the certificate's private key from this file", .expected = "a path"},
    [OPT_SYNC_EVERY] = {.name = "sync-every", .value = "TIME",
                        .help = "write adds to disk this often (default: 10s)",
                        .expected = "a time above 0, such as 1, 500ms or 5m"},
    [OPT_READ_ONLY] = {.name = "read-only", .help = "refuse all writes; use this to serve a mirror"},
    [OPT_ALLOW_FLUSH] = {.name = "allow-flush", .help = "let FLUSHDB drop every filter of the store"},
    [OPT_MAX_CLIENTS] = {.name = "max-clients", .value = "N",
                         .help = "accept N connections at once (default: 10,000)",
                         .expected = "a whole number from 1"},
    [OPT_MAX_OPEN] = {.name = "max-open", .value = "N",
                      .help = "keep up to N filters mapped in memory; others are mapped when used (default: 48,000)",
                      .expected = "a whole number from 1"},
    [OPT_MAX_REQUEST] = {.name = "max-request", .value = "SIZE",
                         .help = "refuse a command or transaction that is larger than this (default: 64M)",
                         .expected = "a size of 1K or more, such as 64M"},
    [OPT_MAX_OUTPUT] = {.name = "max-output", .value = "SIZE",
                        .help = "disconnect a client that leaves more than this much of its replies unread (default: 64M)",
                        .expected = "a size of 1K or more, such as 64M"},
    [OPT_MAX_FILTER] = {.name = "max-filter", .value = "SIZE",
                        .help = "let no client make, load or grow a filter beyond this size (default: 8G)",
                        .expected = "a size, such as 512M or 8G"},
    [OPT_MAX_SIZE] = {.name = "max-size", .value = "SIZE",
                      .help = "limit the total size of all filters (default: none)",
                      .expected = "a size, such as 512M or 8G"},
    [OPT_STORE] = {.name = "store", .value = "DIR",
                   .help = "where the filters are: a directory, or a redis://, rediss:// or unix:// URL",
                   .expected = "a directory, or a redis://, rediss:// or unix:// URL"},
    [OPT_HELP] = {.name = "help", .letter = 'h', .help = "show this help"},
    [OPT_VERSION] = {.name = "version", .help = "show the version"},
};
/* clang-format on */

static bool parse_kind(const char *text, evb_kind *kind)
{
    for (*kind = EVB_FIXED; evb_kind_name(*kind); (*kind)++)
        if (strcmp(text, evb_kind_name(*kind)) == 0)
            return true;
    return false;
}

static bool parse_syntax(const char *text, enum syntax *syntax)
{
    static const char *const names[] = {
        [SYNTAX_CSV] = "csv", [SYNTAX_TSV] = "tsv", [SYNTAX_BLOCKLIST] = "blocklist"};
    for (*syntax = SYNTAX_CSV; *syntax <= SYNTAX_BLOCKLIST; (*syntax)++)
        if (strcmp(text, names[*syntax]) == 0)
            return true;
    return false;
}

static bool parse_delimiter(const char *text, char *delimiter)
{
    if (strcmp(text, "\\t") == 0 || strcmp(text, "tab") == 0)
        text = "\t";
    *delimiter = text[0];
    return strlen(text) == 1 && (unsigned char)text[0] < 0x80 && !strchr("\r\n\"", text[0]);
}

/* Clears the flag otherwise, because an option's last value counts. */
static bool flag_if_word(evb_options *sizing, unsigned flag, const char *text, const char *word)
{
    bool matches = strcmp(text, word) == 0;
    sizing->flags = matches ? sizing->flags | flag : sizing->flags & ~flag;
    return matches;
}

static bool take_serving_value(struct serving *serving, enum option_id id, const char *text)
{
    uint64_t port = 0;
    switch (id) {
    case OPT_PORT:
        if (!parse_seed(text, &port) || port > UINT16_MAX)
            return false;
        serving->port = (int)port;
        return true;
    case OPT_BIND:
        return *(serving->address = text);
    case OPT_SOCKET:
        return *(serving->socket = text);
    case OPT_TLS_CERT:
        return *(serving->certificate = text);
    case OPT_TLS_KEY:
        return *(serving->key = text);
    case OPT_SYNC_EVERY:
        return parse_seconds(text, &serving->sync_ms);
    case OPT_MAX_CLIENTS:
        return parse_count(text, &serving->max_clients);
    case OPT_MAX_OPEN:
        return parse_count(text, &serving->max_open);
    case OPT_MAX_REQUEST:
        return parse_bytes(text, &serving->max_request) && serving->max_request >= 1 << 10;
    case OPT_MAX_OUTPUT:
        return parse_bytes(text, &serving->max_output) && serving->max_output >= 1 << 10;
    case OPT_MAX_SIZE:
        return parse_bytes(text, &serving->max_size);
    default:
        return parse_bytes(text, &serving->max_filter);
    }
}

static bool take_value(struct request *request, enum option_id id, const char *text)
{
    evb_options *sizing = &request->sizing;
    struct format *format = &request->format;
    if (ONLY(id) & SERVING_OPTIONS)
        return take_serving_value(&request->serving, id, text);
    switch (id) {
    case OPT_AT_LEAST:
        return parse_count(text, &request->at_least);
    case OPT_FROM:
        request->from = text;
        return true;
    case OPT_MARK:
        request->mark = text;
        return true;
    case OPT_EVERY:
        return parse_seconds(text, &request->every_ms);
    case OPT_WHEN_FULL:
        request->fails_when_full = strcmp(text, "fail") == 0;
        return request->fails_when_full || strcmp(text, "warn") == 0;
    case OPT_BUFFER:
        return parse_bytes(text, &request->buffer_bytes) && request->buffer_bytes >= 1 << 20;
    case OPT_THREADS:
        return parse_count(text, &request->threads) && request->threads <= MAX_THREADS;
    case OPT_CAPACITY:
        sizing->capacity = 0;
        return flag_if_word(sizing, EVB_AUTO_CAPACITY, text, "auto") ||
               parse_count(text, &sizing->capacity);
    case OPT_ERROR_RATE:
        return evb_parse(EVB_RATE, text, &sizing->error_rate) == 0;
    case OPT_KIND:
        return parse_kind(text, &sizing->kind);
    case OPT_TTL:
        return parse_duration(text, &sizing->ttl_ms);
    case OPT_SEED:
        return flag_if_word(sizing, EVB_RANDOM_SEED, text, "random") ||
               parse_seed(text, &sizing->seed);
    case OPT_KEY:
        request->keys[request->key_count++] = text;
        return true;
    case OPT_FIELD:
        return parse_count(text, &format->fields[format->parts++]);
    case OPT_COLUMN:
        format->columns[format->parts++] = text;
        return text[strspn(text, " \t\r\n")];
    case OPT_JSON_KEY:
        format->syntax = SYNTAX_JSON;
        format->paths[format->parts++] = text;
        return text[0] && strcmp(text, ".") != 0;
    case OPT_FORMAT:
        return parse_syntax(text, &format->syntax);
    case OPT_DELIMITER:
        return parse_delimiter(text, &format->delimiter);
    case OPT_COMMENT:
        format->comment = text[0];
        return text[0] > ' ' && text[0] < '\x7f' && !text[1];
    default: /* an empty --store is an unset shell variable, not a wish for the default */
        request->location = text;
        return text[0];
    }
}

enum {
    FIRST_CODE = 256
}; /* getopt's codes for our options lie above every letter */

static enum status take_option(struct request *request, enum option_id id, const char *value)
{
    const struct option_spec *spec = &option_specs[id];
    /* The second would silently win, although the user may have meant both. */
    if (given(request, id) &&
        ONLY(id) & (ONLY(OPT_FROM) | RANGE(OPT_FORMAT, OPT_COMMENT) | RANGE(OPT_PORT, OPT_SOCKET)))
        return fail("--%s can be given only once", spec->name);
    if (ONLY(id) & PART_OPTIONS && request->format.parts == MAX_PARTS)
        return fail("a key can have %d parts at most", MAX_PARTS);
    request->given |= ONLY(id);
    if (spec->value && !take_value(request, id, value))
        return fail("--%s must be %s, not '%s'", spec->name, spec->expected, value);
    return STATUS_OK;
}

static enum status refuse_unknown(const char *typed)
{
    return fail("unknown option '%.*s'; see 'everbloom COMMAND --help'", (int)strcspn(typed, "="),
                typed);
}

/* getopt takes --cap for --capacity, which a later option could make ambiguous. */
static bool is_abbreviated(const char *typed, int code)
{
    return code >= FIRST_CODE &&
           strcspn(typed + 2, "=") != strlen(option_specs[code - FIRST_CODE].name);
}

static enum status refuse_option(const char *typed)
{
    if (optopt >= FIRST_CODE) {
        const struct option_spec *spec = &option_specs[optopt - FIRST_CODE];
        return fail("--%s %s", spec->name, spec->value ? "needs a value" : "takes no value");
    }
    if (optopt)
        return fail("unknown option '-%c'; see 'everbloom COMMAND --help', or put -- before a name "
                    "that starts with a dash",
                    optopt);
    return refuse_unknown(typed);
}

enum status parse_arguments(int argc, char **argv, struct request *request)
{
    struct option longs[OPTION_IDS + 1] = {0};
    for (int id = 0; id < OPTION_IDS; id++)
        longs[id] = (struct option){option_specs[id].name, option_specs[id].value != NULL, NULL,
                                    FIRST_CODE + id};
    request->sizing = (evb_options)EVB_OPTIONS_INIT;
    request->arguments = argv;
    opterr = 0;
    while (optind < argc) {
        const char *typed = argv[optind];
        if (strcmp(typed, "-") == 0) { /* musl's getopt would end the options here */
            request->operands[request->operand_count++] = argv[optind++];
            continue;
        }
        /* The leading dash lets options follow operands, even under POSIXLY_CORRECT. */
        int code = getopt_long(argc, argv, "-hz", longs, NULL);
        if (code == -1)
            break;
        if (code == '?')
            return refuse_option(typed);
        if (is_abbreviated(typed, code))
            return refuse_unknown(typed);
        int id = code == 'h' ? OPT_HELP : code == 'z' ? OPT_NULL : code - FIRST_CODE;
        if (code == 1)
            request->operands[request->operand_count++] = optarg;
        else if (take_option(request, (enum option_id)id, optarg))
            return STATUS_ERROR;
    }
    while (optind < argc)
        request->operands[request->operand_count++] = argv[optind++];

    request->sizing.flags |= (given(request, OPT_REFRESH) ? EVB_REFRESH : 0) |
                             (given(request, OPT_COMPACT) ? EVB_COMPACT : 0) |
                             (given(request, OPT_FAST) ? EVB_FAST : 0) |
                             (given(request, OPT_IGNORE_CASE) ? EVB_IGNORE_CASE : 0);
    request->format.skips_bad = given(request, OPT_SKIP_BAD);
    request->format.nul_ends = given(request, OPT_NULL);
    request->format.raw = given(request, OPT_NULL) || given(request, OPT_RAW);
    return STATUS_OK;
}

static const char *first_of(uint64_t options)
{
    return option_specs[__builtin_ctzll(options)].name;
}

static enum status check_format(const struct request *request)
{
    const struct format *format = &request->format;
    uint64_t splitting = request->given & (PART_OPTIONS | ONLY(OPT_DELIMITER));
    if (format->syntax == SYNTAX_BLOCKLIST && splitting)
        return fail("--format blocklist finds the names itself, and takes no --%s",
                    first_of(splitting));
    if (format->syntax != SYNTAX_BLOCKLIST && !format->parts &&
        (format->syntax || format->delimiter))
        return fail("--%s needs --column NAME or, if there is no header, --field N",
                    format->syntax ? "format" : "delimiter");
    if (given(request, OPT_DOMAINS) && format->parts > 1)
        return fail("--domains takes a key of one part, not %zu", format->parts);
    return STATUS_OK;
}

enum status check_options(const struct request *request, const char *command, uint64_t allowed)
{
    static const uint64_t exclusions[OPTION_IDS] = {
        [OPT_MARK] = ONLY(OPT_ALL),
        [OPT_COMPACT] = ONLY(OPT_FAST),
        [OPT_KEY] = RANGE(OPT_FIELD, OPT_SKIP_BAD),
        [OPT_FIELD] = ONLY(OPT_COLUMN) | ONLY(OPT_JSON_KEY) | RAW_OPTIONS,
        [OPT_COLUMN] = ONLY(OPT_JSON_KEY) | RAW_OPTIONS,
        [OPT_JSON_KEY] = ONLY(OPT_FORMAT) | ONLY(OPT_DELIMITER) | RAW_OPTIONS,
        [OPT_FORMAT] = RAW_OPTIONS,
    };
    uint64_t foreign = request->given & ~(allowed | GLOBAL_OPTIONS);
    if (foreign)
        return fail("%s does not take --%s; see 'everbloom %s --help'", command, first_of(foreign),
                    command);
    for (enum option_id id = 0; id < OPTION_IDS; id++)
        if (given(request, id) && request->given & exclusions[id])
            return fail("--%s and --%s cannot be used together", option_specs[id].name,
                        first_of(request->given & exclusions[id]));
    uint64_t sizing = request->given & SIZING_OPTIONS;
    if (sizing && allowed & ONLY(OPT_CREATE) && !given(request, OPT_CREATE))
        return fail("--%s describes a new filter, so it needs --create", first_of(sizing));
    uint64_t importing = request->given & (ONLY(OPT_ERROR_RATE) | ONLY(OPT_KEY));
    if (importing && allowed & ONLY(OPT_FROM) && !given(request, OPT_FROM))
        return fail("--%s is for another library's filter, so it needs --from",
                    first_of(importing));
    if (request->sizing.flags & EVB_AUTO_CAPACITY && request->sizing.kind == EVB_DYNAMIC)
        return fail("a dynamic filter always makes room by itself, so it takes no '--capacity "
                    "auto'; give a number, or leave --capacity out");
    if (request->sizing.flags & EVB_AUTO_CAPACITY && !given(request, OPT_TTL))
        return fail("--capacity auto needs --ttl; without a TTL, leave --capacity out to get a "
                    "growing filter");
    return check_format(request);
}
