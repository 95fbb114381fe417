/*
 * SCANDUMP and LOADCHUNK. Our first chunk is a line that gives the size of an export, and the rest
 * are that export. RedisBloom's describes its layers, and the rest are their bits. In both, an
 * iterator is one more than the bytes of the rest so far.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/create.h"
#include "filters/import.h"
#include "filters/transfers.h"
#include "settings.h"

enum {
    CHUNK_BYTES = 4 << 20,
    CUCKOO_HEADER_BYTES = 38 /* RedisBloom's */
};

static const char HEADER[] = "everbloom export of ";

static const evb_key NO_CHUNK = {"", 0};

static void put_chunk(struct replies *out, uint64_t iterator, const void *bytes, size_t size)
{
    put_array(out, 2);
    put_integer(out, (int64_t)iterator);
    put_bytes(out, bytes, size);
}

static bool is_cuckoo(struct words_in words)
{
    return strncasecmp(words.at[0].data, "c", 1) == 0;
}

static void put_end(struct replies *out, bool cuckoo)
{
    put_array(out, 2);
    put_integer(out, 0);
    cuckoo ? put_null(out) : put_text(out, "");
}

/* A count can be too low, so the cells are read as well. */
static bool holds_nothing(const struct handle *handle)
{
    uint64_t count = 0;
    evb_info *info = NULL;
    bool empty = !evb_count(handle->filter, &count, NULL) && !count &&
                 !evb_describe(handle->filter, EVB_READ_BITS, &info) && info->fill == 0 &&
                 !info->allowed && !info->mark;
    evb_info_free(info);
    return empty;
}

static void refuse_transfer(struct replies *out)
{
    if (errno == EBUSY)
        put_error(out, "ERR %d dumps and loads are already under way", MAX_TRANSFERS);
    else if (errno == EEXIST)
        put_error(out, "ERR another load of this name got in the way; start again from the first "
                       "chunk, over one connection");
    else
        put_error(out, "ERR cannot use a temporary file: %s", strerror(errno));
}

static void export_filter(struct session *session, const struct handle *handle)
{
    struct replies *out = &session->out;
    struct transfer *dump = transfer_begin(handle->name, false, session->id, NO_CHUNK);
    int code = dump ? evb_export(handle->filter, dump->fd) : 0;
    if (!dump) {
        refuse_transfer(out);
    } else if (code) {
        put_failure(out, code);
        transfer_end(dump);
    } else {
        char header[sizeof HEADER + 24];
        dump->size = (uint64_t)lseek(dump->fd, 0, SEEK_END);
        dump->filter_id = handle->id;
        transfer_share(dump);
        int size = snprintf(header, sizeof header, "%s%" PRIu64, HEADER, dump->size);
        put_chunk(out, 1, header, (size_t)size);
        transfer_pause(dump);
    }
}

/* RedisBloom's dump of an empty cuckoo filter has no chunks. */
static void begin_dump(struct session *session, evb_key name, bool cuckoo)
{
    struct handle *handle = find_or_create(&session->out, name, NULL);
    if (handle)
        cuckoo &&holds_nothing(handle) ? put_end(&session->out, true)
                                       : export_filter(session, handle);
    filter_release(handle);
}

static void put_next_chunk(struct replies *out, struct transfer *dump, uint64_t offset)
{
    const struct serving *limits = &settings.options;
    uint64_t most =
        (limits->max_request < limits->max_output ? limits->max_request : limits->max_output) / 2;
    most = most < CHUNK_BYTES ? most : CHUNK_BYTES;
    char *chunk = malloc(most);
    ssize_t size = chunk ? pread(dump->fd, chunk, most, (off_t)offset) : -1;
    if (size < 0) {
        refuse_transfer(out);
    } else {
        dump->position = offset + (size_t)size;
        put_chunk(out, 1 + dump->position, chunk, (size_t)size);
    }
    free(chunk);
}

void run_scandump(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    struct transfer *dump = NULL;
    int64_t iterator = 0;
    if (!read_integer(words.at[2], &iterator) || iterator < 0) {
        put_error(out, is_cuckoo(words) ? "Invalid position" : "Second argument must be numeric");
    } else if (!iterator) {
        begin_dump(session, words.at[1], is_cuckoo(words));
    } else if (!(dump = transfer_resume(name.text, false, session->id, (uint64_t)iterator - 1))) {
        put_error(out, "ERR not found: no dump is under way, so start again from 0");
    } else if ((uint64_t)iterator > dump->size) {
        put_end(out, is_cuckoo(words));
        transfer_end(dump);
    } else {
        put_next_chunk(out, dump, (uint64_t)iterator - 1);
        transfer_pause(dump);
    }
}

static bool read_header(evb_key word, uint64_t *size)
{
    size_t length = sizeof HEADER - 1;
    int64_t number = 0;
    bool ours =
        word.size > length && memcmp(word.data, HEADER, length) == 0 &&
        read_integer((evb_key){(const char *)word.data + length, word.size - length}, &number);
    *size = (uint64_t)number;
    return ours && number > 0;
}

