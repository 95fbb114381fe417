#include "redis/store/lease.h"

#include <stdio.h>
#include <string.h>

#include "base/sys.h"
#include "base/thread.h"
#include "redis/store/shards.h"

enum {
    STANDSTILL_MS = 5000
};

static bool same_text(const struct value *left, const struct value *right)
{
    return strcmp(left->bytes, right->bytes) == 0;
}

int claim_change(struct claim *claim, const struct setting *settings, size_t count)
{
    struct setting guard = text_setting(FIELD_OWNER, claim->token.bytes);
    int code = registry_change(claim->client, claim->name, guard, settings, count);
    if (code == EVB_BUSY)
        return fail(code, "another process took over the name, or the server lost the catalog");
    return code;
}

int claim_beat(struct claim *claim)
{
    struct value text;
    struct setting beat = number_setting(&text, FIELD_BEAT, ++claim->beats);
    return claim_change(claim, &beat, 1);
}

/* Needs no claim, as an id is never published again, but keeps one alive if it has it. */
static int sweep(struct claim *claim, const struct layout *layout)
{
    int code = 0;
    for (struct span span = {.layout = layout}; !code && span_next(&span, SERVER_SPAN_BYTES);) {
        code = shards_delete(claim->client, &span);
        if (!code && (code = claim_beat(claim)) == EVB_BUSY)
            code = 0;
    }
    return code;
}

static int sweep_spare(struct claim *claim, const struct record *record)
{
    const struct value *spare = &record->fields[FIELD_SPARE];
    if (!spare->size)
        return 0;
    struct layout layout;
    int code = layout_parse(spare->bytes, spare->size, &layout);
    if (code == EVB_DAMAGED) /* its shards cannot be found, and must not block the name */
        return 0;
    return code ? code : sweep(claim, &layout);
}

/* Leaves in `record` what the catalog held once the claim was ours. */
static int become_owner(struct claim *claim, bool new_name, struct record *record)
{
    const struct value *owner = &record->fields[FIELD_OWNER];
    struct value last_owner = {0};
    struct value last_beat = {0};
    int64_t still_since = 0;
    for (unsigned tries = 0;; tries++) {
        back_off(tries);
        int code = registry_read(claim->client, claim->name, record);
        if (code || same_text(owner, &claim->token))
            return code;
        if (new_name && record->fields[FIELD_FILTER].size)
            return fail(EVB_EXISTS, "it already exists in %s", claim->client->url->shown);
        if (!same_text(owner, &last_owner) || !same_text(&record->fields[FIELD_BEAT], &last_beat))
            still_since = steady_ms();
        last_owner = *owner;
        last_beat = record->fields[FIELD_BEAT];
        if (owner->size && steady_ms() - still_since < STANDSTILL_MS)
            continue;
        struct setting guard = {FIELD_OWNER, owner->bytes, owner->size};
        struct setting mine = text_setting(FIELD_OWNER, claim->token.bytes);
        code = registry_change(claim->client, claim->name, guard, &mine, 1);
        if (code && code != EVB_BUSY)
            return code;
    }
}

int claim_take(struct claim *claim, struct client *client, const char *name, bool new_name)
{
    *claim = (struct claim){.client = client, .name = name};
    uint64_t token = 0;
    int code = sys_random(&token);
    if (code)
        return code;
    number_setting(&claim->token, FIELD_OWNER, token);
    struct record record;
    code = become_owner(claim, new_name, &record);
    if (code || !record.fields[FIELD_SPARE].size)
        return code;
    code = sweep_spare(claim, &record);
    struct setting no_spare = layout_setting(FIELD_SPARE, NULL);
    return code ? code : claim_change(claim, &no_spare, 1);
}

/* Goes by the catalog, since a change whose reply was lost may or may not have been made. */
static int tidy_up(struct claim *claim, const struct layout *draft)
{
    struct record record;
    int code = registry_read(claim->client, claim->name, &record);
    if (code)
        return code;
    if (!same_text(&record.fields[FIELD_OWNER], &claim->token))
        return draft && !holds_layout(&record.fields[FIELD_FILTER], draft) ? sweep(claim, draft)
                                                                           : 0;
    code = sweep_spare(claim, &record);
    struct setting cleared[] = {text_setting(FIELD_SPARE, ""), text_setting(FIELD_BEAT, ""),
                                text_setting(FIELD_OWNER, "")};
    if (!code)
        code = claim_change(claim, cleared, sizeof cleared / sizeof *cleared);
    return code == EVB_BUSY ? 0 : code;
}

int claim_end(struct claim *claim, const struct layout *draft, int code)
{
    char why[ERROR_BYTES];
    (void)snprintf(why, sizeof why, "%s", evb_last_error());
    int tidy_code = tidy_up(claim, draft);
    if (code)
        return fail(code, "%s%s", why, tidy_code ? "; drop the name to free what is left" : "");
    return tidy_code ? fail(tidy_code, "done, but old shards may be left: %s", evb_last_error())
                     : 0;
}
