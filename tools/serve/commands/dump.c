/*
 * BF.SCANDUMP and BF.LOADCHUNK. The first chunk is a line that gives the size of an export, and the
 * rest are that export. An iterator is one more than the bytes of it so far.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands/create.h"
#include "filters/transfers.h"
#include "settings.h"

enum {
    CHUNK_BYTES = 4 << 20
};

static const char HEADER[] = "everbloom export of ";

static void put_chunk(struct replies *out, uint64_t iterator, const void *bytes, size_t size)
{
    put_array(out, 2);
    put_integer(out, (int64_t)iterator);
    put_bytes(out, bytes, size);
}

static void refuse_transfer(struct replies *out)
{
    if (errno == EBUSY)
        put_error(out, "ERR %d dumps and loads are already under way", MAX_TRANSFERS);
    else
        put_error(out, "ERR cannot use a temporary file: %s", strerror(errno));
}

static void begin_dump(struct session *session, evb_key name)
{
    struct replies *out = &session->out;
    struct handle *handle = find_or_create(out, name, NULL);
    if (!handle)
        return;
    struct transfer *dump = transfer_begin(handle->name.text, false, session->id);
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
    handle_release(handle);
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

void bf_scandump(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    struct transfer *dump = NULL;
    int64_t iterator = 0;
    if (!read_integer(words.at[2], &iterator) || iterator < 0) {
        put_error(out, "Second argument must be numeric");
    } else if (!iterator) {
        begin_dump(session, words.at[1]);
    } else if (!(dump = transfer_resume(name.text, false, session->id, (uint64_t)iterator - 1))) {
        put_error(out, "ERR not found: no dump is under way, so start again from 0");
    } else if ((uint64_t)iterator > dump->size) {
        put_chunk(out, 0, "", 0);
        transfer_end(dump);
    } else {
        put_next_chunk(out, dump, (uint64_t)iterator - 1);
        transfer_pause(dump);
    }
}

static bool read_header(evb_key word, int64_t *size)
{
    size_t length = sizeof HEADER - 1;
    return word.size > length && memcmp(word.data, HEADER, length) == 0 &&
           read_integer((evb_key){(const char *)word.data + length, word.size - length}, size) &&
           *size > 0;
}

static void begin_load(struct session *session, const char *name, evb_key header)
{
    struct replies *out = &session->out;
    struct handle *existing = NULL;
    struct transfer *load = NULL;
    int64_t size = 0;
    int code = 0;
    if (!name[0]) {
        refuse_name(out);
    } else if (!read_header(header, &size)) {
        put_error(out, "ERR received bad data: only everbloom's own dumps can be loaded");
    } else if ((code = handle_acquire(name, &existing)) != EVB_NOT_FOUND) {
        put_failure(out, code ? code : EVB_EXISTS);
    } else if (!within_size_limit(out, (uint64_t)size)) {
        return;
    } else if (!(load = transfer_begin(name, true, session->id))) {
        refuse_transfer(out);
    } else {
        load->size = (uint64_t)size;
        transfer_pause(load);
        put_status(out, "OK");
    }
    handle_release(existing);
}

static bool write_chunk(struct transfer *load, evb_key chunk)
{
    for (size_t done = 0; done < chunk.size;) {
        ssize_t size = pwrite(load->fd, (const char *)chunk.data + done, chunk.size - done,
                              (off_t)(load->position + done));
        if (size < 0)
            return false;
        done += (size_t)size;
    }
    load->position += chunk.size;
    return true;
}

/* Returns whether the load goes on. */
static bool take_chunk(struct replies *out, struct transfer *load, uint64_t end, evb_key chunk)
{
    int code = 0;
    if (end != load->position + chunk.size) {
        put_error(out, "ERR invalid offset - no link found");
    } else if (end > load->size) {
        put_error(out, "ERR invalid chunk - Too big for current filter");
    } else if (!write_chunk(load, chunk)) {
        refuse_transfer(out);
    } else if (end == load->size &&
               (code = evb_import(settings.store, load->name.text, load->fd, 0)) == EVB_DAMAGED) {
        put_error(out, "ERR received bad data: %s", evb_last_error());
    } else {
        put_ok_or_failure(out, code);
    }
    return load->position < load->size;
}

void bf_loadchunk(struct session *session, struct words_in words)
{
    struct replies *out = &session->out;
    struct name name = name_of(words.at[1]);
    struct transfer *load = NULL;
    int64_t iterator = 0;
    if (!read_integer(words.at[2], &iterator))
        put_error(out, "ERR Second argument must be numeric");
    else if (iterator == 1)
        begin_load(session, name.text, words.at[3]);
    else if (!(load = transfer_resume(name.text, true, session->id,
                                      (uint64_t)iterator - 1 - words.at[3].size)))
        put_failure(out, EVB_NOT_FOUND);
    else if (take_chunk(out, load, (uint64_t)iterator - 1, words.at[3]))
        transfer_pause(load);
    else
        transfer_end(load);
}
