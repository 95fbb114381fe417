#include "commands/table.h"

static command_fn run_command;

#define NAMED(name) name, sizeof(name) - 1

/* The busiest come first, as they are searched in order. */
const struct command command_table[] = {
    {NAMED("bf.exists"), 3, 3, KEYED | GATHERS, bf_exists},
    {NAMED("bf.add"), 3, 3, KEYED | GATHERS | WRITES | CHANGES_KEYS, bf_add},
    {NAMED("bf.mexists"), 3, 0, KEYED | GATHERS, bf_mexists},
    {NAMED("bf.madd"), 3, 0, KEYED | GATHERS | WRITES | CHANGES_KEYS, bf_madd},
    {NAMED("cf.exists"), 3, 3, KEYED | GATHERS, bf_exists},
    {NAMED("cf.mexists"), 3, 0, KEYED | GATHERS, bf_mexists},
    {NAMED("bf.insert"), 4, 0, KEYED | WRITES | CHANGES_KEYS, bf_insert},
    {NAMED("bf.reserve"), 4, 9, KEYED | WRITES, bf_reserve},
    {NAMED("bf.card"), 2, 2, KEYED, bf_card},
    {NAMED("bf.info"), 2, 3, KEYED, bf_info},
    {NAMED("bf.debug"), 2, 2, KEYED, bf_debug},
    {NAMED("bf.scandump"), 3, 3, KEYED, run_scandump},
    {NAMED("bf.loadchunk"), 4, 4, KEYED | WRITES | LOADS, run_loadchunk},
    {NAMED("cf.add"), 3, 3, KEYED | WRITES | CHANGES_KEYS, cf_add},
    {NAMED("cf.addnx"), 3, 3, KEYED | WRITES | CHANGES_KEYS, cf_addnx},
    {NAMED("cf.insert"), 4, 0, KEYED | WRITES | CHANGES_KEYS, cf_insert},
    {NAMED("cf.insertnx"), 4, 0, KEYED | WRITES | CHANGES_KEYS, cf_insertnx},
    {NAMED("cf.del"), 3, 3, KEYED | WRITES | CHANGES_KEYS, cf_del},
    {NAMED("cf.count"), 3, 3, KEYED, cf_count},
    {NAMED("cf.reserve"), 3, 9, KEYED | WRITES, cf_reserve},
    {NAMED("cf.info"), 2, 2, KEYED, cf_info},
    {NAMED("cf.debug"), 2, 2, KEYED, cf_debug},
    {NAMED("cf.scandump"), 3, 3, KEYED, run_scandump},
    {NAMED("cf.loadchunk"), 4, 4, KEYED | WRITES | LOADS, run_loadchunk},
    {NAMED("multi"), 1, 1, NEVER_QUEUED, run_multi},
    {NAMED("exec"), 1, 1, NEVER_QUEUED, run_exec},
    {NAMED("discard"), 1, 1, NEVER_QUEUED, run_discard},
    {NAMED("ping"), 1, 2, 0, run_ping},
    {NAMED("echo"), 2, 2, 0, run_echo},
    {NAMED("hello"), 1, 0, FOR_STRANGERS, run_hello},
    {NAMED("auth"), 2, 3, FOR_STRANGERS, run_auth},
    {NAMED("quit"), 1, 0, FOR_STRANGERS | NEVER_QUEUED, run_quit},
    {NAMED("select"), 2, 2, 0, run_select},
    {NAMED("client"), 2, 0, 0, run_client},
    {NAMED("command"), 1, 0, 0, run_command},
    {NAMED("info"), 1, 0, 0, run_info},
    {NAMED("del"), 2, 0, ALL_KEYS | WRITES, run_del},
    {NAMED("unlink"), 2, 0, ALL_KEYS | WRITES, run_del},
    {NAMED("exists"), 2, 0, ALL_KEYS, run_exists},
    {NAMED("type"), 2, 2, KEYED, run_type},
    {NAMED("rename"), 3, 3, ALL_KEYS | WRITES, run_rename},
    {NAMED("renamenx"), 3, 3, ALL_KEYS | WRITES, run_rename},
    {NAMED("keys"), 2, 2, KEYSPACE, run_keys},
    {NAMED("scan"), 2, 0, KEYSPACE, run_scan},
    {NAMED("dbsize"), 1, 1, KEYSPACE, run_dbsize},
    {NAMED("flushdb"), 1, 2, KEYSPACE | WRITES, run_flush},
    {NAMED("flushall"), 1, 2, KEYSPACE | WRITES, run_flush},
    {NAMED("expire"), 3, 0, KEYED | WRITES, run_expire},
    {NAMED("pexpire"), 3, 0, KEYED | WRITES, run_expire},
    {NAMED("expireat"), 3, 0, KEYED | WRITES, run_expire},
    {NAMED("pexpireat"), 3, 0, KEYED | WRITES, run_expire},
    {NAMED("ttl"), 2, 2, KEYED, run_ttl},
    {NAMED("pttl"), 2, 2, KEYED, run_ttl},
    {NAMED("expiretime"), 2, 2, KEYED, run_expiretime},
    {NAMED("pexpiretime"), 2, 2, KEYED, run_expiretime},
    {NAMED("persist"), 2, 2, KEYED | WRITES, run_persist},
    {NAMED("restore"), 4, 0, KEYED | WRITES | LOADS, run_restore},
    {NAMED("restore-asking"), 4, 0, KEYED | WRITES | LOADS, run_restore},
    {NAMED("save"), 1, 1, 0, run_save},
    {NAMED("bgsave"), 1, 0, 0, run_bgsave},
    {NAMED("lastsave"), 1, 1, 0, run_lastsave},
    {NAMED("memory"), 2, 0, KEYED_THIRD, run_memory},
    {NAMED("role"), 1, 1, 0, run_role},
    {NAMED("readonly"), 1, 1, 0, run_readonly},
    {NAMED("config"), 2, 0, 0, run_config},
    {NAMED("slowlog"), 2, 0, 0, run_slowlog},
    {NAMED("latency"), 2, 0, 0, run_latency},
    {0},
};

