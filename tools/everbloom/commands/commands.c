#include "commands/commands.h"

#define ANY SIZE_MAX
#define READING (INPUT_OPTIONS | ONLY(OPT_SMALL_PAGES))
#define WRITING (READING | ONLY(OPT_NO_SYNC))
#define CREATING                                                                                   \
    (WRITING | ONLY(OPT_CREATE) | ONLY(OPT_WHEN_FULL) | ONLY(OPT_THREADS) | SIZING_OPTIONS)
#define CHECKING (READING | RANGE(OPT_ABSENT, OPT_DOMAINS) | ONLY(OPT_THREADS))
#define BUILDING                                                                                   \
    (INPUT_OPTIONS | ONLY(OPT_ERROR_RATE) | ONLY(OPT_IGNORE_CASE) | ONLY(OPT_SEED) |               \
     ONLY(OPT_REPLACE) | ONLY(OPT_AT_LEAST) | ONLY(OPT_BUFFER))
#define IMPORTING (ONLY(OPT_FROM) | ONLY(OPT_REPLACE) | ONLY(OPT_ERROR_RATE) | ONLY(OPT_KEY))

const struct command commands[] = {
    {"plan", "", 0, 0, SIZING_OPTIONS | ONLY(OPT_JSON), NO_STORE, run_plan,
     "show the size that a filter would have",
     "  everbloom plan --capacity 100M --error-rate 0.01%\n\n"
     "It takes the same options as create, but makes nothing.\n"},
    {"create", "NAME", 1, 1, SIZING_OPTIONS | ONLY(OPT_IF_MISSING), UPGRADES_STORE, run_create,
     "make a filter",
     "  everbloom create seen --capacity 10M\n"
     "  everbloom create rows --kind dynamic\n"
     "  everbloom create orders --kind dynamic --ttl 24h\n"
     "  everbloom create events --ttl 1h --capacity auto\n\n"
     "With --capacity the filter is fixed in size, and with no options it grows as\n"
     "keys come. To remove keys or let them expire, choose --kind dynamic, which\n"
     "needs no capacity. A Redis store has no dynamic filters: there, use --ttl\n"
     "alone.\n\n"
     "An existing filter is never overwritten. If the store's directory does not\n"
     "exist, it is made.\n"},
    {"build", "NAME [FILE...]", 1, ANY, BUILDING, UPGRADES_STORE, run_build,
     "make a static filter from a complete list of keys",
     "  everbloom build blocked --replace --at-least 50k --format blocklist hosts\n\n"
     "A static filter needs no capacity and is a quarter smaller than a fixed one.\n"
     "You can still add keys later. If the input is bad or the build is interrupted,\n"
     "the store stays as it was.\n\n"
     "The build holds 8 bytes in memory for each key that it reads, repeats included.\n"
     "Once they fill 5/8 of --buffer (by default a quarter of memory), it moves them\n"
     "to temporary files in the store. Those take up to 10 bytes a key, on top of the\n"
     "new filter and the old, and are always deleted. At error rates below 5.4e-6,\n"
     "both figures double.\n"},
    {"add", "NAME [FILE...]", 1, ANY, CREATING | ONLY(OPT_BUFFER), WRITES_STORE, run_add,
     "add keys to a filter",
     "  everbloom add --create seen urls.txt\n"
     "  everbloom add --create orders --column shop --column order orders.csv.gz\n\n"
     "When it exits with 0, the keys are on disk, unless you gave --no-sync. For a\n"
     "very large fixed or counting filter it sorts the keys in memory first (a bulk\n"
     "load), which is much faster.\n\n"
     "In a counting filter, or a dynamic one with no TTL, a key that you add twice\n"
     "must be removed twice.\n"},
    {"check", "NAME [FILE...]", 1, ANY, CHECKING, READS_STORE, run_check,
     "print the records whose key may be present",
     "  everbloom check blocked --key ads.example\n"
     "  everbloom check blocked --domains --field 7 access.log\n"
     "  everbloom check seen --absent urls.txt\n\n"
     "A record is a line or a CSV row. The exit status is 1 if nothing matched.\n\n"
     "Without --domains, only the exact key matches. With it, the filter's names must\n"
     "have been added with --format blocklist.\n"},
    {"count", "NAME [FILE...]", 1, ANY, READING, READS_STORE, run_count,
     "print how many times each key was added and not removed",
     "  everbloom count rows --key 1041\n\n"
     "The filter must be dynamic or counting. Each line of output has the count, a\n"
     "tab and the record. A count may be too high, but is never too low. With a TTL\n"
     "it is 1 or 0. The word 'stuck' means that the key was added more often than the\n"
     "filter can count, so it can no longer be removed.\n"},
    {"dedup", "NAME [FILE...]", 1, ANY, CREATING, WRITES_STORE, run_dedup,
     "add keys, and print the records whose key was new",
     "  tail -f urls.log | everbloom dedup --create seen\n"
     "  everbloom dedup --create events --json-key user.id events.jsonl\n\n"
     "If several processes meet the same key at once, at most one prints it. A key is\n"
     "added before it is printed, so after a crash it may never be printed. If you\n"
     "must handle every key, use 'check --absent', do the work, then 'add'.\n\n"
     "In a dynamic filter, one remove takes a key out however often dedup saw it.\n"
     "Remove only keys that were printed.\n"},
    {"remove", "NAME [FILE...]", 1, ANY, WRITING, WRITES_STORE, run_remove,
     "take keys out of a dynamic or counting filter",
     "  everbloom remove rows --key 1041\n\n"
     "Each record undoes one add, so a key that was added twice must be removed\n"
     "twice. In a filter with a TTL, one remove is always enough.\n\n"
     "Remove only what you added. Removing a key that was never added, or more often\n"
     "than it was added, can make other keys absent. So do not repeat a remove after\n"
     "a crash.\n"},
    {"list", "", 0, 0, ONLY(OPT_JSON), READS_STORE, run_list, "list the filters",
     "It is quick however large the filters are. The STATE column says:\n\n"
     "  ok                 nothing is wrong\n"
     "  unclean            recent keys may be missing; see 'everbloom sync --help'\n"
     "  over capacity      it holds more keys than it was sized for\n"
     "  old part overfull  it was already too full when it was grown or imported,\n"
     "                     so its error rate is high until you rebuild it\n"
     "  unreadable         'everbloom info NAME' says why\n"
     "  imported           it came from another library\n"},
    {"info", "NAME", 1, 1, ONLY(OPT_JSON), READS_STORE, run_info, "describe one filter in full",
     "It reads the whole filter, to measure how full it is and its current error\n"
     "rate. In the output, m is the number of bits or slots, and k is how many of\n"
     "them a key uses. The mark is the text last saved with 'everbloom sync --mark'.\n"},
    {"drop", "NAME", 1, 1, 0, WRITES_STORE, run_drop, "delete a filter",
     "Processes that have the filter open get an error on their next call.\n"},
    {"clear", "NAME", 1, 1, 0, WRITES_STORE, run_clear, "empty a filter",
     "This also deletes the filter's allow-list, and the mark that 'sync --mark'\n"
     "saved. It is safe while other processes use the filter.\n"},
    {"grow", "NAME", 1, 1, 0, UPGRADES_STORE, run_grow, "turn a fixed filter into a growing one",
     "  everbloom grow seen\n\n"
     "You do not need the keys, and other processes can go on using the filter. It\n"
     "keeps the error rate that it has reached, and new keys add at most the rate\n"
     "that it was made with. So grow it before it is over its capacity.\n"},
    {"rename", "OLD NEW", 2, 2, ONLY(OPT_REPLACE), WRITES_STORE, run_rename, "rename a filter",
     "  everbloom rename blocked.next blocked --replace\n\n"
     "With --replace, processes that use NEW switch to the renamed filter, and never\n"
     "find it empty or missing.\n"},
    {"allow add", "NAME [FILE...]", 1, ANY, INPUT_OPTIONS, UPGRADES_STORE, run_allow_add,
     "put keys on the allow-list, so that they are reported absent",
     "  everbloom allow add blocked --key innocent.example\n\n"
     "Use it for known false positives. The keys take effect together when the input\n"
     "ends; if the input is bad or the command is interrupted, none does. Adding such\n"
     "a key later with 'everbloom add' takes it off the allow-list.\n"},
    {"allow remove", "NAME [FILE...]", 1, ANY, INPUT_OPTIONS, WRITES_STORE, run_allow_remove,
     "take keys off the allow-list",
     "  everbloom allow remove blocked --key innocent.example\n\n"
     "The filter may then report these keys as present again. If the input is bad or\n"
     "the command is interrupted, nothing changes.\n"},
    {"allow list", "NAME", 1, 1, ONLY(OPT_NULL), READS_STORE, run_allow_list,
     "print the allow-list", "It prints one key a line, in no particular order.\n"},
    {"sync", "NAME", 0, 1, RANGE(OPT_MARK, OPT_ALL), WRITES_STORE, run_sync,
     "write a filter's adds to disk, or recover from a power cut",
     "  everbloom sync seen --mark offset=48213\n"
     "  everbloom sync seen --recovered\n"
     "  everbloom sync --all --recovered\n\n"
     "A power cut can lose the keys that were added after the last sync. The filter\n"
     "is then called 'unclean'. To know where to resume, save your position in the\n"
     "input with --mark; 'everbloom info' shows it.\n\n"
     "To recover, add the keys that came after the mark again, then sync with\n"
     "--recovered. Do not repeat removes, unless the filter has a TTL. With --all,\n"
     "--recovered applies to every unclean filter, and prints their names.\n"},
    {"verify", "[NAME]", 0, 1, 0, READS_STORE, run_verify,
     "look for damage in one filter, or in all",
     "It checks the store's list of filters, each file's header and size, and whether\n"
     "each page holds a plausible number of set bits. It changes nothing, and exits\n"
     "with 1 if it finds damage.\n\n"
     "It finds every flipped bit in the keys that a static filter was built from, as\n"
     "those have checksums. Elsewhere, a few flipped bits go unnoticed.\n"},
    {"repair", "", 0, 0, 0, UPGRADES_STORE, run_repair,
     "rebuild the store's list of filters, and delete leftover files",
     "Run it when a message tells you to, or when verify finds damage. It is safe\n"
     "while the store is in use, and prints what it does. It cannot bring back lost\n"
     "keys, and exits with 2 if something could not be recovered.\n"},
    {"merge", "DEST SOURCE...", 2, ANY, 0, UPGRADES_STORE, run_merge,
     "add the keys of fixed filters to DEST",
     "  everbloom merge week monday tuesday\n\n"
     "All the filters must have been made with the same options. If DEST does not\n"
     "exist, it is made like the first SOURCE.\n"},
    {"export", "NAME FILE", 2, 2, 0, READS_STORE, run_export,
     "write a filter to one checksummed file",
     "  everbloom export seen - | ssh other everbloom import seen -\n\n"
     "Give - as FILE for standard output. An existing FILE is replaced only once the\n"
     "export is complete.\n"},
    {"import", "NAME FILE", 2, 2, IMPORTING, UPGRADES_STORE, run_import,
     "make a filter from an export, or from another library's filter",
     "  everbloom import seen seen.evb\n"
     "  everbloom import seen seen.bloom --from pybloom --key https://a.example/\n\n"
     "FILE may be compressed, and - is standard input. If it is cut short or damaged,\n"
     "no filter is made.\n\n"
     "FORMAT is pybloom, redisbloom (the reply to DUMP), guava (for strings or\n"
     "bytes), guava-long, guava-int, go-bloom or dcso. You do not need the old keys,\n"
     "and the filter grows as new ones come. It keeps the error rate that it had, and\n"
     "new keys add at most --error-rate. By default that is 0.0001, or the rate that\n"
     "the file was made for if that is lower.\n\n"
     "The old program may have encoded its keys differently. To test that, give a few\n"
     "keys that it added with --key: the import fails unless it finds them all.\n"},
    {"mirror", "DIR", 1, 1, ONLY(OPT_EVERY), WRITES_STORE, run_mirror,
     "copy the store to a directory, or update that copy",
     "  everbloom --store /dev/shm/filters mirror /var/lib/filters --every 60\n\n"
     "It writes only what has changed, and is safe while the store is in use. Do not\n"
     "write to the copy. To restore, mirror the copy into an empty directory.\n"},
    {"metrics", "", 0, 0, ONLY(OPT_STORE_LABEL), READS_STORE, run_metrics,
     "print metrics for Prometheus",
     "A filter that cannot be read shows as everbloom_readable 0. If the store is a\n"
     "copy made by 'everbloom mirror', its samples also have the label 'mirror', to\n"
     "tell them from the original's.\n"},
    {"serve", "", 0, 0, SERVING_OPTIONS, NO_STORE, run_serve,
     "answer RedisBloom's commands, for any Redis client",
     "  everbloom serve &\n"
     "  redis-cli -p 6380 BF.ADD seen https://a.example/\n\n"
     "It runs until SIGTERM or SIGINT, then writes all adds to disk. Other processes\n"
     "can use the store meanwhile. To require a password, set\n"
     "EVERBLOOM_SERVE_PASSWORD.\n"},
    {0},
};
