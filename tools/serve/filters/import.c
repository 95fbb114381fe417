/* Room is booked first, so the sizes of files are worked out here as docs/format.md gives them. */
#include "filters/import.h"

#include <unistd.h>

#include "filters/held.h"
#include "settings.h"

enum {
    PAGE = 4096,
    SEGMENT_COUNT_AT = 12, /* in an export */
    /* An imported file's header, checksums and directory, and a list of up to 40 layers. */
    BESIDE_BITS = 3 * PAGE + 1024,
    BITS_A_SUM = 1 << 16 /* bytes of bits that need under a byte of further checksums */
};

static int end_import(struct booking *booking, const char *name, int code)
{
    uint64_t bytes = !code && settings.options.max_size ? filter_bytes(name) : 0;
    space_settle(booking, !code, bytes ? bytes : booking->granted); /* it may be due already */
    return code;
}

/* An export lacks the header page of each segment. */
int import_export(const char *name, int fd, uint64_t size)
{
    uint32_t segments = 0;
    uint64_t pages = size / PAGE;
    if (pread(fd, &segments, sizeof segments, SEGMENT_COUNT_AT) == sizeof segments &&
        segments <= pages)
        pages += segments;
    struct booking booking = {0};
    int code = space_book(&booking, pages * PAGE, pages * PAGE);
    return end_import(&booking, name, code ? code : evb_import(settings.store, name, fd, 0));
}

static uint64_t bits_within(uint64_t bytes)
{
    uint64_t left = bytes / PAGE * PAGE - BESIDE_BITS;
    return left - left / BITS_A_SUM;
}

/*
 * Only reading a compressed filter tells its size. To book all the room would keep others from it,
 * so each try that is too small is followed by one with twice as much.
 */
int import_redisbloom(const char *name, int fd, uint64_t size, evb_import_options options,
                      unsigned flags)
{
    const uint64_t max_filter = settings.options.max_filter;
    struct booking booking = {0};
    if (flags & EVB_REPLACE)
        space_expect_end(&booking, name, filter_bytes);
    options.from = "redisbloom";
    uint64_t wanted = size + size / BITS_A_SUM + BESIDE_BITS + PAGE;
    int code = 0;
    for (; !(code = space_book(&booking, BESIDE_BITS / PAGE * PAGE + PAGE, wanted)); wanted *= 2) {
        uint64_t bits = settings.options.max_size ? bits_within(booking.granted) : max_filter;
        options.max_bytes = bits < max_filter ? bits : max_filter;
        (void)lseek(fd, 0, SEEK_SET);
        code = evb_import_from(settings.store, name, fd, &options, flags);
        if (code != EVB_NO_SPACE || bits >= max_filter)
            break;
        if (booking.granted < wanted) {
            code = OVER_MAX_SIZE;
            break;
        }
    }
    return end_import(&booking, name, code);
}
