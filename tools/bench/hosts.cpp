// evb_check_hosts() on URLs, against evb_check_many() on their hosts and parents, ready made.
// usage: hosts DOMAINS KEYS, with a real domain on each line of the file.
#include <fstream>

#include "bench.hpp"

constexpr size_t URLS = 200000;

// Texts that lie one after another, as in a log.
struct packed {
    std::string bytes;
    std::vector<evb_key> keys;

    void append(const std::string &text)
    {
        bytes += text;
        keys.push_back({nullptr, text.size()});
    }

    void seal()
    {
        const char *at = bytes.data();
        for (evb_key &key : keys)
            at = (const char *)(key.data = at) + key.size;
    }
};

struct workload {
    packed urls, labels;

    template <class Host> explicit workload(Host host_of)
    {
        for (size_t i = 0; i < URLS; i++) {
            std::string host = host_of(i);
            const char *scheme = scramble(i + 2 * URLS) % 4 ? "https://" : "http://";
            urls.append(scheme + host + "/catalogue/" + std::to_string(i) + "/item.html?from=a");
            size_t at = 0;
            do
                labels.append(host.substr(at));
            while ((at = host.find('.', at) + 1));
        }
        urls.seal();
        labels.seal();
    }
};

template <class Check> static double time_batches(const packed &texts, Check check)
{
    bool present[BATCH];
    return seconds([&] {
        for (size_t done = 0; done < texts.keys.size(); done += BATCH)
            must(check(&texts.keys[done], std::min(BATCH, texts.keys.size() - done), present));
    });
}

static void compare(const char *list, evb_filter *filter, const char *hosts, const workload &work)
{
    samples urls, labels, ratios;
    for (int round = 0; round < 21; round++) {
        urls.push_back(time_batches(work.urls, [&](auto keys, size_t count, bool *present) {
            return evb_check_hosts(filter, keys, count, present, nullptr);
        }));
        labels.push_back(time_batches(work.labels, [&](auto keys, size_t count, bool *present) {
            return evb_check_many(filter, keys, count, present);
        }));
        ratios.push_back(urls.back() / labels.back());
    }
    printf("| %s | %s | %.1f | %.1f | %.2f |\n", list, hosts, median(urls) * 1e9 / URLS,
           median(labels) * 1e9 / URLS, median(ratios));
}

static evb_filter *make_list(const char *name, evb_options options, const packed &listed)
{
    evb_filter *filter;
    if (options.kind == EVB_STATIC) {
        evb_builder *builder;
        must(evb_builder_open(store(), name, &options, 0, 0, &builder));
        must(evb_builder_add(builder, listed.keys.data(), listed.keys.size()));
        must(evb_builder_finish(builder, 1, nullptr, nullptr));
        evb_builder_close(builder);
        must(evb_open(store(), name, 0, &filter));
        return filter;
    }
    must(evb_create(store(), name, &options, EVB_OPEN_NO_SYNC, &filter));
    must(evb_add_many(filter, listed.keys.data(), listed.keys.size(), nullptr));
    key_maker().feed(0, options.capacity - listed.keys.size(), [&](key_span batch) {
        must(evb_add_many(filter, batch.data(), batch.size(), nullptr));
    });
    return filter;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        die("usage: hosts DOMAINS KEYS");
    std::vector<std::string> domains;
    packed listed; // every tenth, so that most URLs pass
    std::ifstream file(argv[1]);
    for (std::string line; getline(file, line); domains.push_back(line))
        if (domains.size() % 10 == 0)
            listed.append(line);
    if (domains.empty())
        die("the file has no domains");
    listed.seal();

    const char *const starts[] = {"", "www.", "cdn.", "static.eu."};
    workload real([&](size_t i) {
        return starts[scramble(i) >> 62] + domains[scramble(i + URLS) % domains.size()];
    });
    workload alike([](size_t i) { return "www.site" + std::to_string(100000 + i) + ".com"; });

    uint64_t few = listed.keys.size(), many = std::max<uint64_t>(number(argv[2]), few);
    print_head({"List", "Hosts", "URL, ns", "Its labels, ns", "Ratio"});
    for (auto [name, options] : {std::pair{"Static, in the cache", static_sized(few)},
                                 {"Fixed, in the cache", sized(few)},
                                 {"Fast, in the cache", sized(few, 1e-4, EVB_FAST)},
                                 {"Fixed, large", sized(many)}}) {
        evb_filter *filter = make_list(name, options, listed);
        compare(name, filter, "real", real);
        compare(name, filter, "all of one shape", alike);
        must(evb_close(filter));
    }
}
