// Times filters against each other. They take turns, so that noise falls on all alike.
#pragma once

#include <memory>

#include "bench.hpp"

struct contender {
    std::string name;
    virtual ~contender() = default;
    virtual void make_empty() = 0;
    virtual uint64_t bytes() = 0;
    virtual bool finish_build() // false unless its adds only gather keys for a build
    {
        return false;
    }
    virtual void add_each(key_span keys) = 0;
    virtual void check_each(key_span keys, bool *present) = 0;
    virtual void add_batch(key_span keys)
    {
        add_each(keys);
    }
    virtual void check_batch(key_span keys, bool *present)
    {
        check_each(keys, present);
    }
};

// Adds always ask whether the key was new, which is the most that a caller can ask.
struct everbloom : contender {
    evb_options options;
    unsigned open_flags;
    evb_filter *filter = nullptr;
    bool is_new[BATCH];

    everbloom(const evb_options &options, unsigned flags = 0) : options(options), open_flags(flags)
    {
    }
    ~everbloom() override
    {
        discard();
    }
    void discard()
    {
        if (!filter)
            return;
        must(evb_close(filter));
        must(evb_drop(store(), name.c_str()));
    }
    void make_empty() override
    {
        discard();
        must(evb_create(store(), name.c_str(), &options, open_flags | EVB_OPEN_NO_SYNC, &filter));
    }
    uint64_t bytes() override
    {
        return figures_of(filter).bytes;
    }
    void add_each(key_span keys) override
    {
        for (evb_key key : keys)
            must(evb_add(filter, key.data, key.size, is_new));
    }
    void check_each(key_span keys, bool *present) override
    {
        for (evb_key key : keys)
            must(evb_check(filter, key.data, key.size, present++));
    }
    void add_batch(key_span keys) override
    {
        must(evb_add_many(filter, keys.data(), keys.size(), is_new));
    }
    void check_batch(key_span keys, bool *present) override
    {
        must(evb_check_many(filter, keys.data(), keys.size(), present));
    }
};

struct static_everbloom : everbloom {
    evb_builder *builder = nullptr;

    using everbloom::everbloom;
    void make_empty() override
    {
        evb_builder_close(builder);
        must(evb_builder_open(store(), name.c_str(), &options, 0, EVB_REPLACE, &builder));
    }
    void add_each(key_span keys) override
    {
        add_batch(keys);
    }
    void add_batch(key_span keys) override
    {
        must(evb_builder_add(builder, keys.data(), keys.size()));
    }
    bool finish_build() override
    {
        must(evb_builder_finish(builder, 2, nullptr, nullptr));
        evb_builder_close(builder);
        must(evb_open(store(), name.c_str(), open_flags | EVB_OPEN_READ_ONLY, &filter));
        must(evb_warm(filter));
        return true;
    }
};

struct result {
    static constexpr int COLUMNS = 7;
    std::string name;
    double bits_per_key, error_rate;
    double ns[COLUMNS];
};

inline void print_results_head(const char *title)
{
    print_head({title, "bits/key", "error rate", "batch hit", "batch miss", "batch add",
                "single hit", "single miss", "single add", "whole fill"});
}

// With a base, each time is also shown as a multiple of the base's.
inline void print_times(const result &row, const result *base)
{
    for (int column = 0; column < result::COLUMNS; column++) {
        if (row.ns[column])
            printf(" %.1f", row.ns[column]);
        if (row.ns[column] && base)
            printf(" (%.2fx)", row.ns[column] / base->ns[column]);
        printf(" |");
    }
    printf("\n");
}

inline void print_result(const result &row, const result *base = nullptr, const char *quote = "")
{
    printf("| %s%s%s | %.2f | %.2e |", quote, row.name.c_str(), quote, row.bits_per_key,
           row.error_rate);
    print_times(row, base);
}

class race
{
  public:
    explicit race(size_t key_bytes = URL_BYTES) : maker(key_bytes)
    {
    }

    void enter(const std::string &name, std::unique_ptr<contender> filter)
    {
        filter->name = name;
        lanes.emplace_back().filter = std::move(filter);
    }

    void make_empty()
    {
        for (lane &lane : lanes)
            make_empty(lane);
    }

    // Each round adds one slice of the keys. A small filter would leave the cache between its
    // turns, so it gets all of them each round.
    void fill(uint64_t keys)
    {
        if (keys > 2 * BATCH_SAMPLE) {
            make_empty();
            add(0, keys);
            return;
        }
        for (int round = 0; round < ROUNDS; round++) {
            for (lane &lane : lanes) {
                make_empty(lane);
                time_adds(lane, 0, keys);
            }
        }
    }

