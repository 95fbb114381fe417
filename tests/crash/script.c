#include "script.h"

#include <sys/stat.h>

#include "support/clock.h"

enum {
    IMPORTED_GROUP = GROUPS - 1,
    MERGED_GROUP = GROUPS - 2,
    REWRITING_KEYS = 2000, /* more edits than a list in a file takes in the catalog */
    FILLER_KEYS = 700      /* more than the first segment of a growing filter holds */
};

const struct change changes[CHANGE_COUNT] = {
    {"create a", BASIC_KINDS},
    {"create a, add a, sync a, create b", FIXED},
    {"create a, add a", BASIC_KINDS},
    {"create a, add a, sync a, add a, mark a", BASIC_KINDS},
    {"create a, fill a, close a", BASIC_KINDS},
    {"create a, fill a, allow a, sync a, drop a", BASIC_KINDS},
    {"create a, fill a, mark a, rename a b", BASIC_KINDS},
    {"create a, fill a, mark a, create b, add b, close b, replace b a", BASIC_KINDS},
    {"create a, fill a, add a, allow a, mark a, clear a", BASIC_KINDS},
    {"create a, add a, close a, fill a", GROWING},
    {"create a, add a, close a, wait, add a", EXPIRING},
    {"create a, add a, wait, add a, wait, add a, wait, add a, close a, wait, add a", EXPIRING},
    {"create a, fill a, add a, sync a, allow a", BASIC_KINDS},
    {"create a, add a, allow a, close a, readd a", FIXED},
    {"import a", GROWING},
    {"create a, add a, allow a, add a, mark a, import a", BASIC_KINDS},
    {"create a, add a, close a, merge a", FIXED},
    {"create a, fill a, add a, allow a, mark a, mirror", GROWING},
    {"create a, add a, mirror, fill a, mark a, mirror", BASIC_KINDS},
    {"create a, add a, create b, add b, mirror, replace b a, import c, mirror", FIXED},
    {"create a, add a, create b, mirror, clear a, add a, drop b, mirror", COUNTING},
    {"create a, add a, mirror, wait, add a, wait, add a, wait, add a, wait, add a, mirror",
     EXPIRING},
    {"create a, fill a, create b, add b, sync a, sync b, lose, repair", BASIC_KINDS},
    {"create a, add a, backup, clear a, fill a, import b, sync a, rollback, repair", GROWING},
    {"create a, add a, close a, litter, repair", FIXED},
    {"create a, add a, sync a, create-fast b", FIXED},
    {"create-fast a, add a, sync a, add a, mark a", BASIC_KINDS},
    {"create a, add a, mirror, create-fast b, add b, mark b, mirror", FIXED},
    {"create-fast a, add a, sync a, lose, repair", FIXED},
    {"build a", FIXED},
    {"create a, add a, allow a, add a, mark a, build a", FIXED},
    {"build a, add a", FIXED},
    {"build a, add a, allow a, mark a, clear a", FIXED},
    {"build a, mirror, build a, add a, mark a, mirror", FIXED},
    {"build a, add a, sync a, lose, repair", FIXED},
    {"take-over a", FIXED},
    {"create a, add a, allow a, add a, mark a, take-over a", FIXED},
    {"take-over a, add a", FIXED},
    {"take-over a, add a, allow a, mark a, clear a", FIXED},
    {"take-over a, mirror, add a, mark a, mirror", FIXED},
    {"take-over a, add a, sync a, lose, repair", FIXED},
    {"create a, add a, allow a, add a, mark a, add a, grow a", FIXED},
    {"create a, add a, close a, grow a", FAST},
    {"create a, add a, grow a, add a, mark a", FIXED},
    {"create a, add a, grow a, add a, mark a, clear a", FIXED},
    {"create a, add a, mirror, grow a, add a, mark a, mirror", FIXED},
    {"create a, add a, grow a, add a, sync a, lose, repair", FIXED},
    {"create a, add a, backup, grow a, add a, sync a, rollback, repair", FIXED},
    {"import a", GROWN},
    {"create a, fill a, close a, fill a", AUTOMATIC},
    {"create a, fill a, fill a, wait, add a, wait, wait, add a, close a, wait, add a", AUTOMATIC},
    {"create a, add a, mirror, fill a, fill a, wait, add a, mark a, mirror", AUTOMATIC},
    {"create a, add a, sync a, allow-many a", FIXED},
    {"create a, add a, allow-many a, add a, sync a, allow-many a", FIXED},
    {"create a, add a, allow-many a, close a, readd a", FIXED},
    {"create a, add a, allow-many a, sync a, drop a", FIXED},
    {"create a, add a, mirror, allow-many a, mirror", FIXED},
    {"create a, fill a, mark a, expire a", GROWING},
    {"create a, add a, expire a, expire a", FIXED},
    {"create a, add a, expire a, persist a", FIXED},
    {"create a, add a, expire a, close a, fill a", GROWING},
    {"create a, add a, expire a, rename a b", FIXED},
    {"create a, add a, expire a, create b, add b, expire b, carry b a", FIXED},
    {"create a, add a, expire a, build a", FIXED},
    {"create a, fill a, allow a, create b, expire b, lapse a, drop-due", GROWING},
    {"create a, add a, lapse a, create a", FIXED},
    {"create a, add a, lapse a, create b, add b, rename b a", FIXED},
    {"create a, create b, create c, expire a, expire b, mirror, persist a, lapse b, expire c, "
     "mirror",
     FIXED},
    {"create a, add a, close a, fill a", DYNAMIC},
    {"create a, fill a, add a, allow a, close a, readd a", DYNAMIC},
    {"create a, fill a, add a, allow a, mark a, clear a", DYNAMIC},
    {"create a, add a, mirror, fill a, mark a, mirror", DYNAMIC},
    {"create a, add a, backup, fill a, sync a, rollback, repair", DYNAMIC},
    {"import a", DYNAMIC_TTL},
    {"create a, add a, close a, fill a", DYNAMIC_TTL},
    {"create a, fill a, wait, wait, wait, add a, close a, wait, add a", DYNAMIC_TTL},
    {"create a, fill a, mirror, wait, wait, wait, add a, wait, add a, mirror", DYNAMIC_TTL},
    {"create a, fill a, sync a, lose, repair", DYNAMIC_TTL},
};

