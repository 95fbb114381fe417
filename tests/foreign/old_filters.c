#include "old_filters.h"

#include <signal.h>
#include <sys/mman.h>

#include "base/digest.h"
#include "layout/murmur.h"

const struct recipe RECIPES[] = {
    {"guava", GUAVA, 0, 1, 1280, 4, 0},
    {"guava", GUAVA, NARROW, 1, 1344, 5, 0},
    {"guava-long", GUAVA, 0, 1, 1280, 4, 0},
    {"guava-int", GUAVA, NARROW, 1, 1280, 4, 0},
    {"go-bloom", GO_BLOOM, 0, 1, 1301, 6, 0},
    {"go-bloom", GO_BLOOM, NOT_SWAPPED, 1, 1301, 6, 0},
    {"dcso", DCSO, 0, 1, 1301, 4, 0},
    {"redisbloom", REDIS_DUMP, NARROW, 2, 701, 3, 0},
    {"redisbloom", REDIS_DUMP, NARROW, 2, 1024, 3, 1},
    {"redisbloom", REDIS_DUMP, 0, 2, 1024, 3, 2},
    {"redisbloom", REDIS_DUMP, NARROW, 2, 701, 3, 3},
    {"redisbloom", REDIS_DUMP, 0, 3, 500, 3, 4},
    {"redisbloom", REDIS_DUMP, WITH_LZF, 2, 2001, 1, 4},
    {"redisbloom", REDIS_SCANDUMP, NARROW, 2, 1024, 3, 1},
    {"redisbloom", REDIS_SCANDUMP, 0, 2, 701, 3, 3},
    {"redisbloom", REDIS_SCANDUMP, 0, 3, 500, 3, 4},
    {"pybloom", PYBLOOM, 0, 1, 301, 4, 0},
    {"pybloom", PYBLOOM, WITH_XXH3, 1, 201, 8, 0},
    {"pybloom", PYBLOOM, 0, 1, 151, 10, 0},            /* SHA-1 */
    {"pybloom", PYBLOOM, 0, 1, 131, 16, 0},            /* SHA-256 */
    {"pybloom", PYBLOOM, 0, 1, 111, 24, 0},            /* SHA-384 */
    {"pybloom", PYBLOOM, 0, 1, 71, 70, 0},             /* SHA-512, with three salts */
    {"pybloom", PYBLOOM_SCALABLE, 0, 5, 41, 7, 0},     /* from MD5 to SHA-256 */
    {"pybloom", PYBLOOM_SCALABLE, 0, 2, 32767, 1, 0}}; /* words of 2 bytes, then of 4 */
const int RECIPE_COUNT = LENGTH(RECIPES);

static bool is_pybloom(const struct recipe *recipe)
{
    return recipe->library <= PYBLOOM_SCALABLE;
}

static unsigned power_of(const struct recipe *recipe)
{
    bool redis = recipe->library == REDIS_DUMP || recipe->library == REDIS_SCANDUMP;
    return redis && !(recipe->bits & (recipe->bits - 1)) ? (unsigned)__builtin_ctzll(recipe->bits)
                                                         : 0;
}

static uint64_t bits_of(const struct recipe *recipe, unsigned link)
{
    return recipe->bits + (power_of(recipe) ? 0 : 3 * link);
}

static uint64_t pybloom_bit(uint64_t bits, unsigned probes, bool xxh3, evb_key key, unsigned probe)
{
    size_t width = bits >= UINT64_C(1) << 31 ? 8 : bits >= 1 << 15 ? 4 : 2;
    size_t all = width * probes;
    enum digest digest = all > 48   ? DIGEST_SHA512
                         : all > 32 ? DIGEST_SHA384
                         : all > 20 ? DIGEST_SHA256
                         : all > 16 ? DIGEST_SHA1
                         : xxh3     ? DIGEST_XXH3
                                    : DIGEST_MD5;
    size_t size = digest_bytes(digest);
    uint32_t number = (uint32_t)(probe * width / size);
    unsigned char salt[MAX_DIGEST_BYTES];
    unsigned char hash[MAX_DIGEST_BYTES];
    OK(digest_load());
    digest_of(digest, (evb_key){&number, 4}, (evb_key){0}, salt);
    digest_of(digest, (evb_key){salt, size}, key, hash);
    uint64_t word = 0;
    memcpy(&word, hash + probe * width % size, width);
    return probe * bits + word % bits;
}

static void murmur3(evb_key key, uint64_t *hash)
{
    struct murmur3 state = murmur3_begin(key);
    murmur3_end(&state, hash);
}

