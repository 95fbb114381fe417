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
     "Touches nothing.\n\n"
     "  everbloom plan --capacity 100M --error-rate 0.01%\n"},
    {"create", "NAME", 1, 1, SIZING_OPTIONS | ONLY(OPT_IF_MISSING), UPGRADES_STORE, run_create,
     "make a filter",
     "Never overwrites. The first filter makes the store.\n\n"
     "To remove keys or let them expire on one machine, choose --kind dynamic. It\n"
     "needs no capacity, and takes --ttl.\n\n"
     "  everbloom create seen --capacity 10M\n"
     "  everbloom create rows --kind dynamic\n"
     "  everbloom create orders --kind dynamic --ttl 24h\n"
     "  everbloom create events --ttl 1h --capacity auto\n"},
    {"build", "NAME [FILE...]", 1, ANY, BUILDING, UPGRADES_STORE, run_build,
     "make a static filter from a whole list",
     "It needs no capacity, is a quarter smaller than a fixed filter, and still takes\n"
     "adds. Bad input or a signal abandons the build, and leaves the store as it was.\n\n"
     "Each key that is read, repeats too, takes 8 bytes (16 at error rates below\n"
     "5.4e-6). Past 5/8 of --buffer, which is a quarter of memory by default, they go\n"
     "to temporary files in the store. Those peak at 10 (or 20) bytes a key, beside\n"
     "the new filter and the old, and vanish however the build ends.\n\n"
     "  everbloom build blocked --replace --at-least 50k --format blocklist hosts\n"},
    {"add", "NAME [FILE...]", 1, ANY, CREATING | ONLY(OPT_BUFFER), WRITES_STORE, run_add,
     "add keys",
     "They are on disk when it exits with 0. A very large fixed or counting filter is\n"
     "bulk-loaded. Every add counts in a counting filter, or a dynamic one with no TTL.\n\n"
     "  everbloom add --create orders --column shop --column order orders.csv.gz\n"},
    {"check", "NAME [FILE...]", 1, ANY, CHECKING, READS_STORE, run_check,
     "print the records whose key may be present",
     "Exits with 1 if nothing matched.\n\n"
     "  everbloom check blocked --key ads.example\n"
     "  everbloom check blocked --domains --field 7 access.log\n"
     "  everbloom check seen --absent urls.txt\n"},
    {"count", "NAME [FILE...]", 1, ANY, READING, READS_STORE, run_count,
     "print how many times each key was added and not removed",
     "For a dynamic or counting filter. Prints the key's adds less its removes, a tab\n"
     "and the record. A count is never too low. It is 'stuck' if the key passed the\n"
     "count limit and stays for ever. With a TTL it is 1 or 0.\n\n"
     "  everbloom count rows --key 1041\n"},
    {"dedup", "NAME [FILE...]", 1, ANY, CREATING, WRITES_STORE, run_dedup,
     "add keys, and print the records whose key was new",
     "However many processes race on a key, at most one prints it. A key is marked\n"
     "before it is printed, so a crash can lose it for good. If every key must be\n"
     "handled, use 'check --absent', do the work, then 'add'.\n\n"
     "In a dynamic filter, one remove undoes a key however often it came. Remove only\n"
     "keys that were printed.\n\n"
     "  tail -f urls.log | everbloom dedup --create seen\n"
     "  everbloom dedup --create events --json-key user.id events.jsonl\n"},
    {"remove", "NAME [FILE...]", 1, ANY, WRITING, WRITES_STORE, run_remove,
     "take keys out of a dynamic or counting filter",
     "Undoes one add for each record. Removing a key that was never added, or more\n"
     "often than it was added, can make other keys absent; so can repeating a remove\n"
     "after a crash. With a TTL, one remove takes a key out.\n"},
    {"list", "", 0, 0, ONLY(OPT_JSON), READS_STORE, run_list, "list the filters",
     "Reads headers only, so it is quick whatever their size.\n"},
    {"info", "NAME", 1, 1, ONLY(OPT_JSON), READS_STORE, run_info, "describe one filter in full",
     "Reads all its bits to measure the fill and the current error rate.\n"},
    {"drop", "NAME", 1, 1, 0, WRITES_STORE, run_drop, "delete a filter",
     "Processes that use it get an error on their next call.\n"},
    {"clear", "NAME", 1, 1, 0, WRITES_STORE, run_clear, "empty a filter",
     "Its mark and allow-list go too. Safe while other processes use it.\n"},
    {"grow", "NAME", 1, 1, 0, UPGRADES_STORE, run_grow, "turn a fixed filter into a growing one",
     "Needs no keys, and is safe while other processes use it. From then on its error\n"
     "rate is at most the old part's plus the one it was made with, so grow it before\n"
     "it is overfull. Programs of release 1.0 lose the whole store.\n"},
    {"rename", "OLD NEW", 2, 2, ONLY(OPT_REPLACE), WRITES_STORE, run_rename, "rename a filter",
     "With --replace, users of NEW switch over and never see it empty or missing.\n\n"
     "  everbloom rename blocked.next blocked --replace\n"},
    {"allow add", "NAME [FILE...]", 1, ANY, INPUT_OPTIONS, UPGRADES_STORE, run_allow_add,
     "make known false positives answer \"absent\"",
     "All keys are listed in one step when the input ends; after bad input or a\n"
     "signal none is. A later 'add' of such a key takes it off the allow-list.\n\n"
     "  everbloom allow add blocked --key innocent.example\n"},
    {"allow remove", "NAME [FILE...]", 1, ANY, INPUT_OPTIONS, WRITES_STORE, run_allow_remove,
     "take keys off the allow-list",
     "The filter's bits answer for them again. Like 'allow add', it is all or nothing.\n"},
    {"allow list", "NAME", 1, 1, ONLY(OPT_NULL), READS_STORE, run_allow_list,
     "print the allow-list", "One key a line, in no particular order.\n"},
    {"sync", "NAME", 0, 1, RANGE(OPT_MARK, OPT_ALL), WRITES_STORE, run_sync,
     "put every finished add on disk",
     "After a power cut a filter is 'unclean': add again what came after the mark,\n"
     "then sync with --recovered. Do not repeat removes, unless the filter has a TTL.\n"
     "With --all, that recovers every unclean filter and prints its name.\n\n"
     "  everbloom sync seen --mark offset=48213\n"
     "  everbloom sync --all --recovered\n"},
    {"verify", "[NAME]", 0, 1, 0, READS_STORE, run_verify, "look for damage",
     "Checks the catalog, the headers, the sizes and each page's fill, and exits\n"
     "with 1 if it finds damage. A static filter's list has checksums, so every\n"
     "flipped bit there is found; elsewhere it cannot see a few flipped bits.\n"},
    {"repair", "", 0, 0, 0, UPGRADES_STORE, run_repair, "rebuild the catalog and clear leftovers",
     "Exits with 2 if something could not be recovered.\n"},
    {"merge", "DEST SOURCE...", 2, ANY, 0, UPGRADES_STORE, run_merge,
     "add the keys of fixed filters to DEST",
     "All must have the same parameters. A missing DEST is made like the first SOURCE.\n"},
    {"export", "NAME FILE", 2, 2, 0, READS_STORE, run_export,
     "write a filter to one checksummed file",
     "FILE is replaced only once the export is whole; - is standard output.\n\n"
     "  everbloom export seen - | ssh other everbloom import seen -\n"},
    {"import", "NAME FILE", 2, 2, IMPORTING, UPGRADES_STORE, run_import,
     "make a filter from an export, or from another library's filter",
     "FILE may be compressed; - is standard input. A cut or damaged one leaves no\n"
     "filter.\n\n"
     "FORMAT is pybloom, redisbloom (the reply to DUMP), guava (of strings or bytes),\n"
     "guava-long, guava-int, go-bloom or dcso. The old keys are not needed, and the\n"
     "filter grows as new ones come. Those add --error-rate to the old part's rate:\n"
     "by default 0.0001, or the rate that the file was made for if that is lower.\n\n"
     "No file says how its keys became bytes, so give a few that are in it with --key.\n"
     "The import fails unless each is present.\n\n"
     "  everbloom import seen seen.bloom --from pybloom --key https://a.example/\n"},
    {"mirror", "DIR", 1, 1, ONLY(OPT_EVERY), WRITES_STORE, run_mirror,
     "bring a second store up to date with this one",
     "Writes only the pages that changed. To restore, mirror the other way.\n\n"
     "  everbloom --store /dev/shm/filters mirror /var/lib/filters --every 60\n"},
    {"metrics", "", 0, 0, ONLY(OPT_STORE_LABEL), READS_STORE, run_metrics,
     "print metrics for Prometheus",
     "A filter that cannot be read shows as everbloom_readable 0. A mirror's samples\n"
     "also have the label 'mirror', so that they do not collide with its source's.\n"},
    {"serve", "", 0, 0, SERVING_OPTIONS, NO_STORE, run_serve,
     "answer RedisBloom's commands, for any Redis client",
     "Runs until SIGTERM or SIGINT, then syncs. Other processes can use the store\n"
     "meanwhile. The password is $EVERBLOOM_SERVE_PASSWORD.\n\n"
     "  everbloom serve &\n"
     "  redis-cli -p 6380 BF.ADD seen https://a.example/\n"},
    {0},
};