enum {
    COMMANDS = sizeof command_table / sizeof *command_table - 1
};

_Static_assert((int)COMMANDS <= (int)MAX_COMMANDS, "the statistics have no room for them all");

static void describe(struct replies *out, const struct command *command)
{
    if (!command) {
        put_null(out);
        return;
    }
    bool has_keys = command->flags & (KEYED | ALL_KEYS);
    int64_t words = command->least_words;
    put_array(out, 10);
    put_text(out, command->name);
    put_integer(out, command->most_words == words ? words : -words);
    put_array(out, 1);
    put_status(out, command->flags & WRITES ? "write" : "readonly");
    put_integer(out, has_keys); /* the first key, the last, and the step between them */
    put_integer(out, command->flags & ALL_KEYS ? (int64_t)command->most_words - 1 : has_keys);
    put_integer(out, has_keys);
    for (int i = 0; i < 4; i++) /* categories, tips, key specifications and subcommands */
        put_array(out, 0);
}

static void run_command(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    bool describes = words.count == 1 || is_word(words.at[1], "info");
    if (describes && words.count > 2) {
        put_array(out, words.count - 2);
        for (size_t i = 2; i < words.count && !session_overflows(session); i++)
            describe(out, find_command(words.at[i]));
    } else if (describes || (words.count == 2 && is_word(words.at[1], "list"))) {
        put_array(out, COMMANDS);
        for (size_t i = 0; i < COMMANDS; i++)
            describes ? describe(out, &commands[i]) : put_text(out, commands[i].name);
    } else if (words.count == 2 && is_word(words.at[1], "count")) {
        put_integer(out, COMMANDS);
    } else if (is_word(words.at[1], "docs")) {
        put_map(out, 0);
    } else {
        refuse_subcommand(out, words);
    }
}