static uint64_t guava_value(const struct recipe *recipe, evb_key key, unsigned probe)
{
    long long number = 0;
    if (strcmp(recipe->from, "guava") != 0) {
        char text[32] = "";
        memcpy(text, key.data, key.size);
        number = strtoll(text, NULL, 10);
        key = (evb_key){&number, strcmp(recipe->from, "guava-int") == 0 ? 4 : 8};
    }
    uint64_t hash[2];
    murmur3(key, hash);
    if (!(recipe->traits & NARROW))
        return (hash[0] + probe * hash[1]) << 1 >> 1;
    int32_t sum = (int32_t)((uint32_t)hash[0] + (probe + 1) * (uint32_t)(hash[0] >> 32));
    return (uint64_t)(sum < 0 ? ~sum : sum);
}

static uint64_t go_value(evb_key key, unsigned probe)
{
    uint64_t hash[4];
    struct bytes longer = {0};
    append(&longer, key.data, key.size);
    append(&longer, "\1", 1);
    murmur3(key, hash);
    murmur3((evb_key){longer.data, longer.size}, hash + 2);
    free(longer.data);
    return hash[probe % 2] + probe * hash[(const int[]){2, 3, 3, 2}[probe % 4]];
}

static uint64_t dcso_value(evb_key key, unsigned probe)
{
    const uint64_t prime = UINT64_C(18446744073709551557);
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < key.size; i++)
        hash = hash * UINT64_C(1099511628211) ^ ((const unsigned char *)key.data)[i];
    hash %= prime;
    for (unsigned i = 0; i <= probe; i++)
        hash = hash * UINT64_C(18446744073709550147) % prime;
    return hash;
}

static uint64_t redis_value(const struct recipe *recipe, evb_key key, uint64_t probe)
{
    if (recipe->traits & NARROW) {
        uint32_t first = murmur2_32(key, 0x9747b28c);
        uint64_t sum = first + probe * murmur2_32(key, first);
        return recipe->version ? sum : (uint32_t)sum;
    }
    uint64_t first = murmur2_64(key, UINT64_C(0xc6a4a7935bd1e995));
    return first + probe * murmur2_64(key, first);
}

static uint64_t bit_of(const struct recipe *recipe, unsigned link, evb_key key, unsigned probe)
{
    uint64_t bits = bits_of(recipe, link);
    switch (recipe->library) {
    case GUAVA:
        return guava_value(recipe, key, probe) % bits ^ 56;
    case GO_BLOOM:
        return go_value(key, probe) % bits ^ (recipe->traits & NOT_SWAPPED ? 0 : 56);
    case DCSO:
        return dcso_value(key, probe) % bits;
    case REDIS_DUMP:
    case REDIS_SCANDUMP:
        return redis_value(recipe, key, probe) % bits;
    default:
        return pybloom_bit(bits, recipe->probes + link, recipe->traits & WITH_XXH3, key, probe);
    }
}

bool old_holds(const struct old_filter *old, evb_key key)
{
    for (unsigned link = 0; link < old->recipe.links; link++) {
        bool all = true;
        for (unsigned probe = 0; all && probe < old->recipe.probes + link; probe++) {
            uint64_t bit = bit_of(&old->recipe, link, key, probe);
            all = old->links[link].data[bit / 8] >> bit % 8 & 1;
        }
        if (all)
            return true;
    }
    return false;
}

static size_t room_for(size_t size)
{
    return (size_t)2 << (63 - __builtin_clzll(size | 1));
}

