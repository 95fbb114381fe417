/* The layout is that of LMDB's data format 1 (every 0.9 release) on a 64-bit machine. */
#include "local/storage/catalog_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "layout/geometry.h"

#define LMDB_MAGIC 0xBEEFC0DEU
#define NO_ROOT UINT64_MAX

enum {
    BRANCH = 1,
    LEAF = 2,
    OVERFLOW = 4,
    META = 8
};
enum {
    BIG_DATA = 1,
    INTEGER_KEYS = 8,
    TREE_FLAGS = 0x7e,
    MAX_DEPTH = 32,
    MAX_KEY = 511
};
enum {
    FREE_TREE,
    MAIN_TREE
};

struct page_head {
    uint64_t number;
    uint16_t unused;
    uint16_t flags;
    uint16_t lower; /* in an overflow page, these two hold its length in pages */
    uint16_t upper;
};

struct node_head {
    uint16_t low;
    uint16_t high;
    uint16_t flags;
    uint16_t key_size;
};

struct tree {
    uint32_t page_size;
    uint16_t flags;
    uint16_t depth;
    uint64_t page_counts[3];
    uint64_t entries;
    uint64_t root;
};

struct meta {
    struct page_head head;
    uint32_t magic;
    uint32_t version;
    uint64_t unused[2];
    struct tree trees[2];
    uint64_t last_page;
    uint64_t transaction;
};

struct walk {
    const char *image;
    uint64_t file_pages;
    size_t page_size;
    struct meta meta;
    unsigned char *claimed; /* a bit for each page that is in a tree or on the free list */
    unsigned tree;
    uint64_t entries;
    evb_key last_key; /* the highest key or separator so far */
    bool last_was_separator;
    const struct record_query *query; /* NULL for a walk of everything */
    bool past_query;
    bool own_leaf_first;
    bool left_out_neighbour;
    bool seen_up_to_it; /* the query's key, or one before it */
    unsigned leaves;
    int code; /* from the query's visitor */
};

static uint64_t number_at(const void *bytes)
{
    uint64_t number = 0;
    memcpy(&number, bytes, sizeof number);
    return number;
}

static bool claim(struct walk *walk, uint64_t page)
{
    if (page < 2 || page > walk->meta.last_page || walk->claimed[page / 8] >> page % 8 & 1)
        return false;
    walk->claimed[page / 8] |= 1 << page % 8;
    return true;
}

static const char *claim_page(struct walk *walk, uint64_t number, unsigned flags,
                              struct page_head *head)
{
    if (number >= walk->file_pages || !claim(walk, number))
        return NULL;
    const char *page = walk->image + number * walk->page_size;
    memcpy(head, page, sizeof *head);
    return head->number == number && head->flags == flags ? page : NULL;
}

static const char *claim_overflow(struct walk *walk, uint64_t first, size_t size)
{
    struct page_head head;
    const char *page = claim_page(walk, first, OVERFLOW, &head);
    if (!page)
        return NULL;
    uint64_t pages = head.lower | (uint64_t)head.upper << 16;
    if (first + pages > walk->file_pages || sizeof head + size > pages * walk->page_size)
        return NULL;
    for (uint64_t i = 1; i < pages; i++)
        if (!claim(walk, first + i))
            return NULL;
    return page + sizeof head;
}

