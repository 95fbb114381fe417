/* Arrow's C data and C stream interfaces: columns come in, and booleans go out. */
#include "column.h"

#include <endian.h>

/* These three layouts are fixed by Arrow's specification. */
struct arrow_schema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct arrow_schema **children, *dictionary;
    void (*release)(struct arrow_schema *);
    void *private_data;
};

struct arrow_array {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct arrow_array **children, *dictionary;
    void (*release)(struct arrow_array *);
    void *private_data;
};

struct arrow_stream {
    int (*get_schema)(struct arrow_stream *, struct arrow_schema *);
    int (*get_next)(struct arrow_stream *, struct arrow_array *);
    const char *(*get_last_error)(struct arrow_stream *);
    void (*release)(struct arrow_stream *);
    void *private_data;
};

enum {
    ARROW_NULLABLE = 2
};

static const char SCHEMA[] = "arrow_schema", ARRAY[] = "arrow_array";

static void free_array(PyObject *capsule)
{
    struct arrow_array *array = PyCapsule_GetPointer(capsule, ARRAY);
    if (array->release)
        array->release(array);
    free(array);
}

static void free_schema(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, SCHEMA)); /* ours own nothing */
}

/* Returns a capsule that owns `size` zeroed bytes. */
static PyObject *new_capsule(size_t size, const char *name, PyCapsule_Destructor destructor)
{
    void *contents = calloc(1, size);
    PyObject *capsule = contents ? PyCapsule_New(contents, name, destructor) : PyErr_NoMemory();
    if (!capsule)
        free(contents);
    return capsule;
}

static bool malformed(void)
{
    PyErr_SetString(PyExc_ValueError, "the Arrow data was released, or does not fit its type");
    return false;
}

/* ---- Types ---- */

static size_t next_length(const char **metadata)
{
    uint32_t length;
    memcpy(&length, *metadata, sizeof length);
    *metadata += sizeof length;
    return length;
}

/* Such a type may store a date or a boolean as an integer. */
static bool is_extension(const char *metadata)
{
    static const char name[] = "ARROW:extension:name";
    for (size_t pairs = metadata ? next_length(&metadata) : 0; pairs; pairs--) {
        size_t size = next_length(&metadata);
        if (size == strlen(name) && memcmp(metadata, name, size) == 0)
            return true;
        metadata += size;
        size = next_length(&metadata);
        metadata += size;
    }
    return false;
}

static bool read_type(const struct arrow_schema *schema, struct cells *cells)
{
    static const struct {
        const char *format;
        enum cell_type type;
        unsigned width;
    } types[] = {
        {"c", CELL_SIGNED, 1},   {"C", CELL_UNSIGNED, 1}, {"s", CELL_SIGNED, 2},
        {"S", CELL_UNSIGNED, 2}, {"i", CELL_SIGNED, 4},   {"I", CELL_UNSIGNED, 4},
        {"l", CELL_SIGNED, 8},   {"L", CELL_UNSIGNED, 8}, {"u", CELL_OFFSETS, 4},
        {"z", CELL_OFFSETS, 4},  {"U", CELL_OFFSETS, 8},  {"Z", CELL_OFFSETS, 8},
        {"vu", CELL_VIEW, 16},   {"vz", CELL_VIEW, 16},   {"n", CELL_NULL, 0},
    };
    if (is_extension(schema->metadata))
        return refuse_type("?");
    if (strncmp(schema->format, "w:", 2) == 0) {
        *cells = (struct cells){.type = CELL_FIXED, .width = strtoul(schema->format + 2, NULL, 10)};
        return true;
    }
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strcmp(schema->format, types[i].format) == 0) {
            *cells = (struct cells){.type = types[i].type, .width = types[i].width};
            return true;
        }
    }
    return refuse_type(schema->format);
}

/* Makes a chunk with no rows. */
static bool read_schema(const struct arrow_schema *schema, struct chunk *chunk)
{
    *chunk = (struct chunk){.encoded = schema->dictionary != NULL};
    if (!schema->release)
        return malformed();
    if (!read_type(schema, &chunk->cells))
        return false;
    if (!schema->dictionary)
        return true;
    if (chunk->cells.type != CELL_SIGNED && chunk->cells.type != CELL_UNSIGNED)
        return malformed();
    return schema->dictionary->dictionary ? refuse_type("+")
                                          : read_type(schema->dictionary, &chunk->dictionary);
}

/* ---- Columns ---- */

static bool read_cells(const struct arrow_array *array, struct cells *cells)
{
    if (!array || array->length < 0 || array->offset < 0)
        return malformed();
    cells->count = (size_t)array->length;
    if (cells->type == CELL_NULL || !cells->count)
        return true;
    if (array->n_buffers < (cells->type == CELL_OFFSETS || cells->type == CELL_VIEW ? 3 : 2) ||
        (cells->width && !array->buffers[1]))
        return malformed();
    cells->valid = array->null_count ? array->buffers[0] : NULL;
    cells->valid_offset = (size_t)array->offset;
    cells->stride = (ptrdiff_t)cells->width;
    cells->first =
        cells->width ? (const char *)array->buffers[1] + array->offset * cells->stride : "";
    cells->buffers = array->buffers + 2;
    return true;
}

