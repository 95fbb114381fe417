// The work whose instructions callgrind counts: everything inside the function `counted`.
#include "race.hpp"

[[gnu::noinline]] void counted(everbloom &filter, key_span keys, bool *present)
{
    present ? filter.check_batch(keys, present) : filter.add_batch(keys);
    asm volatile(""); // or a jump would leave this function before the work is done
}

int main(int argc, char **argv)
{
    if (argc != 4)
        die("usage: instructions KEYS default|fast|static hit|miss|add");
    uint64_t keys = number(argv[1]);
    std::string layout = argv[2], work = argv[3];
    auto filter =
        layout == "static"
            ? std::make_unique<static_everbloom>(static_sized(keys))
            : std::make_unique<everbloom>(sized(keys, 1e-4, layout == "fast" ? EVB_FAST : 0));
    filter->name = layout + "-" + work;
    filter->make_empty();
    if (work == "add")
        must(evb_begin_adds(&filter->filter, 1)); // the first add would commit to the catalog
    key_maker().feed(0, keys, [&](key_span batch) {
        work == "add" ? counted(*filter, batch, nullptr) : filter->add_batch(batch);
    });
    filter->finish_build();
    bool present[BATCH];
    if (work != "add")
        key_maker().feed(work == "hit" ? 0 : NEVER_ADDED, keys,
                         [&](key_span batch) { counted(*filter, batch, present); });
    expect_keys(filter->filter, keys, BATCH);
}
