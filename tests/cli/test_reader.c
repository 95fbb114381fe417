/* Seeded: random keys, written in each format and cut into random reads, must come back whole. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "input/reader.h"
#include "support/keys.h"
#include "support/suite.h"

enum {
    DOCUMENTS = 1500,
    MAX_ROWS = 12,
    MAX_READS = 100
};

struct text {
    char bytes[2048];
    size_t size;
};

/* An input, and what a reader should make of it. */
struct document {
    struct format format;
    struct text input;
    struct text printed;
    struct text keys; /* each followed by KEY_END */
};

static const char KEY_END = '\1';
static uint64_t random_state;

static size_t below(size_t limit)
{
    return (size_t)random_below(&random_state, limit);
}

#define PICK(...)                                                                                  \
    ((const char *[]){__VA_ARGS__})[below(sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))]

static void put_bytes(struct text *text, const void *bytes, size_t size)
{
    REQUIRE(text->size + size < sizeof text->bytes, "the text is too long");
    memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
}

static void put(struct text *text, const char *string)
{
    put_bytes(text, string, strlen(string));
}

/* Starts and ends with a letter, so that trimming leaves it alone. */
static struct text random_word(const char *alphabet)
{
    struct text word = {"k", 1};
    for (size_t left = below(6); left; left--)
        put_bytes(&word, &alphabet[below(strlen(alphabet))], 1);
    put(&word, PICK("a", "b", "\xc3\xa9"));
    return word;
}

static void put_record(struct document *document, const struct text *record, const struct text *key)
{
    put_bytes(&document->input, record->bytes, record->size);
    put_bytes(&document->printed, record->bytes, record->size);
    if (key) {
        put_bytes(&document->keys, key->bytes, key->size);
        put_bytes(&document->keys, &KEY_END, 1);
    }
}

static void write_lines(struct document *document)
{
    document->format = (struct format){.comment = '#', .fields = {below(4)}};
    document->format.parts = document->format.fields[0] != 0;
    for (size_t rows = below(MAX_ROWS); rows; rows--) {
        put(&document->input, PICK("", "", "\n", " \t\r\n", "# a b c\n"));
        struct text key = random_word(document->format.parts ? "x#\"," : "x#\", \t");
        struct text record = {0};
        put(&record, PICK("", "", " ", "\xef\xbb\xbf"));
        for (uint64_t field = 1; field < document->format.fields[0]; field++)
            put(&record, PICK("w ", "w\t", "w  \t"));
        put(&record, key.bytes);
        put(&record, document->format.parts ? PICK("", " more") : "");
        put(&record, PICK("\n", "\r\n", " \n"));
        put_record(document, &record, &key);
    }
}

static void write_raw(struct document *document)
{
    bool nul_ends = below(2);
    document->format = (struct format){.raw = true, .nul_ends = nul_ends};
    for (size_t rows = below(MAX_ROWS); rows; rows--) {
        struct text key = {0};
        for (size_t left = below(4); left; left--)
            put_bytes(&key, PICK("x", " ", "\r", "\xef", nul_ends ? "\n" : "\0"), 1);
        struct text record = key;
        put_bytes(&record, nul_ends ? "\0" : "\n", 1);
        put_record(document, &record, &key);
    }
}

static void put_cell(struct text *record, const char *cell)
{
    bool quoted = strpbrk(cell, ",;\t\r\n\"") || below(3) == 0;
    put(record, PICK("", "", " "));
    put(record, quoted ? "\"" : "");
    for (; *cell; cell++)
        put_bytes(record, *cell == '"' ? "\"\"" : cell, *cell == '"' ? 2 : 1);
    put(record, quoted ? "\"" : "");
}

