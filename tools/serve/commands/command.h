/* The functions behind the commands, and what they share. */
#ifndef COMMAND_H
#define COMMAND_H

#include <strings.h>

#include "commands/session.h"

struct handle;

/* Clients choose their commands by it. This is the first with all the options that we take. */
#define REDIS_VERSION "7.0.0"

/* The first word is the command, and their number is within its limits. Puts one reply. */
typedef void command_fn(struct session *session, struct words_in words);

/* What BF.INFO and CF.INFO say of a dynamic filter, which doubles once it is large. */
enum {
    DYNAMIC_EXPANSION = 2
};

/* bloom.c */
command_fn bf_reserve, bf_add, bf_madd, bf_insert, bf_exists, bf_mexists, bf_card, bf_info,
    bf_debug;

/* cuckoo.c */
command_fn cf_reserve, cf_add, cf_addnx, cf_insert, cf_insertnx, cf_del, cf_count, cf_info,
    cf_debug;
/* evb_add(), but a key that is stuck takes no more room. */
int add_copy(const struct handle *handle, evb_key key, bool *is_new);

/* dump.c */
command_fn run_scandump, run_loadchunk;

/* restore.c */
command_fn run_restore;

/* names.c */
command_fn run_del, run_exists, run_type, run_rename, run_flush;
/* 0 if the name is taken, be it by a damaged filter. */
int probe_filter(const char *name);

/* listing.c */
command_fn run_keys, run_scan, run_dbsize;

/* expiry.c */
command_fn run_expire, run_ttl, run_expiretime, run_persist;

/* transaction.c */
command_fn run_multi, run_exec, run_discard;

/* greeting.c */
command_fn run_hello, run_auth, run_ping, run_echo, run_select, run_quit;

/* clients.c */
command_fn run_client;
/* False once it has put an error. */
bool set_client_name(struct session *session, evb_key word);

/* info.c */
command_fn run_info;

/* monitoring.c */
command_fn run_memory, run_role, run_readonly, run_save, run_bgsave, run_lastsave, run_slowlog,
    run_latency, run_config;

static inline bool is_word(evb_key word, const char *text)
{
    return word.size == strlen(text) && strncasecmp(word.data, text, word.size) == 0;
}

/* The arguments of "%.*s" for a word in a message. */
#define SHOWN(word) (int)((word).size < 128 ? (word).size : 128), (const char *)(word).data

bool read_integer(evb_key word, int64_t *number);
bool read_real(evb_key word, double *number);

void refuse_count(struct replies *out, const char *command);
void refuse_unknown(struct replies *out, struct words_in words);
void refuse_subcommand(struct replies *out, struct words_in words);
void refuse_syntax(struct replies *out);
void refuse_integer(struct replies *out);
void refuse_name(struct replies *out);
void refuse_kind(struct replies *out);

/* For a code of the library's, or of space.h. EVB_NOT_FOUND is RedisBloom's "not found". */
void put_failure(struct replies *out, int code);
void put_ok_or_failure(struct replies *out, int code);

/*
 * batch.c gathers adds and checks across a pipeline. Their replies wait until the batch is
 * finished, and their words must stay where they are until then.
 */
void batch_gather(struct session *session, evb_key name, bool adds, struct words_in keys,
                  bool as_array);

void batch_finish(struct session *session);

/* The same for adds, which make a missing filter with these options unless they are NULL. */
void batch_finish_with(struct session *session, const evb_options *options);

#endif
