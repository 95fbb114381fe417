#include "picture.h"

#include "support/clock.h"

struct portrait portray(evb_filter *filter, char *name)
{
    bool present[GROUPS][GROUP_KEYS];
    struct portrait portrait = {0};
    portrait.code = evb_check_many(filter, group_keys(0), sizeof present, (bool *)present);
    if (portrait.code)
        return portrait;
    for (unsigned group = 0; group < GROUPS; group++) {
        size_t found = count_true(present[group], GROUP_KEYS);
        portrait.whole |= (uint32_t)(found == GROUP_KEYS) << group;
        portrait.touched |= (uint32_t)(found > 0) << group;
    }
    evb_info *info = NULL;
    OK_IN_SCENE(evb_describe(filter, 0, &info));
    *name = info->name[0];
    portrait.seed = info->seed;
    portrait.allowed = info->allowed;
    portrait.deadline_ms = info->deadline_ms;
    portrait.mark = *(info->mark ? info->mark : "-");
    portrait.files = info->file_count + (info->allowed > LONG_ALLOW_LIST);
    portrait.grown = info->grown;
    portrait.unclean = info->unclean;
    evb_info_free(info);
    return portrait;
}

int open_even_if_due(evb_store *store, const char *name, evb_filter **filter)
{
    int64_t back_ms = clock_ms() - (LONG_AGO_MS - 1);
    move_clock(-back_ms);
    int code = evb_open(store, name, EVB_OPEN_READ_ONLY, filter);
    move_clock(back_ms);
    return code;
}

struct picture take_picture(const char *site)
{
    struct picture picture = {0};
    for (enum place place = STORE; place < PLACES; place++) {
        evb_store *store = open_place(site, place);
        for (int i = 0; i < FILTERS; i++) {
            char name[] = {(char)('a' + i), '\0'};
            evb_filter *filter = NULL;
            int code = open_even_if_due(store, name, &filter);
            picture.of[place][i] = code ? (struct portrait){.code = code} : portray(filter, name);
            OK(evb_close(filter));
        }
        evb_store_close(store);
    }
    return picture;
}

static void print_picture(const char *title, const struct picture *picture)
{
    for (int i = 0; i < PLACES * FILTERS; i++) {
        const struct portrait *p = &picture->of[i / FILTERS][i % FILTERS];
        if (p->code != EVB_NOT_FOUND)
            (void)fprintf(stderr,
                          "%-6s %s/%c: code %d, seed %" PRIu64 ", allowed %" PRIu64
                          ", deadline %" PRIu64
                          ", mark %c, files %zu, unclean %d, whole %x, touched %x, safe %x\n",
                          title, i < FILTERS ? "store" : "copy", 'a' + i % FILTERS, p->code,
                          p->seed, p->allowed, p->deadline_ms, p->mark ? p->mark : '-', p->files,
                          p->unclean, p->whole, p->touched, p->safe);
    }
}

static bool resembles(const struct portrait *found, const struct portrait *wanted, uint32_t extra,
                      unsigned leniency)
{
    uint32_t needed = wanted->whole;
    if (leniency & POWER_CUT && found->unclean)
        needed &= wanted->safe;
    if (found->code != wanted->code || found->seed != wanted->seed ||
        found->grown != wanted->grown || needed & ~found->whole)
        return false;
    if (leniency & REBUILT && wanted->allowed) /* the keys that it hid are back */
        return true;
    return !(found->touched & ~(wanted->touched | extra)) &&
           (leniency & REBUILT ||
            (found->mark == wanted->mark && found->allowed == wanted->allowed &&
             found->deadline_ms == wanted->deadline_ms));
}

/* A mirror pass copies bits first, so the old names and allow-lists may show any of them. */
static uint32_t keys_in_transit(const struct picture *further)
{
    uint32_t groups = 0;
    for (int i = 0; i < FILTERS; i++)
        groups |= further->of[COPY][i].allowed ? UINT32_MAX : further->of[COPY][i].touched;
    return groups;
}

/* `further` has keys that may be there as well. */
static bool looks_like(const struct picture *found, const struct picture *wanted,
                       const struct picture *further, unsigned leniency)
{
    bool alike = true;
    for (int i = 0; i < FILTERS; i++)
        alike &= resembles(&found->of[STORE][i], &wanted->of[STORE][i],
                           further->of[STORE][i].touched, leniency) &&
                 resembles(&found->of[COPY][i], &wanted->of[COPY][i], keys_in_transit(further), 0);
    return alike;
}

struct picture require_old_or_new(const char *site, const struct passage *passage,
                                  unsigned leniency)
{
    static const struct picture nothing;
    struct picture found = take_picture(site);
    const struct picture *further = passage->step->effects & ADDS ? &passage->after : &nothing;
    if (looks_like(&found, &passage->after, &nothing, leniency) ||
        (leniency & UNFINISHED && looks_like(&found, &passage->before, further, leniency)))
        return found;
    print_picture("before", &passage->before);
    print_picture("after", &passage->after);
    print_picture("found", &found);
    fail_at(__FILE__, __LINE__, "%s: the site is %s%s", scene(),
            leniency & UNFINISHED ? "neither old nor new" : "not as the step left it",
            leniency & REBUILT ? ", once its catalog is rebuilt" : "");
}

static void require_sound_store(evb_store *store, const struct portrait *filters)
{
    const char *directory = evb_store_location(store);
    if (access(directory, F_OK) != 0)
        return;
    OK_IN_SCENE(evb_verify(store, NULL, NULL, NULL));
    OK_IN_SCENE(evb_repair(store, NULL, NULL));
    size_t files = 0;
    for (int i = 0; i < FILTERS; i++)
        files += filters[i].files;
    REQUIRE(count_files(directory, "", NULL) == files + count_files(directory, ".mdb", NULL) +
                                                    count_files(directory, "catalog.aside", NULL),
            "%s: repair left files behind in %s", scene(), directory);
}

void require_sound(const char *site, const struct picture *found)
{
    struct passage repair = {&(struct step){0}, *found, *found};
    for (int i = 0; i < FILTERS; i++)
        if (found->of[STORE][i].deadline_ms == LONG_AGO_MS)
            repair.after.of[STORE][i] = (struct portrait){.code = EVB_NOT_FOUND};
    for (enum place place = STORE; place < PLACES; place++) {
        evb_store *store = open_place(site, place);
        require_sound_store(store, repair.after.of[place]);
        evb_store_close(store);
    }
    require_old_or_new(site, &repair, 0);
}
