// everbloom against Boost.Bloom and libbloom, with every filter in memory.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bloom.h>
#include <sys/mman.h>

#include <boost/bloom.hpp>
#include <cmath>
#include <functional>
#include <set>

#include "race.hpp"

using namespace boost::bloom;

static uint64_t capacity;
static double error_rate;

struct xxh3 {
    using is_avalanching = std::true_type; // or Boost would mix the hash again
    BOOST_FORCEINLINE uint64_t operator()(const evb_key &key) const
    {
        return XXH3_64bits(key.data, key.size);
    }
};

// Huge pages, or else what the default allocator gives.
template <class T> struct page_allocator {
    using value_type = T;
    static constexpr size_t HUGE_PAGE = 2 << 20;
    bool huge;

    T *allocate(size_t size)
    {
        if (!huge)
            return std::allocator<T>().allocate(size);
        size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
        void *memory = aligned_alloc(HUGE_PAGE, size);
        if (!memory || madvise(memory, size, MADV_HUGEPAGE))
            die("cannot allocate huge pages");
        return static_cast<T *>(memory);
    }
    void deallocate(T *memory, size_t size)
    {
        huge ? free(memory) : std::allocator<T>().deallocate(memory, size);
    }
    bool operator==(const page_allocator &) const = default;
};

template <size_t K, class Subfilter, size_t Stride = 0> struct boost_bloom : contender {
    using filter_type = filter<evb_key, K, Subfilter, Stride, xxh3, page_allocator<unsigned char>>;
    filter_type bits;

    explicit boost_bloom(bool huge) : bits(page_allocator<unsigned char>{huge})
    {
    }
    void make_empty() override
    {
        bits.reset(capacity, error_rate);
    }
    uint64_t bytes() override
    {
        return bits.capacity() / 8;
    }
    [[gnu::flatten]] void add_each(key_span keys) override
    {
        for (const evb_key &key : keys)
            bits.insert(key);
    }
    [[gnu::flatten]] void check_each(key_span keys, bool *present) override
    {
        for (const evb_key &key : keys)
            *present++ = bits.may_contain(key);
    }
    [[gnu::flatten]] void add_batch(key_span keys) override
    {
        bits.insert(keys.begin(), keys.end());
    }
    [[gnu::flatten]] void check_batch(key_span keys, bool *present) override
    {
        bits.may_contain(keys.begin(), keys.end(),
                         [&](const evb_key &, bool found) { *present++ = found; });
    }
};

// It has no batch calls, and counts bits in an int.
struct libbloom : contender {
    bloom bits = {};

    static bool fits()
    {
        return capacity * -log(error_rate) / (M_LN2 * M_LN2) <= INT_MAX;
    }
    void make_empty() override
    {
        bloom_free(&bits);
        if (!fits() || bloom_init(&bits, capacity, error_rate))
            die("libbloom cannot make a filter of this size");
    }
    uint64_t bytes() override
    {
        return bits.bytes;
    }
    void add_each(key_span keys) override
    {
        for (evb_key key : keys)
            bloom_add(&bits, key.data, key.size);
    }
    void check_each(key_span keys, bool *present) override
    {
        for (evb_key key : keys)
            *present++ = bloom_check(&bits, key.data, key.size) == 1;
    }
};

struct entrant {
    std::string name;
    std::function<std::unique_ptr<contender>()> make;
    bool surveyed = false;
};

template <class Layout> static void offer(std::vector<entrant> &all, std::string name)
{
    using filter_type = typename Layout::filter_type;
    std::erase(name, ' ');
    // A survey leaves out layouts that suit a far stricter or looser rate.
    double best_k = -log2(error_rate), classic_bits = capacity * best_k / M_LN2;
    bool suits = filter_type::k * filter_type::subfilter::k < best_k + 3 &&
                 filter_type::capacity_for(capacity, error_rate) < 3 * classic_bits;
    all.push_back({name, [] { return std::make_unique<Layout>(true); }, suits});
    all.push_back({name + ":4k", [] { return std::make_unique<Layout>(false); }});
}

// A Boost layout is named by its template arguments: K, the subfilter and perhaps the stride.
static std::vector<entrant> entrants()
{
    auto ours = [](unsigned flags, unsigned open_flags) {
        return [=] {
            return std::make_unique<everbloom>(sized(capacity, error_rate, flags), open_flags);
        };
    };
    std::vector<entrant> all = {
        {"everbloom", ours(0, 0)},
        {"everbloom:fast", ours(EVB_FAST, 0), true},
        {"everbloom:static",
         [] { return std::make_unique<static_everbloom>(static_sized(capacity, error_rate)); },
         true},
        {"everbloom:4k", ours(0, EVB_OPEN_SMALL_PAGES)},
        {"everbloom:compact", ours(EVB_COMPACT, 0)},
        {"everbloom:plain", ours(0, EVB_OPEN_PLAIN_C)},
        {"libbloom", [] { return std::make_unique<libbloom>(); }, libbloom::fits()},
    };
#define LAYOUT(...) offer<boost_bloom<__VA_ARGS__>>(all, #__VA_ARGS__)
#include "layouts.hpp"
    return all;
}

