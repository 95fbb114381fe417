// The benchmarks that need no peer, and the helpers of cases.sh.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <functional>
#include <map>
#include <utility>

#include "race.hpp"

constexpr int ROUNDS = 5;

// What no filter of this size can beat: each part of the work alone, on huge pages.
static void limits(uint64_t keys)
{
    constexpr uint64_t SAMPLE = 4000000, AHEAD = 32, PAGE_WORDS = 512;
    evb_info *plan;
    evb_options options = sized(keys);
    must(evb_plan(&options, &plan));
    uint64_t pages = plan->bytes / (8 * PAGE_WORDS);
    auto *words = static_cast<uint64_t *>(aligned_alloc(2 << 20, plan->bytes));
    if (!words || madvise(words, plan->bytes, MADV_HUGEPAGE))
        die("cannot allocate huge pages");
    memset(words, 0, plan->bytes);
    evb_info_free(plan);

    uint64_t sum = 0, next = 0;
    auto line = [&](uint64_t key, int half) {
        uint64_t bits = scramble(scramble(key));
        return words + ((bits >> 32) * pages >> 32) * PAGE_WORDS + half * PAGE_WORDS / 2 +
               (bits >> 5 * half & 31) * 8;
    };
    auto touch = [&]<int LINES, int WRITES>() {
        return seconds([&] {
            for (uint64_t key = next, end = next += SAMPLE; key < end; key++) {
                for (int half = 0; half < LINES; half++) {
                    __builtin_prefetch(line(key + AHEAD, half));
                    uint64_t *at = line(key, half);
                    sum += *at;
                    for (int word = 0; word < WRITES; word++)
                        std::atomic_ref(at[word]) |= key;
                }
            }
        });
    };
    key_maker maker;
    auto hash = [&](key_span batch) {
        for (evb_key key : batch)
            sum += XXH3_64bits(key.data, key.size);
    };
    everbloom usual(options), fast(sized(keys, 1e-4, EVB_FAST));
    usual.name = "usual";
    fast.name = "fast";
    uint64_t added = 0;
    auto add = [&](everbloom &filter) {
        added += SAMPLE;
        return maker.feed(added, SAMPLE, [&](key_span batch) { filter.add_batch(batch); });
    };
    for (everbloom *filter : {&usual, &fast}) {
        filter->make_empty();
        add(*filter); // takes the page faults
    }
    std::pair<const char *, std::function<double()>> parts[] = {
        {"XXH3 of 64 bytes", [&] { return maker.feed(0, SAMPLE, hash); }},
        {"one random cache line, prefetched", [&] { return touch.operator()<1, 0>(); }},
        {"two lines of a page", [&] { return touch.operator()<2, 0>(); }},
        {"one line, 4 atomic ORs", [&] { return touch.operator()<1, 4>(); }},
        {"two lines, 2 atomic ORs in each", [&] { return touch.operator()<2, 2>(); }},
        {"a whole batch add", [&] { return add(usual); }},
        {"a whole batch add, fast", [&] { return add(fast); }},
    };
    std::map<const char *, samples> timings;
    for (int round = 0; round < ROUNDS; round++)
        for (auto &[name, time] : parts)
            timings[name].push_back(1e9 * time() / SAMPLE);
    asm volatile("" : : "r"(sum)); // or the loads and hashes would be optimised away
    print_head({"alone", "ns a key"});
    for (auto &[name, time] : parts)
        printf("| %s | %.1f |\n", name, median(timings[name]));
    free(words);
}

static double add_range(contender &filter, uint64_t first, uint64_t end)
{
    return key_maker().feed(first, end - first, [&](key_span batch) { filter.add_batch(batch); });
}