static void write_csv(struct document *document)
{
    document->format = (struct format){.parts = 1, .columns = {"Url"}};
    const char *delimiter = PICK(",", ";", "\t");
    const char *line_end = PICK("\n", "\r\n", "\r");
    size_t cells = 1 + below(3);
    size_t column = below(cells);
    put(&document->input, PICK("", "", "A title\n\n", "\"An open quote\n", "a,b;c\r\n"));
    for (size_t row = 0, rows = 1 + below(MAX_ROWS); row < rows; row++) {
        struct text key = random_word("x \",;\t\r\n");
        struct text record = {0};
        for (size_t cell = 0; cell < cells; cell++) {
            struct text other = random_word("x \",;\t\r\n");
            put(&record, cell ? delimiter : "");
            put_cell(&record, cell != column ? other.bytes : row ? key.bytes : PICK("url", "URL"));
        }
        put(&record, line_end);
        put_record(document, &record, row ? &key : NULL);
        put(&document->input, row + 1 < rows && below(5) == 0 ? line_end : "");
    }
    if (strcmp(line_end, "\r") == 0)
        put(&document->printed, "\n"); /* the end of the input always gets an LF */
}

/* Bad rows of each kind, among good ones that may span lines themselves. */
static void write_bad_csv(struct document *document)
{
    document->format = (struct format){.parts = 1, .columns = {"id"}, .skips_bad = true};
    const char *line_end = PICK("\n", "\r\n");
    put_record(document, &(struct text){"id,n\n", 5}, NULL);
    for (size_t rows = below(MAX_ROWS); rows; rows--) {
        if (below(2)) {
            put(&document->input, PICK("b,\"torn", "\"torn", "b,\"a\"b", "b,\"a\nb\"c", "b,"));
            if (document->input.bytes[document->input.size - 1] == ',')
                put_bytes(&document->input, "", 1);
            put(&document->input, line_end);
        }
        struct text key = random_word("x;");
        struct text record = key;
        put(&record, ",");
        put_cell(&record, random_word("x \",\n").bytes);
        put(&record, line_end);
        put_record(document, &record, &key);
    }
}

/* A packet socket gives each piece to one read, with no thread and no timing. */
static int send_in_pieces(const struct text *input)
{
    int ends[2];
    SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    size_t longest = 1 + below(40);
    for (size_t at = 0, size, reads = 0; at < input->size; at += size, reads++) {
        size = 1 + below(longest);
        if (size > input->size - at || reads == MAX_READS)
            size = input->size - at;
        SYS(send(ends[1], input->bytes + at, size, MSG_DONTWAIT));
    }
    SYS(close(ends[1]));
    return ends[0];
}

static bool same(const struct text *a, const struct text *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static void read_back(const struct document *document, int seed)
{
    static struct batch batches[2];
    struct text printed = {0};
    struct text keys = {0};
    int fd = send_in_pieces(&document->input);
    struct reader *reader = reader_open(fd, -1, &document->format);
    enum read_result result;
    for (struct batch *batch;
         (result = reader_next(reader, batch = &batches[below(2)])) == READ_BATCH;) {
        if (batch->header.iov_len)
            put_bytes(&printed, batch->header.iov_base, batch->header.iov_len);
        for (size_t i = 0; i < batch->count; i++) {
            put_bytes(&printed, batch->records[i].iov_base, batch->records[i].iov_len);
            put_bytes(&keys, batch->keys[i].data, batch->keys[i].size);
            put_bytes(&keys, &KEY_END, 1);
        }
    }
    REQUIRE(result == READ_END, "seed %d: %s", seed, reader_findings(reader)->error);
    REQUIRE(same(&keys, &document->keys), "seed %d: wrong keys in\n%s", seed,
            document->input.bytes);
    REQUIRE(same(&printed, &document->printed), "seed %d: wrong records in\n%s", seed,
            document->input.bytes);
    reader_close(reader);
    SYS(close(fd));
}

static void (*const writers[])(struct document *) = {write_lines, write_raw, write_csv,
                                                     write_bad_csv};

START_TEST(keys_and_records_come_back)
{
    for (int seed = 0; seed < DOCUMENTS; seed++) {
        random_state = (uint64_t)seed;
        struct document document = {0};
        writers[_i](&document);
        read_back(&document, seed);
    }
}
END_TEST

/* The formats here need nothing of the module, which lies beside the tool. */
const struct formats *load_formats(const char **problem)
{
    *problem = "the test has no module";
    return NULL;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("reader");
    tcase_add_loop_test(add_case(suite, "round trip"), keys_and_records_come_back, 0,
                        LENGTH(writers));
    return suite;
}