    // These adds count towards the whole fill only.
    void preload(uint64_t first, uint64_t end)
    {
        for (lane &lane : lanes) {
            auto batch = [&](key_span keys) { lane.filter->add_batch(keys); };
            lane.fill_seconds += maker.feed(first, end - first, batch);
            lane.filled += end - first;
        }
    }

    void add(uint64_t first, uint64_t end)
    {
        auto edge = [&](int round) { return first + (end - first) * round / ROUNDS; };
        for (int round = 0; round < ROUNDS; round++)
            for (lane &lane : lanes)
                time_adds(lane, edge(round), edge(round + 1));
    }

    // Checks filters that hold the keys below `keys`, and returns all the medians.
    std::vector<result> finish(uint64_t keys)
    {
        for (lane &lane : lanes) {
            bool built = false;
            lane.fill_seconds += seconds([&] { built = lane.filter->finish_build(); });
            if (built)
                lane.batch.add = lane.single.add = {0};
        }
        for (int round = 0; round < ROUNDS; round++) {
            for (lane &lane : lanes) {
                time_checks(lane, round, keys, BATCH_SAMPLE, &contender::check_batch, lane.batch);
                time_checks(lane, round, keys, SINGLE_SAMPLE, &contender::check_each, lane.single);
            }
        }
        std::vector<result> results;
        for (lane &lane : lanes)
            results.push_back(
                {lane.filter->name,
                 8.0 * lane.filter->bytes() / keys,
                 1.0 * lane.false_positives / lane.strangers,
                 {median(lane.batch.hit), median(lane.batch.miss), median(lane.batch.add),
                  median(lane.single.hit), median(lane.single.miss), median(lane.single.add),
                  1e9 * lane.fill_seconds / lane.filled}});
        return results;
    }

  private:
    static constexpr int ROUNDS = 15;
    static constexpr uint64_t BATCH_SAMPLE = 1000000, SINGLE_SAMPLE = 100000;

    struct timings {
        samples hit, miss, add;
    };

    struct lane {
        std::unique_ptr<contender> filter;
        timings batch, single;
        double fill_seconds = 0; // making the filter and every batch add, page faults included
        uint64_t filled = 0, strangers = 0, false_positives = 0;
    };

    static void make_empty(lane &lane)
    {
        lane.fill_seconds = seconds([&] { lane.filter->make_empty(); });
        lane.filled = 0;
    }

    // The single adds come in the middle, so that both sorts meet an equally full filter.
    void time_adds(lane &lane, uint64_t first, uint64_t end)
    {
        auto batch = [&](key_span keys) { lane.filter->add_batch(keys); };
        auto single = [&](key_span keys) { lane.filter->add_each(keys); };
        uint64_t singles = std::min(SINGLE_SAMPLE, (end - first) / 4);
        uint64_t batched = end - first - singles, half = batched / 2;
        double spent = maker.feed(first, half, batch);
        lane.single.add.push_back(1e9 * maker.feed(first + half, singles, single) / singles);
        spent += maker.feed(first + half + singles, batched - half, batch);
        lane.batch.add.push_back(1e9 * spent / batched);
        lane.fill_seconds += spent;
        lane.filled += batched;
    }

    void time_checks(lane &lane, int round, uint64_t keys, uint64_t sample,
                     void (contender::*check)(key_span, bool *), timings &timings)
    {
        bool present[BATCH];
        uint64_t found = 0;
        double spent = 0;
        auto ask = [&](key_span batch) {
            spent += seconds([&] { (*lane.filter.*check)(batch, present); });
            found += std::count(present, present + batch.size(), true);
        };
        // Hits are spread over old and new keys, and start elsewhere for the two sample sizes.
        uint64_t hits = std::min(sample, keys), step = keys / hits;
        maker.feed(scramble(round + sample) % step, hits, ask, step);
        if (found != hits)
            die(lane.filter->name + " lost a key");
        timings.hit.push_back(1e9 * spent / hits);

        found = spent = 0;
        maker.feed(NEVER_ADDED + lane.strangers, sample, ask);
        timings.miss.push_back(1e9 * spent / sample);
        lane.strangers += sample;
        lane.false_positives += found;
    }

    key_maker maker;
    std::vector<lane> lanes;
};
