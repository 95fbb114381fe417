/* Tells the user what a reader skipped, or may have read wrongly. */
#include "input/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/message.h"
#include "common/units.h"

#define FIRST " (first on line %" PRIu64 ")"

enum {
    MANY_RULES = 250 /* among the lines that are watched */
};

static void report_header(const char *name, const char *column, const struct findings *found)
{
    if (found->above_header.count)
        say("%s: the header is on line %" PRIu64 "; skipped %s above it", name, found->header_line,
            counted(found->above_header.count, "line").text);
    if (found->rival_line)
        say("warning: %s: line %" PRIu64 " has as many cells, but no '%s'; if that is the header, "
            "the keys came from the wrong column",
            name, found->rival_line, column);
    if (found->splittable)
        say("warning: %s: whole rows were taken as keys, though each holds a delimiter; if line "
            "%" PRIu64 " is a title, the header below it has no '%s'",
            name, found->header_line, column);
    if (found->extra_headers.count && found->skips_extra_headers)
        say("%s: skipped %s" FIRST, name,
            counted(found->extra_headers.count, "repeated header").text,
            found->extra_headers.first_line);
    else if (found->extra_headers.count)
        say("warning: %s: took %s as data" FIRST "%s", name,
            counted(found->extra_headers.count, "repeated header").text,
            found->extra_headers.first_line,
            found->layout.cells == 1
                ? "; if this is several files joined together, give them one by one"
            : found->layout.delimiter == '\t' ? "; --format tsv or --format csv skips such rows"
                                              : "; --format csv skips such rows");
    if (found->comment_rows.count)
        say("warning: %s: took %s as data" FIRST "; with --comment '#' those are skipped, and a "
            "header such as '# ip,port' is still found",
            name, counted(found->comment_rows.count, "comment").text,
            found->comment_rows.first_line);
    if (found->long_rows.count)
        say("warning: %s: a row spans lines, as a cell starts with a quote" FIRST "; if quotes are "
            "ordinary text, use --format tsv, and if not, --format csv",
            name, found->long_rows.first_line);
    if (found->overfull.count)
        say("warning: %s: %s with more cells than the header" FIRST
            "; a cell that holds the delimiter needs quotes",
            name, counted(found->overfull.count, "row").text, found->overfull.first_line);
}

static void report_skipped_rules(const char *name, const struct findings *found)
{
    char among[128] = "";
    if (found->exceptions.count)
        (void)snprintf(among, sizeof among, ", among them %s",
                       counted(found->exceptions.count, "exception").text);
    say("%s: skipped %s that block%s no whole domain%s" FIRST, name,
        counted(found->keyless.count, "rule").text, found->keyless.count == 1 ? "s" : "", among,
        found->keyless.first_line);
    if (found->unblocked.count)
        say("%s: %s would unblock a whole domain" FIRST
            ", but exceptions are not applied; to unblock such a name, use 'everbloom allow add'",
            name, counted(found->unblocked.count, "rule").text, found->unblocked.first_line);
}

static void report_keyless(const char *name, const struct format *format,
                           const struct findings *found)
{
    const struct tally *keyless = &found->keyless;
    if (format->syntax == SYNTAX_BLOCKLIST)
        report_skipped_rules(name, found);
    else if (format->parts > 1)
        say("%s: skipped %s %s" FIRST, name, counted(keyless->count, "record").text,
            format->columns[0] ? "whose key cells are all empty" : "with a part of the key missing",
            keyless->first_line);
    else if (format->paths[0])
        say("%s: skipped %s where '%s' is missing or null" FIRST, name,
            counted(keyless->count, "line").text, format->paths[0], keyless->first_line);
    else if (format->columns[0])
        say("%s: skipped %" PRIu64 " %s with an empty '%s' cell" FIRST, name, keyless->count,
            keyless->count == 1 ? "row" : "rows", format->columns[0], keyless->first_line);
    else
        say("%s: skipped %s with no field %" PRIu64 FIRST, name,
            counted(keyless->count, "line").text, format->fields[0], keyless->first_line);
}