void append(struct bytes *bytes, const void *data, size_t size)
{
    if (!size)
        return;
    if (!bytes->data || room_for(bytes->size + size) > room_for(bytes->size))
        bytes->data = realloc(bytes->data, room_for(bytes->size + size));
    REQUIRE(bytes->data, "out of memory");
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static void put(struct bytes *bytes, uint64_t value, size_t size)
{
    append(bytes, &value, size);
}

static void put_big(struct bytes *bytes, uint64_t value, size_t size)
{
    while (size--)
        put(bytes, value >> 8 * size, 1);
}

static void put_double(struct bytes *bytes, double value)
{
    append(bytes, &value, sizeof value);
}

static void put_length(struct bytes *bytes, uint64_t length)
{
    if (length < 1 << 14) {
        put_big(bytes, length < 64 ? length : length | 0x4000, length < 64 ? 1 : 2);
        return;
    }
    put(bytes, length >> 32 ? 0x81 : 0x80, 1);
    put_big(bytes, length, length >> 32 ? 8 : 4);
}

static void put_field(struct bytes *bytes, uint64_t value)
{
    put(bytes, 2, 1);
    put_length(bytes, value);
}

/* Repeats at distances of every sort, and runs of plain bytes of every length. */
static struct bytes pack_lzf(struct bytes plain)
{
    static const size_t DISTANCES[] = {8192, 1, 300, 2, 16, 15};
    struct bytes packed = {0};
    for (size_t at = 0, size = 0, turn = 0; at < plain.size; at += size, turn++) {
        size_t distance = DISTANCES[turn % LENGTH(DISTANCES)];
        for (size = 0; at >= distance && size < 264 && at + size < plain.size &&
                       plain.data[at + size] == plain.data[at + size - distance];)
            size++;
        if (size < 3) {
            size = 1 + turn % 32 < plain.size - at ? 1 + turn % 32 : plain.size - at;
            put(&packed, size - 1, 1);
            append(&packed, plain.data + at, size);
            continue;
        }
        put(&packed, (size < 9 ? size - 2 : 7) << 5 | (distance - 1) >> 8, 1);
        put(&packed, size - 9, size >= 9);
        put(&packed, distance - 1, 1);
    }
    return packed;
}

static void put_string(struct bytes *file, struct bytes string, bool lzf)
{
    struct bytes stored = lzf ? pack_lzf(string) : string;
    put(file, 5, 1);
    if (lzf) {
        put(file, 0xc3, 1);
        put_length(file, stored.size);
    }
    put_length(file, string.size);
    append(file, stored.data, stored.size);
    if (lzf)
        free(stored.data);
}

void end_dump(struct bytes *dump)
{
    put(dump, 12, 2);
    uint64_t crc = 0;
    for (size_t i = 0; i < dump->size; i++) {
        crc ^= dump->data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (-(crc & 1) & UINT64_C(0x95ac9329ac4bc9b5));
    }
    put(dump, crc, 8);
}

static uint64_t count_in(const struct recipe *recipe, unsigned link, uint64_t keys)
{
    return (keys + recipe->links - 1 - link) / recipe->links;
}

static void save_dump(struct old_filter *old, uint64_t keys)
{
    const struct recipe *recipe = &old->recipe;
    struct bytes *file = &old->file;
    append(file, "\x07\x81\x30\x16\xe5\xa2\x89\xbe\xf8", 9);
    put(file, recipe->version, 1);
    put_field(file, keys);
    put_field(file, recipe->links);
    if (recipe->version >= 2)
        put_field(file, recipe->traits & NARROW ? 0 : 4);
    if (recipe->version >= 4)
        put_field(file, 2);
    for (unsigned link = 0; link < recipe->links; link++) {
        put_field(file, OLD_CAPACITY);
        put(file, 4, 1);
        put_double(file, OLD_RATE);
        put_field(file, recipe->probes + link);
        put(file, 4, 1);
        put_double(file, ((double)bits_of(recipe, link) + 0.5) / OLD_CAPACITY);
        if (recipe->version) {
            put_field(file, power_of(recipe) ? 0 : bits_of(recipe, link));
            put_field(file, power_of(recipe));
        }
        put_string(file, old->links[link], recipe->traits & WITH_LZF);
        put_field(file, count_in(recipe, link, keys));
    }
    put(file, 0, 1);
    end_dump(file);
}

static void save_scandump(struct old_filter *old, uint64_t keys)
{
    const struct recipe *recipe = &old->recipe;
    struct bytes *header = &old->first_chunk;
    put(header, keys, 8);
    put(header, recipe->links, 4);
    put(header, recipe->traits & NARROW ? 0 : 4, 4);
    put(header, 2, recipe->version >= 3 ? 4 : 0);
    for (unsigned link = 0; link < recipe->links; link++) {
        put(header, old->links[link].size, 8);
        put(header, power_of(recipe) ? 0 : bits_of(recipe, link), 8);
        put(header, count_in(recipe, link, keys), 8);
        put_double(header, OLD_RATE);
        put_double(header, 10);
        put(header, recipe->probes + link, 4);
        put(header, OLD_CAPACITY, recipe->version >= 4 ? 8 : 4);
        put(header, power_of(recipe), 1);
        append(&old->file, old->links[link].data, old->links[link].size);
    }
}

static void save_pybloom(struct old_filter *old, uint64_t keys)
{
    const struct recipe *recipe = &old->recipe;
    struct bytes *file = &old->file;
    if (recipe->library == PYBLOOM_SCALABLE) {
        put(file, 4, 4);
        put_double(file, 0.9);
        put(file, OLD_CAPACITY, 8);
        put_double(file, OLD_RATE);
        put(file, recipe->links, 4);
        for (unsigned link = 0; link < recipe->links; link++)
            put(file, 40 + old->links[link].size, 8);
    }
    for (unsigned link = 0; link < recipe->links; link++) {
        put_double(file, OLD_RATE);
        put(file, recipe->probes + link, 8);
        put(file, bits_of(recipe, link), 8);
        put(file, OLD_CAPACITY, 8);
        put(file, count_in(recipe, link, keys), 8);
        append(file, old->links[link].data, old->links[link].size);
    }
}

static void save_single(struct old_filter *old, uint64_t keys)
{
    const struct recipe *recipe = &old->recipe;
    struct bytes *file = &old->file;
    if (recipe->library == GUAVA) {
        put(file, !(recipe->traits & NARROW), 1);
        put(file, recipe->probes, 1);
        put_big(file, recipe->bits / 64, 4);
    } else if (recipe->library == GO_BLOOM) {
        put_big(file, recipe->bits, 8);
        put_big(file, recipe->probes, 8);
        (recipe->traits & NOT_SWAPPED ? put : put_big)(file, recipe->bits, 8);
    } else {
        put(file, 1, 8);
        put(file, OLD_CAPACITY, 8);
        put_double(file, OLD_RATE);
        put(file, recipe->probes, 8);
        put(file, recipe->bits, 8);
        put(file, keys, 8);
    }
    append(file, old->links[0].data, old->links[0].size);
}

/* Into memory that a test need not free. */
static void keep(struct bytes *bytes)
{
    unsigned char *made = bytes->data;
    if (made)
        bytes->data = memcpy(shared_memory(bytes->size), made, bytes->size);
    free(made);
}

struct old_filter *make_old(struct recipe recipe, uint64_t keys)
{
    struct old_filter *old = shared_memory(sizeof *old + recipe.links * sizeof *old->links);
    *old = (struct old_filter){.recipe = recipe, .links = (struct bytes *)(old + 1)};
    for (unsigned link = 0; link < recipe.links; link++) {
        uint64_t bits = bits_of(&recipe, link);
        size_t size = is_pybloom(&recipe) ? ((recipe.probes + link) * bits + 7) / 8
                      : recipe.library == REDIS_DUMP && !recipe.version ? (bits + 7) / 8
                                                                        : (bits + 63) / 64 * 8;
        old->links[link].size = size;
        old->links[link].data =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(old->links[link].data != MAP_FAILED, "out of memory");
    }
    evb_key *list = make_keys(DECIMAL_KEYS, 0, keys + 1);
    for (uint64_t i = 0; recipe.links && i < keys; i++) {
        unsigned link = (unsigned)(i % recipe.links);
        for (unsigned probe = 0; probe < recipe.probes + link; probe++) {
            uint64_t bit = bit_of(&recipe, link, list[i], probe);
            old->links[link].data[bit / 8] |= (unsigned char)(1 << bit % 8);
        }
    }
    free(list);
    (is_pybloom(&recipe)                ? save_pybloom
     : recipe.library == REDIS_DUMP     ? save_dump
     : recipe.library == REDIS_SCANDUMP ? save_scandump
                                        : save_single)(old, keys);
    keep(&old->file);
    keep(&old->first_chunk);
    return old;
}

evb_import_options options_for(const struct old_filter *old)
{
    evb_import_options options = EVB_IMPORT_INIT;
    options.from = old->recipe.from;
    options.first_chunk = (evb_key){old->first_chunk.data, old->first_chunk.size};
    return options;
}

int import_bytes(struct bytes bytes, evb_import_options options, unsigned flags)
{
    int fd = memfd_create("old", 0);
    SYS(write(fd, "before", 6));
    REQUIRE(!bytes.size || pwrite(fd, bytes.data, bytes.size, 6) == (ssize_t)bytes.size, "%m");
    int code = evb_import_from(the_store, "old", fd, &options, flags);
    close(fd);
    return code;
}

struct pipe_feed {
    struct bytes bytes;
    int ends[2];
};

static void feed(int index, void *context)
{
    (void)index;
    const struct pipe_feed *pipe_feed = context;
    (void)signal(SIGPIPE, SIG_IGN);
    close(pipe_feed->ends[0]);
    (void)!write(pipe_feed->ends[1], pipe_feed->bytes.data, pipe_feed->bytes.size);
}

int import_piped(struct bytes bytes, evb_import_options options)
{
    struct pipe_feed pipe_feed = {bytes, {0}};
    SYS(pipe(pipe_feed.ends));
    pid_t feeder = start_worker(feed, 0, &pipe_feed);
    close(pipe_feed.ends[1]);
    int code = evb_import_from(the_store, "old", pipe_feed.ends[0], &options, EVB_REPLACE);
    close(pipe_feed.ends[0]);
    await_worker(feeder);
    return code;
}

void import_old(const struct old_filter *old)
{
    close_the_filter();
    OK(import_bytes(old->file, options_for(old), EVB_REPLACE));
    the_filter = open_filter(the_store, "old");
}