static int compare_keys(const struct walk *walk, evb_key a, evb_key b)
{
    if (walk->tree == FREE_TREE)
        return (number_at(a.data) > number_at(b.data)) - (number_at(a.data) < number_at(b.data));
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Out of order, a record would be there and yet not be found. */
static bool comes_next(struct walk *walk, evb_key key, bool separator)
{
    if (walk->tree == FREE_TREE ? key.size != sizeof(uint64_t) : !key.size || key.size > MAX_KEY)
        return false;
    int order = walk->last_key.data ? compare_keys(walk, key, walk->last_key) : 1;
    bool in_order = order > 0 || (order == 0 && walk->last_was_separator);
    walk->last_key = key;
    walk->last_was_separator = separator;
    return in_order;
}

static bool check_value(struct walk *walk, evb_key key, const char *value, size_t size)
{
    enum {
        WORD = sizeof(uint64_t)
    };
    walk->entries++;
    if (!value || size < WORD)
        return false;
    uint64_t first = number_at(value);
    if (walk->tree == MAIN_TREE)
        return first == record_checksum(key.data, key.size, value + WORD, size - WORD);
    if (first >= size / WORD || !number_at(key.data) ||
        number_at(key.data) > walk->meta.transaction)
        return false;
    for (uint64_t i = 1, above = UINT64_MAX; i <= first; above = number_at(value + WORD * i++))
        if (number_at(value + WORD * i) >= above || !claim(walk, number_at(value + WORD * i)))
            return false;
    return true;
}

static void answer_query(struct walk *walk, evb_key key, const char *value, size_t size)
{
    const struct record_query *query = walk->query;
    evb_key start = {key.data,
                     query->exact || key.size < query->key.size ? key.size : query->key.size};
    int order = compare_keys(walk, start, query->key);
    walk->seen_up_to_it |= order <= 0;
    if (order == 0 && query->visit)
        walk->code = query->visit(query->context, key,
                                  (evb_key){value + sizeof(uint64_t), size - sizeof(uint64_t)});
    walk->past_query = order > 0 || walk->code || (order == 0 && query->exact);
}

/* A damaged one counts as being past the query. The page's check then fails, or does not need it.
 */
static bool separator_is_past(const struct walk *walk, const char *page, size_t index)
{
    uint16_t at = 0;
    struct node_head node;
    memcpy(&at, page + sizeof(struct page_head) + index * sizeof at, sizeof at);
    if (at + sizeof node > walk->page_size)
        return true;
    memcpy(&node, page + at, sizeof node);
    return at + sizeof node + node.key_size > walk->page_size ||
           compare_keys(walk, (evb_key){page + at + sizeof node, node.key_size}, walk->query->key) >
               0;
}

/*
 * The child before the one that a query starts in. A damaged separator would send it to the wrong
 * leaf, so a key is missing only if the keys on both sides of its place have been seen. Mostly its
 * own leaf shows that, so a reader tries that alone first.
 */
static size_t first_child(struct walk *walk, const char *page, size_t nodes)
{
    size_t child = 0;
    for (size_t past = nodes; walk->query && child + 1 < past;) {
        size_t middle = (child + past) / 2;
        *(separator_is_past(walk, page, middle) ? &past : &child) = middle;
    }
    walk->left_out_neighbour |= walk->own_leaf_first && child;
    return child && !walk->own_leaf_first ? child - 1 : child;
}

/*
 * A change can rebalance a page with either neighbour, and then takes a separator from a first
 * leaf. `spare` is how many children past the query are still wanted.
 */
static bool wants_child(const struct walk *walk, size_t child, size_t first, unsigned *spare)
{
    bool for_change = walk->query && !walk->query->visit;
    if (child < first)
        return for_change && !child;
    if (!walk->past_query)
        return true;
    return for_change && *spare && (*spare)--;
}

/* NOLINTNEXTLINE(misc-no-recursion): a tree is MAX_DEPTH deep at most. */
static bool check_page(struct walk *walk, uint64_t number, unsigned depth)
{
    struct page_head head;
    const char *page = claim_page(walk, number, depth > 1 ? BRANCH : LEAF, &head);
    if (!page || head.lower <= sizeof head || head.lower % 2 || head.lower > head.upper ||
        head.upper >= walk->page_size)
        return false;
    size_t nodes = (head.lower - sizeof head) / sizeof(uint16_t);
    size_t used = 0;
    size_t first = depth > 1 ? first_child(walk, page, nodes) : 0;
    unsigned spare = 2;
    walk->leaves += depth == 1;
    /* A reader needs only the separators around the children that it enters. */
    bool near_only = walk->query && !walk->query->for_lmdb;
    bool closed = false;
    for (size_t i = 0; i < nodes; i++) {
        uint16_t at = 0;
        struct node_head node;
        memcpy(&at, page + sizeof head + i * sizeof at, sizeof at);
        if (at < head.upper || at % 2 || at + sizeof node > walk->page_size)
            return false;
        memcpy(&node, page + at, sizeof node);
        uint64_t size = node.low | (uint64_t)node.high << 16;
        size_t inline_size = depth > 1 ? 0 : node.flags == BIG_DATA ? sizeof(uint64_t) : size;
        size_t length = sizeof node + node.key_size + inline_size;
        if (at + length > walk->page_size)
            return false;
        used += length + length % 2;
        evb_key key = {page + at + sizeof node, node.key_size};
        const char *value = page + at + sizeof node + key.size;
        if (depth > 1) { /* a branch's first key means nothing */
            if (near_only && (i < first || closed))
                continue;
            closed = walk->past_query;
            if (i && !comes_next(walk, key, true))
                return false;
            if (wants_child(walk, i, first, &spare) &&
                !check_page(walk, size | (uint64_t)node.flags << 32, depth - 1))
                return false;
            continue;
        }
        if (node.flags > BIG_DATA || !comes_next(walk, key, false))
            return false;
        value = node.flags ? claim_overflow(walk, number_at(value), size) : value;
        if (!check_value(walk, key, value, size))
            return false;
        if (walk->query && !walk->past_query)
            answer_query(walk, key, value, size);
    }
    return used && head.upper + used == walk->page_size &&
           (depth == 1 || nodes > 1 || walk->tree == FREE_TREE);
}

static bool check_tree(struct walk *walk, unsigned index)
{
    const struct tree *tree = &walk->meta.trees[index];
    walk->tree = index;
    walk->entries = 0;
    walk->last_key.data = NULL;
    if (index == FREE_TREE ? (tree->flags & TREE_FLAGS) != INTEGER_KEYS : tree->flags != 0)
        return false;
    if (tree->root == NO_ROOT)
        return !tree->depth && !tree->entries;
    return tree->depth >= 1 && tree->depth < MAX_DEPTH &&
           check_page(walk, tree->root, tree->depth) &&
           (walk->query || walk->entries == tree->entries);
}

static bool read_meta(const char *page, struct meta *meta)
{
    memcpy(meta, page, sizeof *meta);
    return meta->head.flags == META && meta->magic == LMDB_MAGIC && meta->version == 1;
}

/* Commits alternate between the two meta pages. */
static bool choose_meta(struct walk *walk, size_t size, uint64_t *commit)
{
    struct meta metas[2];
    if (size < sizeof *metas || !read_meta(walk->image, &metas[0]))
        return false;
    size_t page_size = metas[0].trees[FREE_TREE].page_size;
    if (page_size < PAGE_BYTES || page_size > UINT16_MAX || page_size & (page_size - 1) ||
        size < 2 * page_size || !read_meta(walk->image + page_size, &metas[1]) ||
        metas[1].trees[FREE_TREE].page_size != page_size)
        return false;
    *commit = checksum(metas, sizeof metas);
    unsigned newer = metas[1].transaction > metas[0].transaction;
    walk->meta = metas[newer];
    walk->page_size = page_size;
    walk->file_pages = size / page_size;
    /* Free pages may lie past the end of the file, but each takes eight bytes to list. */
    return walk->meta.transaction == metas[!newer].transaction + 1 &&
           walk->meta.transaction % 2 == newer && walk->meta.transaction < INT64_MAX &&
           walk->meta.last_page < size / 8;
}

static int fail_damaged(const struct catalog_image *image)
{
    return fail(EVB_DAMAGED, "%s is cut short or damaged; " RUN_REPAIR, image->path);
}

uint64_t catalog_last_commit(const struct catalog_image *image)
{
    uint64_t commit = 0;
    return choose_meta(&(struct walk){.image = image->bytes}, image->size, &commit) ? commit : 0;
}

static int walk_once(const struct catalog_image *image, struct walk *walk)
{
    const struct record_query *query = walk->query;
    if (!choose_meta(walk, image->size, &(uint64_t){0}))
        return fail_damaged(image);
    walk->claimed = calloc(walk->meta.last_page / 8 + 1, 1);
    if (!walk->claimed)
        return fail_memory();
    bool whole = check_tree(walk, MAIN_TREE);
    if (whole && (!query || query->free_pages)) {
        walk->query = NULL;
        walk->past_query = false;
        whole = check_tree(walk, FREE_TREE);
    }
    free(walk->claimed);
    return whole ? walk->code : fail_damaged(image);
}

int catalog_walk(const struct catalog_image *image, const struct record_query *query)
{
    struct walk walk = {.image = image->bytes,
                        .query = query,
                        .own_leaf_first = query && query->exact && !query->for_lmdb};
    int code = walk_once(image, &walk);
    bool in_own_leaf = walk.seen_up_to_it && walk.past_query && walk.leaves == 1;
    if (code || in_own_leaf || !walk.left_out_neighbour)
        return code;
    return walk_once(image, &(struct walk){.image = image->bytes, .query = query});
}