static void report_no_keys(const char *name, const struct format *format,
                           const struct findings *found)
{
    const char *options = likely_options(format, found->keyless_text);
    if (format->paths[0] && strncmp(found->keyless_text, "[{", 2) != 0)
        options = "another --json-key, such as user.id, or /user.id for a name with a dot";
    else if (format->columns[0])
        options = "another --column or --delimiter";
    else if (!options)
        options = "a lower --field or none, or --format blocklist for host names";
    say("warning: %s: no line gave a key; try %s. Line %" PRIu64 " starts: %s", name, options,
        found->keyless.first_line, found->keyless_text);
}

static void report_misread_lines(const char *name, const struct format *format,
                                 const struct findings *found)
{
    if (found->hosts_lines.count && format->fields[0] == 2)
        say("warning: %s: names were left out of %s, or a comment was taken for one" FIRST
            "; --format blocklist reads every name",
            name, counted(found->hosts_lines.count, "line").text, found->hosts_lines.first_line);
    else if (found->hosts_lines.count)
        say("warning: %s: line %" PRIu64 " looks like a hosts file, and its key includes the "
            "address; use --format blocklist to take only the names",
            name, found->hosts_lines.first_line);
    if (found->adblock_line)
        say("warning: %s: line %" PRIu64 " looks like an Adblock list, and whole rules were taken "
            "as keys; use --format blocklist to take only the domains",
            name, found->adblock_line);
    /* A few, such as .eslintrc.json, may be among any keys. */
    if (found->rule_lines.count >= MANY_RULES || found->rule_lines.count > found->keys / 4)
        say("warning: %s: line %" PRIu64 " is a rule of a block list, and whole rules were taken "
            "as keys; use --format blocklist to take only the domains",
            name, found->rule_lines.first_line);
    if (found->hash_line)
        say("warning: %s: line %" PRIu64 " is HASH:COUNT, and its key includes the count; "
            "--delimiter : --field 1 takes the hash, and a filter made with --ignore-case matches "
            "it in either letter case",
            name, found->hash_line);
    if (found->splittable && !found->header_line)
        say("warning: %s: whole rows were taken as keys, though each holds a semicolon or a tab; "
            "use --delimiter to say what separates the cells",
            name);
    if (found->inner_cr.count)
        say("%s: kept a carriage return inside %s" FIRST, name,
            counted(found->inner_cr.count, "line").text, found->inner_cr.first_line);
    if (found->remarks.count)
        say("warning: %s: the key of %s includes a trailing comment" FIRST
            "; --field 1 takes the first word alone",
            name, counted(found->remarks.count, "line").text, found->remarks.first_line);
}

/* A column with fractions, or with more words than such numbers, holds no ids. */
static void report_padded_numbers(const char *name, const struct number_forms *forms)
{
    if (forms->padded.count > forms->words && !forms->has_fraction)
        say("warning: %s: line %" PRIu64 " has %s, and keys are text, so %.*s will not match it; "
            "if these are ids, save them as whole numbers or as text",
            name, forms->padded.first_line, forms->example, (int)strcspn(forms->example, ".,"),
            forms->example);
}

void report_findings(const char *name, const struct format *format, const struct findings *found)
{
    if (found->header_line)
        report_header(name, format->columns[0], found);
    if (found->keyless.count)
        report_keyless(name, format, found);
    if (found->bad.count)
        say("%s: skipped %s (first %s %" PRIu64 "): %s", name,
            counted(found->bad.count, "bad record").text,
            format->nul_ends ? "is record" : "on line", found->bad.first_line, found->bad_cause);
    if (found->keyless.count && !found->keys && !found->error[0] &&
        format->syntax != SYNTAX_BLOCKLIST)
        report_no_keys(name, format, found);
    report_misread_lines(name, format, found);
    for (size_t i = 0; i < MAX_PARTS; i++)
        report_padded_numbers(name, &found->numbers[i]);
}
