/* CLIENT: a connection's labels, and the list of connections. */
#include <inttypes.h>
#include <stdlib.h>

#include "commands/table.h"
#include "common/clock.h"
#include "filters/handles.h"
#include "settings.h"

/* This and the next two are false once they have put an error. */
static bool set_label(struct replies *out, char **label, const char *what, evb_key word)
{
    struct name name = name_of(word);
    bool valid = strlen(name.text) == word.size;
    for (const char *at = name.text; *at; at++)
        valid &= *at > ' ' && *at <= '~';
    if (word.size > EVB_MAX_NAME)
        put_error(out, "ERR %s cannot be longer than %d bytes.", what, EVB_MAX_NAME);
    else if (!valid)
        put_error(out, "ERR %s cannot contain spaces, newlines or special characters.", what);
    else
        session_set_label(label, word.size ? strdup(name.text) : NULL);
    return valid;
}

bool set_client_name(struct session *session, evb_key word)
{
    return set_label(&session->out, &session->name, "Client names", word);
}

static bool set_info(struct session *session, evb_key option, evb_key word)
{
    if (is_word(option, "lib-name"))
        return set_label(&session->out, &session->library, "lib-name", word);
    if (is_word(option, "lib-ver"))
        return set_label(&session->out, &session->library_version, "lib-ver", word);
    put_error(&session->out, "ERR Unrecognized option '%.*s'", SHOWN(option));
    return false;
}

struct client_list {
    struct buffer text;
    int64_t *ids; /* sorted; NULL for all */
    size_t id_count;
};

static int compare_ids(const void *first, const void *second)
{
    int64_t one = *(const int64_t *)first;
    int64_t other = *(const int64_t *)second;
    return (one > other) - (one < other);
}

/* Spaces and equals signs divide the fields, and a socket's path may have them. */
static void add_address(struct buffer *text, const char *field, const char *address)
{
    buffer_print(text, " %s=%s", field, address);
    if (address[0])
        return;
    for (const char *at = settings.options.socket; at && *at; at++)
        buffer_add(text, *at > ' ' && *at <= '~' && *at != '=' ? at : "?", 1);
    buffer_print(text, ":0");
}

static const char *or_empty(const char *label)
{
    return label ? label : "";
}

/* redis-py needs each of these, and node-redis reads them by their places. */
static void add_buffers(struct buffer *text, const struct shown *shown)
{
    size_t input = shown->input_bytes;
    size_t capacity = shown->input_capacity;
    size_t unread = shown->unread_bytes;
    buffer_print(text, " qbuf=%zu qbuf-free=%zu argv-mem=0 obl=0 oll=%d omem=%zu tot-mem=%zu",
                 input, capacity > input ? capacity - input : 0, unread > 0, unread,
                 sizeof(struct session) + capacity + shown->held_bytes);
    buffer_print(text, " events=%s", unread ? "rw" : "r");
}

static void add_line(void *context, const struct session *session)
{
    struct client_list *list = context;
    int64_t id = (int64_t)session->id;
    if (list->ids && !bsearch(&id, list->ids, list->id_count, sizeof id, compare_ids))
        return;
    const struct shown *shown = &session->shown;
    const struct command *command = shown->command;
    uint64_t active_ms = shown->active_ms;
    uint64_t now = now_ms();
    int64_t queued = shown->queued;
    bool local = !shown->address[0];
    buffer_print(&list->text, "id=%" PRId64, id);
    add_address(&list->text, "addr", shown->address);
    add_address(&list->text, "laddr", shown->own_address);
    buffer_print(&list->text,
                 " fd=%d name=%s age=%" PRIu64 " idle=%" PRIu64 " flags=%s%s db=0 sub=0 psub=0"
                 " multi=%" PRId64,
                 shown->fd, or_empty(session->name), (now - shown->opened_ms) / 1000,
                 (now - active_ms) / 1000,
                 queued >= 0 ? "x"
                 : local     ? ""
                             : "N",
                 local ? "U" : "", queued);
    add_buffers(&list->text, shown);
    buffer_print(&list->text, " cmd=%s user=default redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
                 command ? command->name : "NULL", shown->resp3 ? 3 : 2, or_empty(session->library),
                 or_empty(session->library_version));
}

/* False once it has put an error. */
static bool read_ids(struct replies *out, struct words_in words, struct client_list *list)
{
    list->id_count = words.count - 3;
    if (!(list->ids = calloc(list->id_count, sizeof *list->ids))) {
        put_failure(out, EVB_NO_MEMORY);
        return false;
    }
    for (size_t i = 0; i < list->id_count; i++) {
        if (!read_integer(words.at[3 + i], &list->ids[i])) {
            put_error(out, "ERR Invalid client ID");
            return false;
        }
    }
    qsort(list->ids, list->id_count, sizeof *list->ids, compare_ids);
    return true;
}

static bool is_absent_type(evb_key word)
{
    return is_word(word, "master") || is_word(word, "replica") || is_word(word, "slave") ||
           is_word(word, "pubsub");
}

static void list_clients(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct client_list list = {0};
    bool by_type = words.count == 4 && is_word(words.at[2], "type");
    bool by_id = words.count > 3 && is_word(words.at[2], "id");
    if (words.count > 2 && !by_type && !by_id) {
        refuse_syntax(out);
    } else if (by_type && is_absent_type(words.at[3])) {
        put_text(out, "");
    } else if (by_type && !is_word(words.at[3], "normal")) {
        put_error(out, "ERR Unknown client type '%.*s'", SHOWN(words.at[3]));
    } else if (!by_id || read_ids(out, words, &list)) {
        session_show(session);
        sessions_visit(add_line, &list);
        put_and_free(out, &list.text);
    }
    free(list.ids);
}

void run_client(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    if (words.count == 2 && is_word(words.at[1], "id")) {
        put_integer(out, (int64_t)session->id);
    } else if (words.count == 2 && is_word(words.at[1], "getname")) {
        session->name ? put_text(out, session->name) : put_null(out);
    } else if (words.count == 2 && is_word(words.at[1], "info")) {
        struct client_list list = {0};
        session_show(session);
        add_line(&list, session);
        put_and_free(out, &list.text);
    } else if (is_word(words.at[1], "list")) {
        list_clients(session, words);
    } else if (words.count == 3 && is_word(words.at[1], "setname")) {
        if (set_client_name(session, words.at[2]))
            put_status(out, "OK");
    } else if (words.count == 4 && is_word(words.at[1], "setinfo")) {
        if (set_info(session, words.at[2], words.at[3]))
            put_status(out, "OK");
    } else {
        refuse_subcommand(out, words);
    }
}