const evb_key *group_keys(unsigned group)
{
    static evb_key *keys;
    if (!keys)
        keys = make_keys(DECIMAL_KEYS, 0, GROUPS * GROUP_KEYS + GROUPS * FILLER_KEYS);
    return keys + (size_t)group * GROUP_KEYS;
}

/* The rates are so low that a key which is found was added. */
static const struct {
    const char *name;
    evb_kind kind;
    unsigned flags;
    uint64_t capacity;
    double error_rate;
} varieties[] = {
    [FIXED] = {"fixed", EVB_FIXED, 0, 3000, 1e-9},
    [GROWING] = {"growing", EVB_GROWING, 0, 100, 1e-9},
    [COUNTING] = {"counting", EVB_COUNTING, 0, 3000, 1e-9},
    [EXPIRING] = {"expiring", EVB_EXPIRING, 0, 3000, 1e-9},
    [FAST] = {"fast", EVB_FIXED, EVB_FAST, 20000, 1e-3}, /* one line a key, and left nearly empty */
    [GROWN] = {"grown", EVB_FIXED, 0, 300, 1e-9},
    [AUTOMATIC] = {"auto", EVB_EXPIRING, EVB_AUTO_CAPACITY, 100, 1e-9},
    [STATIC] = {"static", EVB_STATIC, 0, 3000, 1e-9},
    [DYNAMIC] = {"dynamic", EVB_DYNAMIC, 0, 0, 1e-9},
    [DYNAMIC_TTL] = {"dynamic with a TTL", EVB_DYNAMIC, 0, 0, 1e-9},
};

const char *variety_name(enum variety variety)
{
    return varieties[variety].name;
}

bool is_for(const struct change *change, enum variety variety)
{
    return change->variety == BASIC_KINDS ? variety <= EXPIRING : change->variety == variety;
}

bool is_swept(const struct change *change, enum variety variety, int turn)
{
    int step = change->variety == BASIC_KINDS ? sweep_size(EXPIRING + 1, 1) : 1;
    return is_for(change, variety) && (change - changes + variety + turn) % step == 0;
}

static evb_options options_for(const char *name, enum variety variety)
{
    evb_options options =
        sized(varieties[variety].kind, varieties[variety].capacity, varieties[variety].error_rate);
    options.flags = varieties[variety].flags;
    options.ttl_ms = variety == DYNAMIC_TTL ? DAY_MS : options.ttl_ms;
    options.seed = (uint64_t)name[0];
    return options;
}

static int create(evb_store *store, const struct step *step)
{
    evb_options options =
        options_for(step->name, strcmp(step->verb, "create-fast") == 0 ? FAST : step->variety);
    return evb_create(store, step->name, &options, 0, NULL);
}

static int build(evb_store *store, const struct step *step)
{
    return build_from(store, step->name, options_for(step->name, STATIC), group_keys(step->group),
                      GROUP_KEYS);
}

