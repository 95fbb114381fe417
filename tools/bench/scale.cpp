// Costs that should not grow with an allow-list, a store or a number of threads.
#include "bench.hpp"

#include <barrier>
#include <fcntl.h>
#include <filesystem>
#include <functional>
#include <map>
#include <thread>
#include <unistd.h>

namespace
{

constexpr int REPEATS = 21;

// Microseconds for each job, at the usual size and then at ten times it.
class table
{
  public:
    void note(const std::string &job, double elapsed)
    {
        if (!times.contains(job))
            jobs.push_back(job);
        times[job].push_back(elapsed * 1e6);
    }

    // `prepare` is not timed.
    void repeat(
        const std::string &job, const std::function<void()> &work,
        const std::function<void()> &prepare = [] {})
    {
        samples runs;
        for (int run = 0; run < REPEATS; run++) {
            prepare();
            runs.push_back(seconds(work));
        }
        note(job, median(runs));
    }

    void print(const char *what, uint64_t usual)
    {
        print_head(
            {what, std::to_string(usual).c_str(), std::to_string(usual * 10).c_str(), "ratio"});
        for (const std::string &job : jobs) {
            const samples &both = times[job];
            printf("| %s | %.2f | %.2f | %.2f |\n", job.c_str(), both[0], both[1],
                   both[1] / both[0]);
        }
    }

  private:
    std::vector<std::string> jobs;
    std::map<std::string, samples> times;
};

evb_filter *create(const std::string &name, const evb_options &options)
{
    evb_filter *filter;
    must(evb_create(store(), name.c_str(), &options, EVB_OPEN_NO_SYNC, &filter));
    return filter;
}

void check_once(evb_filter *filter)
{
    bool present;
    must(evb_check(filter, "key", 3, &present));
}

void open_and_check(const std::string &name)
{
    evb_filter *filter;
    must(evb_open(store(), name.c_str(), EVB_OPEN_READ_ONLY, &filter));
    check_once(filter);
    must(evb_close(filter));
}

void allow_another(evb_filter *filter)
{
    static uint64_t next;
    next++;
    evb_key key{&next, sizeof next};
    must(evb_allow_add(filter, &key, 1, nullptr));
}

void allow_list(table &costs, uint64_t size)
{
    constexpr unsigned TTL_MS = 100;
    evb_options options = sized(1000);
    options.kind = EVB_EXPIRING;
    options.ttl_ms = TTL_MS;
    evb_filter *writer = create("listed", options), *reader;
    must(evb_close(create("other", sized(1000))));
    std::vector<std::string> urls;
    key_maker().feed(0, size, [&](key_span batch) {
        for (evb_key key : batch)
            urls.emplace_back((const char *)key.data, key.size);
    });
    std::vector<evb_key> keys;
    for (const std::string &url : urls)
        keys.push_back({url.data(), url.size()});

    costs.note("loading, a key",
               seconds([&] { must(evb_allow_add(writer, keys.data(), size, nullptr)); }) / size);
    must(evb_open(store(), "listed", EVB_OPEN_READ_ONLY, &reader));
    costs.repeat("one edit", [&] { allow_another(writer); });
    costs.repeat(
        "a reader's next check", [&] { check_once(reader); }, [&] { allow_another(writer); });
    costs.repeat("opening it", [] { open_and_check("listed"); });
    costs.repeat(
        "a time step", [&] { must(evb_add(writer, "key", 3, nullptr)); },
        [&] { std::this_thread::sleep_for(std::chrono::milliseconds(TTL_MS)); });
    costs.repeat("opening another filter", [] { open_and_check("other"); });
    must(evb_close(reader));
    must(evb_close(writer));
    must(evb_drop(store(), "listed"));
    must(evb_drop(store(), "other"));
}

void evict_segments()
{
    sync();
    for (const auto &file : std::filesystem::directory_iterator(getenv("EVERBLOOM_STORE"))) {
        if (file.path().extension() != ".seg")
            continue;
        int fd = open(file.path().c_str(), O_RDONLY);
        if (posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
            die("cannot evict " + file.path().string());
        close(fd);
    }
}

// A large store takes so long to make that the kernel may have dropped some of it meanwhile. So
// both sizes are listed with no header in the page cache, and then with all.
void list_filters(table &costs, uint64_t size)
{
    auto list = [] {
        auto ignore = [](void *, const char *, const evb_info *, const char *) { return 0; };
        must(evb_list(store(), ignore, nullptr));
    };
    samples cold, cached;
    for (int run = 0; run < 3; run++) {
        evict_segments();
        cold.push_back(seconds(list));
        cached.push_back(seconds(list));
    }
    costs.note("`list` from the disk, a filter", median(cold) / size);
    costs.note("`list` from the page cache, a filter", median(cached) / size);
}

void many_filters(table &costs, uint64_t size)
{
    static uint64_t made;
    auto make = [] { must(evb_close(create(std::to_string(made++), sized(100)))); };
    while (made < size)
        make();
    costs.repeat("opening one", [] { open_and_check("0"); });
    costs.repeat("creating one", make);
    costs.repeat("dropping one", [] { must(evb_drop(store(), std::to_string(--made).c_str())); });
    std::string copy = getenv("EVERBLOOM_STORE") + std::to_string(size);
    for (const char *job : {"a first `mirror`, a filter", "the next `mirror`, a filter"})
        costs.note(job, seconds([&] { must(evb_mirror(store(), copy.c_str(), nullptr)); }) / size);
    list_filters(costs, size);
}

void many_threads(table &costs, uint64_t size)
{
    evb_filter *shared = create("shared", sized(1000)), *editor;
    must(evb_open(store(), "shared", EVB_OPEN_NO_SYNC, &editor));
    std::barrier meeting(size + 1);
    std::vector<std::jthread> threads;
    for (uint64_t i = 0; i < size; i++)
        threads.emplace_back([&] {
            for (int run = 0; run < REPEATS; run++) {
                meeting.arrive_and_wait();
                check_once(shared);
                meeting.arrive_and_wait();
            }
        });
    samples runs;
    for (int run = 0; run < REPEATS; run++) {
        allow_another(editor);
        runs.push_back(seconds([&] {
            meeting.arrive_and_wait();
            meeting.arrive_and_wait();
        }));
    }
    costs.note("waking and checking after an edit, a thread", median(runs) / size);
    threads.clear();
    must(evb_close(editor));
    must(evb_close(shared));
    must(evb_drop(store(), "shared"));
}

void compare(const char *what, uint64_t usual, void (*measure)(table &, uint64_t))
{
    table costs;
    measure(costs, usual);
    measure(costs, usual * 10);
    costs.print(what, usual);
    fflush(stdout);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: scale FILTERS");
    compare("µs, with keys allowed:", 100000, allow_list);
    compare("µs, with threads on a handle:", 20, many_threads);
    compare("µs, with filters in the store:", number(argv[1]), many_filters);
}
