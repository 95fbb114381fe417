// What every benchmark needs: keys, a clock, medians and filters in $EVERBLOOM_STORE.
#pragma once

#include <everbloom.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <vector>

using key_span = std::span<const evb_key>;
using samples = std::vector<double>;

constexpr size_t BATCH = 4096;
constexpr size_t URL_BYTES = 64;
constexpr uint64_t NEVER_ADDED = uint64_t{1} << 62; // keys from this number on

[[noreturn]] inline void die(const std::string &message)
{
    fprintf(stderr, "%s\n", message.c_str());
    exit(2);
}

inline void must(int code)
{
    if (code)
        die(evb_last_error());
}

inline double number(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0))
        die(std::string("not a positive number: ") + text);
    return value;
}

template <class Work> double seconds(Work work)
{
    auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(samples values)
{
    std::ranges::sort(values);
    return values[values.size() / 2];
}

// One to one, so different numbers give different keys.
inline uint64_t scramble(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}

// Numbered keys: URLs with 16 letters for a host name, or those letters alone. They are made a
// batch at a time, so any number of them fits in the processor's cache.
class key_maker
{
  public:
    static constexpr size_t LETTERS = 16;

    explicit key_maker(size_t size = URL_BYTES) : letters_at(size == URL_BYTES ? 8 : 0)
    {
        if (size != URL_BYTES && size != LETTERS)
            die("keys have 16 or 64 bytes");
        for (size_t i = 0; i < BATCH; i++)
            text.append("https://................example.com/catalogue/products/item.html", size);
        for (size_t i = 0; i < BATCH; i++)
            keys.push_back({&text[i * size], size});
    }

    // Calls `use` with each batch of the keys first, first + step, ... Returns the seconds in it.
    template <class Use> double feed(uint64_t first, uint64_t count, Use use, uint64_t step = 1)
    {
        double total = 0;
        for (uint64_t done = 0; done < count; done += BATCH) {
            key_span batch(keys.data(), std::min<uint64_t>(BATCH, count - done));
            for (size_t i = 0; i < batch.size(); i++)
                spell(first + (done + i) * step, (char *)batch[i].data + letters_at);
            total += seconds([&] { use(batch); });
        }
        return total;
    }

  private:
    static void spell(uint64_t key_number, char *to)
    {
        constexpr uint64_t NIBBLES = 0x0f0f0f0f0f0f0f0f, ALL_A = 0x6161616161616161;
        uint64_t bits = scramble(key_number);
        uint64_t low = (bits & NIBBLES) + ALL_A, high = (bits >> 4 & NIBBLES) + ALL_A;
        memcpy(to, &low, sizeof low);
        memcpy(to + sizeof low, &high, sizeof high);
    }

    size_t letters_at;
    std::string text;
    std::vector<evb_key> keys;
};

inline evb_store *store()
{
    static evb_store *opened;
    if (!getenv("EVERBLOOM_STORE"))
        die("start benchmarks with tools/bench/run, which gives them a store of their own");
    if (!opened)
        must(evb_store_open(nullptr, 0, &opened));
    return opened;
}

inline evb_options sized(uint64_t capacity, double error_rate = 1e-4, unsigned flags = 0)
{
    evb_options options = EVB_OPTIONS_INIT;
    options.capacity = capacity;
    options.error_rate = error_rate;
    options.flags = flags;
    return options;
}

inline evb_options static_sized(uint64_t keys, double error_rate = 1e-4)
{
    evb_options options = sized(keys, error_rate);
    options.kind = EVB_STATIC;
    return options;
}

inline evb_info figures_of(evb_filter *filter)
{
    evb_info *info;
    must(evb_describe(filter, 0, &info));
    evb_info figures = *info;
    figures.name = figures.mark = nullptr;
    figures.files = nullptr;
    evb_info_free(info);
    return figures;
}

inline uint64_t count_present(evb_filter *filter, uint64_t first, uint64_t count, uint64_t step = 1)
{
    bool present[BATCH];
    uint64_t found = 0;
    auto check = [&](key_span batch) {
        must(evb_check_many(filter, batch.data(), batch.size(), present));
        found += std::count(present, present + batch.size(), true);
    };
    key_maker().feed(first, count, check, step);
    return found;
}

// Ends the run unless a sample of the keys below `keys` is all there.
inline void expect_keys(evb_filter *filter, uint64_t keys, uint64_t sample)
{
    sample = std::min(sample, keys);
    if (count_present(filter, 0, sample, keys / sample) != sample)
        die("a key was lost");
}

inline double measure_error_rate(evb_filter *filter, uint64_t sample)
{
    return 1.0 * count_present(filter, NEVER_ADDED, sample) / sample;
}

// The head of a Markdown table: every benchmark prints rows for docs/performance.md.
inline void print_head(std::initializer_list<const char *> columns)
{
    std::string names = "|", rule = "|";
    for (std::string column : columns) {
        names += " " + column + " |";
        rule += rule == "|" ? " --- |" : " ---: |";
    }
    printf("\n%s\n%s\n", names.c_str(), rule.c_str());
}