static int import_foreign(evb_store *store, const struct step *step)
{
    return import_keys(store, step->name, 1e-9, group_keys(step->group), GROUP_KEYS);
}

static int merge_spare(evb_filter *filter)
{
    evb_store *spare = NULL;
    evb_filter *source = NULL;
    int code = evb_store_open(scratch_path("spare").text, EVB_OPEN_READ_ONLY, &spare);
    if (!code)
        code = evb_open(spare, "a", 0, &source);
    if (!code)
        code = evb_merge(filter, &source, 1);
    evb_close(source);
    evb_store_close(spare);
    return code;
}

static bool is(const struct step *step, const char *verb)
{
    return strcmp(step->verb, verb) == 0;
}

/* The step's own keys among so many that the list gets a file, or a new one. */
static int allow_many(evb_filter *filter, const struct step *step)
{
    size_t count = GROUP_KEYS + LONG_ALLOW_LIST + REWRITING_KEYS;
    evb_key *keys =
        make_keys(DECIMAL_KEYS, NEVER_ADDED + (uint64_t)step->group * REWRITING_KEYS, count);
    memcpy(keys, group_keys(step->group), GROUP_KEYS * sizeof *keys);
    int code = evb_allow_add(filter, keys, count, NULL);
    free(keys);
    return code;
}

static int use_handle(evb_filter *filter, const struct step *step)
{
    const evb_key *keys = group_keys(step->group);
    if (is(step, "sync"))
        return evb_sync(filter);
    if (is(step, "mark"))
        return evb_sync_mark(filter, (char[]){(char)('A' + step->group), '\0'}, 0);
    if (is(step, "allow"))
        return evb_allow_add(filter, keys, GROUP_KEYS, NULL);
    if (is(step, "allow-many"))
        return allow_many(filter, step);
    if (is(step, "merge"))
        return merge_spare(filter);
    const evb_key *filler = group_keys(GROUPS) + (size_t)step->group * FILLER_KEYS;
    int code = is(step, "fill") ? evb_add_many(filter, filler, FILLER_KEYS, NULL) : 0;
    return code || is(step, "close") ? code : evb_add_many(filter, keys, GROUP_KEYS, NULL);
}

static int use(evb_store *store, const struct step *step)
{
    evb_filter *filter = NULL;
    int code = evb_open(store, step->name, is(step, "close") ? 0 : EVB_OPEN_NO_SYNC, &filter);
    if (!code)
        code = use_handle(filter, step);
    int closed = evb_close(filter);
    return code ? code : closed;
}

static int drop(evb_store *store, const struct step *step)
{
    return evb_drop(store, step->name);
}

static int clear(evb_store *store, const struct step *step)
{
    return evb_clear(store, step->name);
}

static int grow(evb_store *store, const struct step *step)
{
    return evb_grow(store, step->name);
}

static int move(evb_store *store, const struct step *step)
{
    unsigned flags = is(step, "carry") ? EVB_KEEP_DEADLINE : 0;
    return evb_rename(store, step->name, step->other, is(step, "rename") ? 0 : flags | EVB_REPLACE);
}

static int set_deadline(evb_store *store, const struct step *step)
{
    uint64_t at_ms = is(step, "lapse") ? LONG_AGO_MS : (uint64_t)INT64_MAX - step->number;
    return is(step, "persist") ? evb_clear_deadline(store, step->name, NULL)
                               : evb_set_deadline(store, step->name, 0, at_ms, 0, NULL);
}

static int drop_due(evb_store *store, const struct step *step)
{
    return evb_drop_due(store, step->name[0] ? step->name : NULL, NULL, NULL);
}

static int import(evb_store *store, const struct step *step)
{
    int fd = openat(AT_FDCWD, scratch_path("export").text, O_RDONLY); /* no fault meets openat */
    SYS(fd);
    int code = evb_import(store, step->name, fd, EVB_REPLACE);
    close(fd);
    return code;
}

static int mirror(evb_store *store, const struct step *step)
{
    (void)step;
    struct test_path copy = path_under(evb_store_location(store), "");
    memcpy(copy.text + strlen(copy.text) - strlen("store/"), "copy", sizeof "copy");
    return evb_mirror(store, copy.text, NULL);
}

static int repair(evb_store *store, const struct step *step)
{
    (void)step;
    return evb_repair(store, NULL, NULL);
}

static int harm(evb_store *store, const struct step *step)
{
    if (is(step, "wait"))
        move_clock(DAY_MS / 2);
    if (is(step, "lose"))
        SYS(unlink(catalog_of(store).text));
    if (is(step, "backup"))
        copy_file(catalog_of(store).text, scratch_path("backup").text);
    if (is(step, "rollback"))
        copy_file(scratch_path("backup").text, catalog_of(store).text);
    if (is(step, "litter"))
        fill_bytes(path_under(evb_store_location(store), "0000000000000001-0.tmp").text, 0, 0, 1);
    return 0;
}