static bool append_array(struct column *column, struct chunk chunk, const struct arrow_array *array)
{
    if (!array->release)
        return malformed();
    return read_cells(array, &chunk.cells) &&
           (!chunk.encoded || read_cells(array->dictionary, &chunk.dictionary)) &&
           append_chunk(column, &chunk);
}

bool read_arrow_array(PyObject *capsules, struct column *column)
{
    PyObject *first, *second;
    if (!PyArg_ParseTuple(capsules, "OO:__arrow_c_array__", &first, &second))
        return false;
    const struct arrow_schema *schema = PyCapsule_GetPointer(first, SCHEMA);
    const struct arrow_array *array = schema ? PyCapsule_GetPointer(second, ARRAY) : NULL;
    struct chunk empty;
    return array && read_schema(schema, &empty) && append_array(column, empty, array);
}

static bool stream_succeeded(struct arrow_stream *stream, int code)
{
    if (!code)
        return true;
    const char *message = stream->get_last_error(stream);
    PyErr_Format(PyExc_OSError, "cannot read the column: %s", message ? message : strerror(code));
    return false;
}

bool read_arrow_stream(PyObject *capsule, struct column *column)
{
    struct arrow_stream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    struct arrow_schema schema;
    struct chunk empty;
    if (!stream || (!stream->release && !malformed()) ||
        !stream_succeeded(stream, stream->get_schema(stream, &schema)))
        return false;
    bool ok = read_schema(&schema, &empty);
    if (schema.release)
        schema.release(&schema);
    while (ok) {
        PyObject *owner = new_capsule(sizeof(struct arrow_array), ARRAY, free_array);
        struct arrow_array *array = owner ? PyCapsule_GetPointer(owner, ARRAY) : NULL;
        ok = array && PyList_Append(column->owners, owner) == 0;
        Py_XDECREF(owner);
        ok = ok && stream_succeeded(stream, stream->get_next(stream, array));
        if (ok && !array->release)
            break;
        ok = ok && append_array(column, empty, array);
    }
    return ok;
}

/* ---- Booleans ---- */

struct booleans {
    const void *buffers[2];
    uint64_t words[]; /* which are valid, then which are true */
};

static void release_schema(struct arrow_schema *schema)
{
    schema->release = NULL;
}

static void release_booleans(struct arrow_array *array)
{
    free(array->private_data);
    array->release = NULL;
}

/* The lowest bit of each of eight bytes. */
static inline uint8_t pack_bits(uint64_t bytes)
{
    return (uint8_t)((bytes & 0x0101010101010101) * 0x0102040810204080 >> 56);
}

static bool export_booleans(const char *answers, size_t count, struct arrow_array *array)
{
    size_t words = count / 64 + 1;
    struct booleans *booleans = calloc(1, sizeof *booleans + 2 * words * sizeof(uint64_t));
    if (!booleans) {
        PyErr_NoMemory();
        return false;
    }
    uint8_t *valid = (uint8_t *)booleans->words, *values = (uint8_t *)(booleans->words + words);
    bool any_null = false;
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight = 0;
        if (count - i >= 8)
            memcpy(&eight, answers + i, 8);
        else
            memcpy(&eight, answers + i, count - i);
        uint8_t nulls = pack_bits(le64toh(eight) / NULL_ANSWER);
        values[i / 8] = pack_bits(le64toh(eight));
        valid[i / 8] = (uint8_t)~nulls;
        any_null |= nulls != 0;
    }
    booleans->buffers[0] = any_null ? valid : NULL;
    booleans->buffers[1] = values;
    *array = (struct arrow_array){.length = (int64_t)count,
                                  .null_count = any_null ? -1 : 0, /* -1 is "not counted" */
                                  .n_buffers = 2,
                                  .buffers = booleans->buffers,
                                  .release = release_booleans,
                                  .private_data = booleans};
    return true;
}

PyObject *arrow_booleans(PyObject *Py_UNUSED(module), PyObject *answers)
{
    if (!PyByteArray_Check(answers))
        return PyErr_Format(PyExc_TypeError, "answers must be a bytearray");
    PyObject *type = new_capsule(sizeof(struct arrow_schema), SCHEMA, free_schema);
    PyObject *data = type ? new_capsule(sizeof(struct arrow_array), ARRAY, free_array) : NULL;
    PyObject *pair = NULL;
    if (data && export_booleans(PyByteArray_AsString(answers), (size_t)PyByteArray_Size(answers),
                                PyCapsule_GetPointer(data, ARRAY))) {
        *(struct arrow_schema *)PyCapsule_GetPointer(type, SCHEMA) = (struct arrow_schema){
            .format = "b", .name = "", .flags = ARROW_NULLABLE, .release = release_schema};
        pair = PyTuple_Pack(2, type, data);
    }
    Py_XDECREF(type);
    Py_XDECREF(data);
    return pair;
}
