// Dynamic filters in steady churn: their sizes, and their speed beside a counting filter.
#include "bench.hpp"

#include <dlfcn.h>

#include <random>
#include <utility>

constexpr uint64_t TTL_MS = 86400000;
static uint64_t skipped_ms;

// The library's time of day moves with the keys, so that a TTL of a day takes seconds.
extern "C" int clock_gettime(clockid_t clock, timespec *time) noexcept
{
    static auto *real = (decltype(clock_gettime) *)dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    if (clock == CLOCK_REALTIME)
        *time = {time_t(1800000000 + skipped_ms / 1000), 0};
    return result;
}

using keys_call = int(evb_filter *, const evb_key *, size_t, bool *);

// Holds the keys from `oldest` to `next`. Old ones are removed or, with a TTL, left to expire.
struct churn {
    std::string name;
    uint64_t keys;
    bool timed;
    evb_filter *filter = nullptr;
    key_maker maker;
    uint64_t oldest = 0, next = 0, elapsed_ms = 0, trues = 0;
    double worst_bytes = 0; // a key, while it is over 64 MB

    churn(std::string name, evb_kind kind, uint64_t keys, uint64_t capacity, bool timed)
        : name(name), keys(keys), timed(timed)
    {
        evb_options options = sized(capacity);
        options.kind = kind;
        options.ttl_ms = timed ? TTL_MS : 0;
        skipped_ms = 0;
        must(evb_create(store(), name.c_str(), &options, EVB_OPEN_NO_SYNC, &filter));
    }
    churn(const churn &) = delete;
    ~churn()
    {
        must(evb_close(filter));
        must(evb_drop(store(), name.c_str()));
    }

    // Returns nanoseconds a key.
    double call(keys_call *use, uint64_t first, uint64_t count, uint64_t step = 1)
    {
        bool answers[BATCH];
        double spent = 0;
        skipped_ms = elapsed_ms;
        trues = 0;
        auto ask = [&](key_span batch) {
            spent += seconds([&] { must(use(filter, batch.data(), batch.size(), answers)); });
            trues += std::count(answers, answers + batch.size(), true);
        };
        maker.feed(first, count, ask, step);
        return 1e9 * spent / count;
    }

    double remove(uint64_t count)
    {
        return call(evb_remove_many, (oldest += count) - count, count);
    }

    double add(uint64_t count, bool time_passes = true)
    {
        double ns = call(evb_add_many, (next += count) - count, count);
        elapsed_ms += time_passes ? TTL_MS * count / keys : 0;
        return ns;
    }

    void run(double lifetimes, bool time_passes = true)
    {
        uint64_t slice = keys / 1000;
        for (int i = 0; i < lifetimes * 1000; i++) {
            if (next - oldest + slice > keys && timed)
                oldest += slice;
            else if (next - oldest + slice > keys)
                remove(slice);
            add(slice, time_passes);
            if (bytes() > 64e6)
                worst_bytes = std::max(worst_bytes, bytes() / (next - oldest));
        }
    }

    double bytes()
    {
        return figures_of(filter).bytes;
    }

    // With a TTL, a key that was a false positive when it came was never stored.
    double hit(uint64_t count, uint64_t offset)
    {
        uint64_t step = (next - oldest) / count;
        double ns = call(evb_check_many, oldest + offset % step, count, step);
        if (trues < count - (timed ? count / 5000 + 5 : 0))
            die(name + " lost a key");
        return ns;
    }
};

static void print_size(const char *title, churn &filter, double bytes)
{
    filter.hit(filter.keys / 50, 0);
    filter.call(evb_check_many, NEVER_ADDED, 10000000);
    printf("| %s | %.2f | %.1f | %.1e |\n", title, bytes, 8 * bytes, filter.trues / 1e7);
}

static void sizes(uint64_t keys)
{
    print_head({"Size", "bytes/key", "bits/key", "error rate"});
    for (bool timed : {false, true}) {
        churn given("given", EVB_DYNAMIC, keys, keys, timed);
        given.run(5);
        print_size(timed ? "A TTL and a capacity" : "A capacity", given, given.bytes() / keys);
    }
    for (bool timed : {false, true}) {
        churn growing("growing", EVB_DYNAMIC, keys, 0, timed);
        growing.run(4);
        if (timed)
            print_size("A TTL and no capacity: the most, at the start of a steady flow", growing,
                       std::exchange(growing.worst_bytes, 0));
        growing.run(1);
        print_size(timed ? "The same, in its fifth TTL" : "No capacity: the most", growing,
                   growing.worst_bytes);
    }
    churn burst("burst", EVB_DYNAMIC, keys, 0, true);
    burst.run(1, false);
    print_size("The same, the most in one burst", burst, burst.worst_bytes);
}

static void speed(uint64_t keys)
{
    constexpr int ROUNDS = 25, COLUMNS = 4;
    churn filters[] = {{"Counting", EVB_COUNTING, keys, keys, false},
                       {"Dynamic", EVB_DYNAMIC, keys, keys, false},
                       {"Dynamic, with a TTL", EVB_DYNAMIC, keys, keys, true},
                       {"Dynamic, no capacity", EVB_DYNAMIC, keys, 0, false},
                       {"Dynamic, with a TTL and no capacity", EVB_DYNAMIC, keys, 0, true}};
    samples times[std::size(filters)][COLUMNS];
    for (churn &filter : filters)
        filter.run(figures_of(filter.filter).capacity ? 3 : 4);
    uint64_t sample = keys / 50;
    for (int round = 0; round < ROUNDS; round++) {
        for (churn &filter : filters) {
            samples *own = times[&filter - filters];
            own[0].push_back(filter.hit(sample, round));
            own[1].push_back(filter.call(evb_check_many, NEVER_ADDED + round * sample, sample));
            own[3].push_back(filter.remove(sample));
            own[2].push_back(filter.add(sample));
        }
    }
    print_head(
        {"ns a key (times as fast as counting)", "bits/key", "hit", "miss", "add", "remove"});
    for (churn &filter : filters) {
        printf("| %s | %.1f |", filter.name.c_str(), 8 * filter.bytes() / keys);
        for (int column = 0; column < COLUMNS; column++) {
            double ns = median(times[&filter - filters][column]);
            printf(" %.1f (%.2fx) |", ns, median(times[0][column]) / ns);
        }
        printf("\n");
    }
}

static void print_uuids(uint64_t count)
{
    std::mt19937_64 draw;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t high = draw(), low = draw();
        printf("%08lx-%04lx-4%03lx-%04lx-%012lx\n", high >> 32, high >> 16 & 0xffff, high & 0xfff,
               0x8000 | low >> 50, low & 0xffffffffffff);
    }
}

int main(int argc, char **argv)
{
    std::string job = argc == 3 ? argv[1] : "";
    if (job != "sizes" && job != "speed" && job != "uuids")
        die("usage: dynamic sizes|speed|uuids KEYS");
    (job == "sizes" ? sizes : job == "speed" ? speed : print_uuids)(number(argv[2]));
}