// A peer is a group of filters, and in each column has the time of its fastest.
struct peer {
    const char *title;
    std::function<bool(const result &)> includes;
};

static void print_peer(const peer &peer, const std::vector<result> &results,
                       std::set<const result *> &winners)
{
    result best = {};
    std::set<double> sizes, rates;
    for (int column = 0; column < result::COLUMNS; column++) {
        const result *fastest = nullptr;
        for (const result &row : results)
            if (peer.includes(row) && (!fastest || row.ns[column] < fastest->ns[column]))
                fastest = &row;
        if (!fastest)
            return;
        best.ns[column] = fastest->ns[column];
        sizes.insert(fastest->bits_per_key);
        rates.insert(fastest->error_rate);
        winners.insert(fastest);
    }
    printf("| %s | %.2f", peer.title, *sizes.begin());
    if (sizes.size() > 1)
        printf(" to %.2f", *sizes.rbegin());
    printf(" | %.2e", *rates.begin());
    if (rates.size() > 1)
        printf(" to %.2e", *rates.rbegin());
    printf(" |");
    print_times(best, &results[0]);
}

// Into a fresh filter, whose first page faults count, up to the flush and without a sync.
static double time_loader(unsigned flags, size_t key_bytes)
{
    everbloom loaded(sized(capacity, error_rate, flags));
    loaded.name = "loaded";
    samples times;
    for (int round = 0; round < 5; round++) {
        loaded.make_empty();
        evb_loader *loader;
        double spent = seconds([&] { must(evb_loader_open(loaded.filter, 0, &loader)); });
        spent += key_maker(key_bytes).feed(0, capacity, [&](key_span keys) {
            must(evb_loader_add(loader, keys.data(), keys.size()));
        });
        spent += seconds([&] { must(evb_loader_close(loader)); });
        times.push_back(1e9 * spent / capacity);
    }
    return median(times);
}

static void report(const std::vector<result> &results, bool winners_only)
{
    const result &ours = results[0];
    auto is_boost = [](const result &row) { return isdigit(row.name[0]); };
    auto has = [](const char *part) {
        return [=](const result &row) { return row.name.find(part) != std::string::npos; };
    };
    auto is_small = [&](const result &row) {
        return is_boost(row) && row.bits_per_key <= 1.05 * ours.bits_per_key;
    };
    const peer peers[] = {
        {"Boost.Bloom, fastest within 5% more memory", is_small},
        {"Boost.Bloom, fastest at any size", is_boost},
        {"Boost.Bloom, classic within 5% more memory",
         [&](const result &row) { return is_small(row) && has("block<uint8_t,1>")(row); }},
        {"libbloom", has("libbloom")},
    };
    std::set<const result *> winners;
    print_results_head("ns a key (multiple of ours)");
    print_result(ours);
    for (const result &row : results)
        if (row.name == "everbloom:fast" || row.name == "everbloom:static")
            print_result(row, &ours);
    for (const peer &peer : peers)
        print_peer(peer, results, winners);

    print_results_head("by layout");
    for (const result &row : results)
        if (!winners_only || winners.contains(&row))
            print_result(row, nullptr, "`");
}

int main(int argc, char **argv)
{
    if (argc < 4)
        die("usage: memory KEYS ERROR-RATE KEY-BYTES [RIVAL...]");
    capacity = number(argv[1]);
    error_rate = number(argv[2]);
    race race(number(argv[3]));
    std::vector<entrant> all = entrants();
    race.enter(all[0].name, all[0].make());
    for (const entrant &entrant : all)
        if (argc == 4 && entrant.surveyed)
            race.enter(entrant.name, entrant.make());
    for (std::string name : std::span(argv + 4, argv + argc)) {
        auto found = std::ranges::find(all, name, &entrant::name);
        if (found == all.end())
            die("no filter is named " + name);
        race.enter(name, found->make());
    }
    printf("\n%g million keys of %s bytes at %s:\n", capacity / 1e6, argv[3], argv[2]);
    race.fill(capacity);
    report(race.finish(capacity), argc == 4);
    print_head({"bulk load", "ns a key"});
    printf("| everbloom | %.1f |\n", time_loader(0, number(argv[3])));
    printf("| everbloom:fast | %.1f |\n", time_loader(EVB_FAST, number(argv[3])));
}