static const struct step verbs[] = {
    {.verb = "create", EMPTIES, create},
    {.verb = "create-fast", EMPTIES, create},
    {.verb = "build", EMPTIES | MAKES_SAFE, build},
    {.verb = "take-over", EMPTIES | MAKES_SAFE, import_foreign},
    {.verb = "add", ADDS, use},
    {.verb = "fill", ADDS, use},
    {.verb = "readd", ADDS, use},
    {.verb = "merge", ADDS | MAKES_SAFE, use},
    {.verb = "allow", 0, use},
    {.verb = "allow-many", 0, use},
    {.verb = "grow", 0, grow},
    {.verb = "sync", MAKES_SAFE, use},
    {.verb = "mark", MAKES_SAFE, use},
    {.verb = "close", MAKES_SAFE | SETTLES, use},
    {.verb = "drop", EMPTIES, drop},
    {.verb = "clear", EMPTIES, clear},
    {.verb = "rename", MOVES, move},
    {.verb = "replace", MOVES, move},
    {.verb = "carry", MOVES, move},
    {.verb = "expire", 0, set_deadline},
    {.verb = "lapse", 0, set_deadline},
    {.verb = "persist", 0, set_deadline},
    {.verb = "drop-due", 0, drop_due},
    {.verb = "import", EMPTIES | MAKES_SAFE, import},
    {.verb = "mirror", ADDS, mirror},
    {.verb = "repair", 0, repair},
    {.verb = "wait", HARMS, harm},
    {.verb = "lose", HARMS, harm},
    {.verb = "backup", HARMS, harm},
    {.verb = "rollback", HARMS, harm},
    {.verb = "litter", HARMS, harm},
};

static struct step parse_step(const char *text)
{
    size_t length = strcspn(text, " ,");
    for (int i = 0; i < LENGTH(verbs); i++) {
        struct step step = verbs[i];
        if (strlen(step.verb) != length || strncmp(step.verb, text, length) != 0)
            continue;
        if (text[length] == ' ')
            step.name[0] = text[length + 1];
        if (step.effects & MOVES)
            step.other[0] = text[length + 3];
        return step;
    }
    fail_at(__FILE__, __LINE__, "no such step: %s", text);
}

static void make_inputs(enum variety variety)
{
    remove_tree(scratch_path("spare").text);
    evb_store *spare = open_store("spare");
    evb_filter *merged = create_filter(spare, "a", options_for("a", FIXED));
    OK(evb_add_many(merged, group_keys(MERGED_GROUP), GROUP_KEYS, NULL));
    OK(evb_sync(merged));
    evb_options options = options_for("x", variety);
    OK(variety == STATIC ? build_from(spare, "x", options, group_keys(GROUPS), FILLER_KEYS / 2)
                         : evb_create(spare, "x", &options, 0, NULL));
    if (variety == GROWN)
        OK(evb_grow(spare, "x"));
    evb_filter *exported = open_filter(spare, "x");
    OK(evb_add_many(exported, group_keys(GROUPS), FILLER_KEYS, NULL));
    OK(evb_add_many(exported, group_keys(IMPORTED_GROUP), GROUP_KEYS, NULL));
    allow_text(exported, "allowed");
    OK(evb_sync_mark(exported, "x", 0));
    int fd = open(scratch_path("export").text, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    OK(evb_export(exported, fd));
    close(fd);
    OK(evb_close(merged));
    OK(evb_close(exported));
    evb_store_close(spare);
}

struct script prepare_script(const char *text, enum variety variety)
{
    struct script script = {.text = text};
    unsigned group = 0;
    for (const char *next = text; *next; next += strspn(next, ", ")) {
        REQUIRE(script.length < MAX_STEPS, "too many steps: %s", text);
        struct step step = parse_step(next);
        if (is(&step, "add") || is(&step, "fill") || is(&step, "build") || is(&step, "take-over"))
            group = (unsigned)script.length;
        step.group = group;
        step.number = (unsigned)script.length;
        step.variety = variety;
        script.steps[script.length++] = step;
        next += strcspn(next, ",");
    }
    stop_clock();
    make_inputs(variety);
    return script;
}

evb_store *open_place(const char *site, enum place place)
{
    return open_store(path_under(site, place == STORE ? "store" : "copy").text);
}

int perform(const char *site, const struct step *step)
{
    evb_store *store = open_place(site, STORE);
    int code = step->run(store, step);
    evb_store_close(store);
    return code;
}