/* Unlike a check, it must tell a name that can never be used from one that is free. */
static int require_free_name(const char *name)
{
    evb_filter *filter = NULL;
    int code = evb_open(settings.store, name, EVB_OPEN_READ_ONLY, &filter);
    (void)evb_close(filter);
    return code == EVB_NOT_FOUND ? 0 : code ? code : EVB_EXISTS;
}

/* So that a load which cannot fit is refused at its first chunk. Its room is booked at the last. */
static bool has_room_now(struct replies *out, uint64_t size)
{
    struct booking booking = {0};
    int code = space_book(&booking, size, size);
    space_settle(&booking, false, 0);
    if (code)
        put_failure(out, code);
    return !code;
}

static bool begin_load(struct session *session, const char *name, evb_key first, bool cuckoo)
{
    struct replies *out = &session->out;
    struct transfer *load = NULL;
    uint64_t size = 0;
    bool ours = read_header(first, &size);
    int code = 0;
    if (!name[0]) {
        refuse_name(out);
    } else if ((code = require_free_name(name))) {
        put_failure(out, code);
    } else if (!ours && cuckoo && first.size != CUCKOO_HEADER_BYTES) {
        put_error(out, "Couldn't create filter!");
    } else if (!ours && cuckoo) {
        put_error(out, "ERR received bad data: RedisBloom's cuckoo filters cannot be loaded, and "
                       "CF.LOADCHUNK takes only everbloom's own dumps");
    } else if (!ours && evb_scandump_size(first.data, first.size, &size)) {
        put_error(out, "ERR received bad data: %s", evb_last_error());
    } else if (!within_size_limit(out, size) || !has_room_now(out, size)) {
        return false;
    } else if (!(load = transfer_begin(name, true, session->id, ours ? NO_CHUNK : first))) {
        refuse_transfer(out);
    } else {
        load->size = size;
        transfer_pause(load);
        put_status(out, "OK");
    }
    return load;
}

static void finish_load(struct replies *out, const struct transfer *load)
{
    evb_import_options options = EVB_IMPORT_INIT;
    options.first_chunk = load->first_chunk;
    int code = load->first_chunk.size
                   ? import_redisbloom(load->name.text, load->fd, load->size, options, 0)
                   : import_export(load->name.text, load->fd, load->size);
    if (code == EVB_DAMAGED)
        put_error(out, "ERR received bad data: %s", evb_last_error());
    else
        put_ok_or_failure(out, code);
}

static void refuse_offset(struct replies *out, bool cuckoo)
{
    put_error(out, cuckoo ? "Couldn't load chunk!" : "ERR invalid offset - no link found");
}

/* Returns whether the load goes on. */
static bool take_chunk(struct replies *out, struct transfer *load, int64_t iterator, evb_key chunk,
                       bool cuckoo)
{
    uint64_t end = (uint64_t)iterator - 1;
    if (!iterator) {
        put_error(out, "ERR the load is not finished: it has had %" PRIu64 " of %" PRIu64 " bytes",
                  load->position, load->size);
    } else if (end != load->position + chunk.size || (cuckoo && end > load->size)) {
        refuse_offset(out, cuckoo);
    } else if (end > load->size) {
        put_error(out, "ERR invalid chunk - Too big for current filter");
    } else if (!write_at(load->fd, chunk, load->position)) {
        refuse_transfer(out);
    } else {
        load->position = end;
        end == load->size ? finish_load(out, load) : put_status(out, "OK");
    }
    return load->position < load->size;
}

/* A filter that is whole takes no chunk, but some loops pass on the empty one that ends a dump. */
static void take_stray_chunk(struct replies *out, const char *name, bool ends, bool cuckoo)
{
    int code = probe_filter(name);
    code || ends ? put_ok_or_failure(out, code) : refuse_offset(out, cuckoo);
}

void run_loadchunk(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    evb_key chunk = words.at[3];
    bool cuckoo = is_cuckoo(words);
    struct transfer *load = NULL;
    int64_t iterator = 0;
    if (!read_integer(words.at[2], &iterator)) {
        put_error(out, cuckoo ? "Invalid position" : "ERR Second argument must be numeric");
    } else if (iterator == 1) {
        if (!begin_load(session, name.text, chunk, cuckoo))
            transfer_refuse_load(name.text, session->id);
    } else if ((load = transfer_resume(name.text, true, session->id,
                                       (uint64_t)iterator - 1 - chunk.size))) {
        take_chunk(out, load, iterator, chunk, cuckoo) ? transfer_pause(load) : transfer_end(load);
    } else if (errno == EEXIST) {
        refuse_transfer(out);
    } else {
        take_stray_chunk(out, name.text, !iterator && !chunk.size, cuckoo);
    }
}