static void add_in_processes(contender &filter, uint64_t keys, int writers)
{
    for (int i = 0; i < writers; i++) {
        pid_t child = fork();
        if (child < 0)
            die("cannot fork");
        if (!child) {
            add_range(filter, keys * i / writers, keys * (i + 1) / writers);
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status)
            die("a writer failed");
}

// By the wall clock, so forking, making keys and page faults count.
static void processes(uint64_t keys)
{
    everbloom shared(sized(keys));
    shared.name = "shared";
    std::map<int, samples> timings;
    std::map<int, double> error_rates;
    for (int round = 0; round < ROUNDS; round++) {
        for (int writers : {1, 2}) {
            shared.make_empty();
            timings[writers].push_back(seconds([&] { add_in_processes(shared, keys, writers); }));
            expect_keys(shared.filter, keys, 1000000);
            error_rates[writers] += measure_error_rate(shared.filter, 3000000) / ROUNDS;
        }
    }
    print_head({"processes", "bits/key", "error rate", "ns a key", "speed-up"});
    for (auto &[writers, times] : timings)
        printf("| %d | %.2f | %.2e | %.1f | %.2fx |\n", writers, 8.0 * shared.bytes() / keys,
               error_rates[writers], 1e9 * median(times) / keys,
               median(timings[1]) / median(times));
}

static everbloom &enter(race &race, const char *name, evb_options options, evb_kind kind = EVB_AUTO)
{
    options.kind = kind;
    auto made = std::make_unique<everbloom>(options);
    everbloom &filter = *made;
    race.enter(name, std::move(made));
    return filter;
}

static void compare(const std::vector<result> &results)
{
    print_results_head("ns a key (multiple of the first row)");
    for (const result &row : results)
        print_result(row, &row == &results[0] ? nullptr : &results[0]);
}

// Adds are timed on the last twentieth of the keys.
static void growing(uint64_t keys)
{
    uint64_t untimed = keys - keys / 20;
    race race;
    enter(race, "fixed, right-sized", sized(keys));
    everbloom &grown = enter(race, "grown a thousandfold", sized(keys / 1000), EVB_GROWING);
    race.make_empty();

    print_head({"grows at key", "bits/key before", "bits/key after"});
    uint64_t bytes = grown.bytes();
    for (uint64_t added = 0, next; added < untimed; added = next) {
        next = std::min(untimed, added + added / 200 + 1); // finds each growth to within 0.5%
        race.preload(added, next);
        if (uint64_t before = std::exchange(bytes, grown.bytes()); before != bytes)
            printf("| %" PRIu64 " | %.1f | %.1f |\n", next, 8.0 * before / next,
                   8.0 * bytes / next);
    }
    race.add(untimed, keys);
    compare(race.finish(keys));
}

// A growing filter's first segment has a fifth of its error rate.
static void young(uint64_t keys)
{
    race race;
    enter(race, "fixed, of the same shape", sized(keys, 2e-5));
    enter(race, "growing, one segment", sized(keys), EVB_GROWING);
    race.fill(keys - keys / 100);
    compare(race.finish(keys - keys / 100));
}

// Nanoseconds a key, by the number of keys a call.
static void batches_of(const char *name, evb_options options, uint64_t keys)
{
    constexpr uint64_t SAMPLE = 100000;
    constexpr size_t SIZES[] = {1, 2, 3, 4, 8, 32, 256};
    everbloom filter(options);
    filter.name = name;
    filter.make_empty();
    uint64_t added = keys - keys / 5;
    add_range(filter, 0, added);
    std::map<size_t, samples> hit, miss, add;
    key_maker maker;
    bool present[BATCH];
    for (uint64_t round = 0, next = 0; round < 3 * ROUNDS; round++) {
        for (size_t size : SIZES) {
            auto check = [&](key_span keys) {
                if (size == 1)
                    return filter.check_each(keys, present);
                for (size_t i = 0; i < keys.size(); i += size)
                    must(evb_check_many(filter.filter, &keys[i], std::min(size, keys.size() - i),
                                        present));
            };
            auto insert = [&](key_span keys) {
                if (size == 1)
                    return filter.add_each(keys);
                for (size_t i = 0; i < keys.size(); i += size)
                    must(evb_add_many(filter.filter, &keys[i], std::min(size, keys.size() - i),
                                      present));
            };
            uint64_t step = added / SAMPLE, few = keys / 1000;
            hit[size].push_back(1e9 * maker.feed(++next % step, SAMPLE, check, step) / SAMPLE);
            miss[size].push_back(1e9 * maker.feed(NEVER_ADDED + next * SAMPLE, SAMPLE, check) /
                                 SAMPLE);
            add[size].push_back(1e9 * maker.feed(added, few, insert) / few);
            added += few;
        }
    }
    print_head({name, "single", "2", "3", "4", "8", "32", "256"});
    for (auto [row, times] : {std::pair{"hit", &hit}, {"miss", &miss}, {"add", &add}}) {
        printf("| %s |", row);
        for (size_t size : SIZES)
            printf(" %.1f |", median((*times)[size]));
        printf("\n");
    }
}

static void batches(uint64_t keys)
{
    evb_options growing = sized(keys / 1000);
    growing.kind = EVB_GROWING;
    batches_of("fixed", sized(keys), keys);
    batches_of("fast", sized(keys, 1e-4, EVB_FAST), keys);
    batches_of("grown", growing, keys);
}

// The expiring filter is in steady use: it has had half its capacity in each of three half TTLs.
static void kinds(uint64_t keys)
{
    constexpr unsigned TTL_SECONDS = 40;
    evb_options with_ttl = sized(keys);
    with_ttl.ttl_ms = 1000 * TTL_SECONDS;
    race race;
    enter(race, "fixed", sized(keys));
    enter(race, "counting", sized(keys), EVB_COUNTING);
    everbloom &expiring = enter(race, "expiring", with_ttl);
    race.make_empty();
    add_range(expiring, 2 * NEVER_ADDED, 2 * NEVER_ADDED + keys / 2);
    sleep(TTL_SECONDS / 2);
    race.preload(0, keys / 2);
    sleep(TTL_SECONDS / 2);
    race.add(keys / 2, keys);
    compare(race.finish(keys));
}

static void allow(uint64_t keys)
{
    race race;
    enter(race, "empty allow-list", sized(keys));
    everbloom &listed = enter(race, "100,000 keys allowed", sized(keys));
    race.make_empty();
    key_maker().feed(2 * NEVER_ADDED, 100000, [&](key_span batch) {
        must(evb_allow_add(listed.filter, batch.data(), batch.size(), nullptr));
    });
    race.add(0, keys);
    compare(race.finish(keys));
}

template <uint64_t FIRST> static void print_urls(uint64_t count)
{
    key_maker().feed(FIRST, count, [](key_span batch) {
        for (evb_key key : batch)
            printf("%.*s\n", (int)key.size, (const char *)key.data);
    });
}

static void create_filters(uint64_t count)
{
    evb_options options = sized(1000);
    for (uint64_t i = 0; i < count; i++)
        must(evb_create(store(), ("filter-" + std::to_string(i)).c_str(), &options, 0, nullptr));
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)(uint64_t)> commands = {
        {"limits", limits},
        {"processes", processes},
        {"growing", growing},
        {"young", young},
        {"batches", batches},
        {"kinds", kinds},
        {"allow", allow},
        {"urls", print_urls<0>},
        {"strangers", print_urls<NEVER_ADDED>},
        {"filters", create_filters},
    };
    if (argc != 3 || !commands.contains(argv[1]))
        die("usage: store COMMAND NUMBER");
    commands.at(argv[1])(number(argv[2]));
}
