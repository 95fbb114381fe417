/* The input is a URL. SIMD must look up the same keys, and a host name's key must be among them. */
#include "host/lookups.h"
#include "target.h"

static bool same(evb_key one, evb_key other)
{
    return one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct lookups plain, fast;
    size_t hostless = 0;
    gather_lookups(&plain, &(evb_key){data, size}, 1, SIMD_NONE, &hostless);
    gather_lookups(&fast, &(evb_key){data, size}, 1, processor_simd(), &hostless);
    assert(plain.texts == 1 && fast.texts == 1 && plain.count == fast.count);
    for (size_t i = 0; i < plain.count; i++)
        assert(plain.keys[i].size <= EVB_MAX_HOST && same(plain.keys[i], fast.keys[i]));

    char name[EVB_MAX_HOST + 1];
    if (evb_host_name(data, size, name) == 0) {
        evb_key key = {name, strlen(name)};
        gather_lookups(&fast, &key, 1, processor_simd(), &hostless);
        assert(fast.count && same(fast.keys[0], key));
    }
    return 0;
}
