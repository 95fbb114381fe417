// Large filters on disk: loading, warming up, and checks that miss the page cache.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cinttypes>
#include <map>

#include "bench.hpp"

constexpr int ROUNDS = 3;
constexpr double GB = 1e9, PAGE_BYTES = 4096;
constexpr char NAME[] = "large";

// What the kernel has read, and dirtied for writing, for this process.
struct traffic {
    double read, written;
};

static traffic traffic_so_far()
{
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return {512.0 * usage.ru_inblock, 512.0 * usage.ru_oublock};
}

static evb_filter *open_to_read()
{
    evb_filter *filter;
    must(evb_open(store(), NAME, EVB_OPEN_READ_ONLY, &filter));
    return filter;
}

static evb_info figures()
{
    evb_filter *filter = open_to_read();
    evb_info info = figures_of(filter);
    must(evb_close(filter));
    return info;
}

static int open_file()
{
    evb_filter *filter = open_to_read();
    evb_info *info;
    must(evb_describe(filter, 0, &info));
    int fd = open(info->files[0], O_RDONLY);
    if (fd < 0)
        die("cannot open the filter's file");
    evb_info_free(info);
    must(evb_close(filter));
    return fd;
}

// Only pages that are synced and not mapped can leave the cache, so no handle may be open.
static void evict()
{
    int fd = open_file();
    if (posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
        die("cannot evict the filter's file");
    close(fd);
}

struct load_cost {
    double seconds, written, temporary = 0;
};

static double build_static(const evb_options &options, uint64_t buffer_bytes)
{
    evb_builder *builder;
    must(evb_builder_open(store(), NAME, &options, buffer_bytes, 0, &builder));
    key_maker().feed(0, options.capacity, [&](key_span batch) {
        must(evb_builder_add(builder, batch.data(), batch.size()));
    });
    must(evb_builder_finish(builder, 2, nullptr, nullptr));
    double temporary = evb_builder_state(builder)->temporary_bytes;
    evb_builder_close(builder);
    return temporary;
}

// By the wall clock: making the file and the keys, loading and the final sync.
static load_cost load_filter(const evb_options &options, uint64_t buffer_bytes)
{
    double before = traffic_so_far().written;
    double temporary = 0;
    double spent = seconds([&] {
        if (options.kind == EVB_STATIC) {
            temporary = build_static(options, buffer_bytes);
            return;
        }
        evb_filter *filter;
        evb_loader *loader;
        must(evb_create(store(), NAME, &options, 0, &filter));
        must(evb_loader_open(filter, buffer_bytes, &loader));
        uint64_t done = 0;
        key_maker().feed(0, options.capacity, [&](key_span batch) {
            must(evb_loader_add(loader, batch.data(), batch.size()));
            if ((done += batch.size()) % (1 << 30) == 0)
                fprintf(stderr, "%.1f billion keys\n", done / 1e9);
        });
        must(evb_loader_close(loader));
        must(evb_sync(filter));
        must(evb_close(filter));
    });
    return {spent, traffic_so_far().written - before, temporary};
}

static void load(bool is_static, uint64_t most_keys, uint64_t buffer_bytes)
{
    struct row {
        samples ns, written, error_rate;
        double bytes;
    };
    std::map<uint64_t, row> rows = {{most_keys / 10, {}}, {most_keys, {}}};
    for (int round = 0; round < ROUNDS; round++) {
        for (auto &[keys, row] : rows) {
            load_cost cost =
                load_filter(is_static ? static_sized(keys) : sized(keys), buffer_bytes);
            row.ns.push_back(1e9 * cost.seconds / keys);
            row.written.push_back(cost.written);
            evb_filter *filter = open_to_read();
            must(evb_warm(filter));
            expect_keys(filter, keys, 1000000);
            row.error_rate.push_back(measure_error_rate(filter, 10000000));
            row.bytes = figures_of(filter).bytes;
            must(evb_close(filter));
            must(evb_drop(store(), NAME));
        }
    }
    print_head({"keys", "bits/key", "error rate", "size, GB", "written, GB", "ns a key"});
    for (auto &[keys, row] : rows)
        printf("| %g million | %.2f | %.2e | %.2f | %.2f | %.1f (%.2fx) |\n", keys / 1e6,
               8 * row.bytes / keys, median(row.error_rate), row.bytes / GB,
               median(row.written) / GB, median(row.ns),
               median(row.ns) / median(rows.begin()->second.ns));
}

static void static_sizes(uint64_t keys)
{
    print_head({"error rate asked for", "default, bits/key", "static, bits/key", "measured rate"});
    for (double rate : {1e-2, 1e-3, 1e-4, 1e-6, 1e-9}) {
        evb_options usual = sized(keys, rate);
        evb_info *plan;
        must(evb_plan(&usual, &plan));
        load_filter(static_sized(keys, rate), 0);
        evb_filter *filter = open_to_read();
        expect_keys(filter, keys, keys);
        printf("| %g | %.2f | %.2f | %.2e |\n", rate, 8.0 * plan->bytes / keys,
               8.0 * figures_of(filter).bytes / keys, measure_error_rate(filter, 10 * keys));
        evb_info_free(plan);
        must(evb_close(filter));
        must(evb_drop(store(), NAME));
    }
}

static void read_file()
{
    std::vector<char> buffer(1 << 20);
    int fd = open_file();
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    for (ssize_t got; (got = read(fd, buffer.data(), buffer.size()));)
        if (got < 0)
            die("cannot read the filter's file");
    close(fd);
}

// Leaves the filter in the store, for cold().
static void warm(bool is_static, uint64_t keys)
{
    load_filter(is_static ? static_sized(keys) : sized(keys), 0);
    samples reading, warming;
    double error_rate = 0;
    for (int round = 0; round < ROUNDS; round++) {
        evict();
        reading.push_back(seconds(read_file));
        evict();
        evb_filter *filter = open_to_read();
        warming.push_back(seconds([&] {
            must(evb_warm(filter));
            expect_keys(filter, keys, 100000); // would crawl if the warm-up had left pages out
        }));
        error_rate = measure_error_rate(filter, 10000000);
        must(evb_close(filter));
    }
    double bytes = figures().bytes;
    printf("\n%g million keys in %.2f GB: %.2f bits/key, error rate %.2e.\n", keys / 1e6,
           bytes / GB, 8 * bytes / keys, error_rate);
    print_head({"from a cold cache", "GB/s"});
    printf("| reading the file in order | %.2f |\n", bytes / GB / median(reading));
    printf("| `evb_warm` | %.2f (%.2fx) |\n", bytes / GB / median(warming),
           median(reading) / median(warming));
    evict();
}

// Runs under a memory cap, which the long run fills several times over.
static void cold(uint64_t cap_bytes)
{
    evb_info info = figures();
    uint64_t pages = info.bytes / PAGE_BYTES, sample = pages / 25 + 1, first = 0;
    struct row {
        const char *name;
        uint64_t checks;
        bool single;
        samples us = {}, pages = {};
    } rows[] = {
        {"single", sample, true}, {"batch", sample, false}, {"batch, long run", pages, false}};
    for (int round = 0; round < ROUNDS; round++) {
        for (row &row : rows) {
            evict();
            evb_filter *filter = open_to_read();
            bool present[BATCH];
            double before = traffic_so_far().read;
            double spent = key_maker().feed(first, row.checks, [&](key_span batch) {
                if (row.single)
                    for (size_t i = 0; i < batch.size(); i++)
                        must(evb_check(filter, batch[i].data, batch[i].size, &present[i]));
                else
                    must(evb_check_many(filter, batch.data(), batch.size(), present));
                if (std::count(present, present + batch.size(), false))
                    die("a key was lost");
            });
            first += row.checks;
            row.us.push_back(1e6 * spent / row.checks);
            row.pages.push_back((traffic_so_far().read - before) / PAGE_BYTES / row.checks);
            must(evb_close(filter));
        }
    }
    printf("\nThe same filter, with memory capped at %.2f GB:\n", cap_bytes / GB);
    print_head({"from a cold cache", "checks", "pages read a check", "µs a check", "speed-up"});
    for (row &row : rows)
        printf("| %s | %" PRIu64 " | %.2f | %.1f | %.1fx |\n", row.name, row.checks,
               median(row.pages), median(row.us), median(rows[0].us) / median(row.us));
}

// Prints each figure as soon as it is known, since the run is long.
static void headline(uint64_t keys, uint64_t buffer_bytes, uint64_t strangers)
{
    load_cost cost = load_filter(static_sized(keys), buffer_bytes);
    double bytes = figures().bytes;
    print_head({"64-byte URLs at 1e-4, static", "one run"});
    printf("| keys | %g billion |\n", keys / 1e9);
    printf("| size | %.2f GB, %.2f bits/key |\n", bytes / GB, 8 * bytes / keys);
    printf("| build, with a buffer of %.1f GB | %.0f s, %.1f ns a key |\n", buffer_bytes / GB,
           cost.seconds, 1e9 * cost.seconds / keys);
    printf("| temporary files at their peak | %.1f GB |\n", cost.temporary / GB);

    evict();
    evb_filter *filter;
    double reopening = seconds([&] {
        filter = open_to_read();
        expect_keys(filter, keys, 1);
    });
    printf("| reopening and a first check, cold | %.1f ms |\n", 1e3 * reopening);
    uint64_t sample = std::min(keys, strangers / 10 + 1);
    uint64_t missed = sample - count_present(filter, 0, sample, keys / sample);
    printf("| misses in %" PRIu64 " of the keys | %" PRIu64 " |\n", sample, missed);
    uint64_t wrong = count_present(filter, NEVER_ADDED, strangers);
    printf("| error rate | %.2e (%" PRIu64 " of %" PRIu64 ") |\n", 1.0 * wrong / strangers, wrong,
           strangers);
    must(evb_close(filter));
    if (missed)
        die("keys were lost");
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    std::string command = argc > 1 ? argv[1] : "";
    if ((command == "load" || command == "build") && (argc == 3 || argc == 4))
        load(command == "build", number(argv[2]), argc == 4 ? number(argv[3]) : 0);
    else if ((command == "warm" || command == "warm-static") && argc == 3)
        warm(command != "warm", number(argv[2]));
    else if (command == "sizes" && argc == 3)
        static_sizes(number(argv[2]));
    else if (command == "cold" && argc == 3)
        cold(number(argv[2]));
    else if (command == "headline" && argc == 5)
        headline(number(argv[2]), number(argv[3]), number(argv[4]));
    else
        die("usage: disk load|build KEYS [BUFFER] | warm|warm-static|sizes KEYS | cold CAP | "
            "headline KEYS BUFFER SAMPLE");
}
