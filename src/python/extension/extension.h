/*
 * everbloom._core: the calls that must be fast or must release the GIL. The rest is Python.
 *
 * A function that returns bool or a pointer has set an exception when it returns false or NULL.
 */
#ifndef EVB_PYTHON_EXTENSION_H
#define EVB_PYTHON_EXTENSION_H

/* Use no '#' in a format: built with the headers of 3.13 or later, it fails on an older Python. */
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <everbloom.h>

/*
 * From 3.12 on these take no reference, even under the limited API, which frees the constant on an
 * older Python. Return Py_NewRef(Py_None) and the like.
 */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

typedef int key_call(evb_filter *, const void *, size_t, bool *);

/* Every field is read and written under the GIL, but `filter`, which is fixed while calls > 0. */
struct handle {
    PyObject ob_base;
    evb_filter *filter;
    size_t calls; /* running without the GIL; the last one finishes a close() made meanwhile */
    bool open;
    bool wants_rest;     /* which the last of those calls gives it */
    bool remote;         /* even one key waits for a server */
    bool counts_repeats; /* a counting filter */
    bool dynamic;        /* as of the last description, since a swap can change the kind */
    bool over_capacity;
    key_call *add_once; /* evb_add(), which is faster, unless the filter is dynamic */
    uint64_t capacity;
    uint64_t max_bytes; /* fixed before the first add, since the guard reads it without the GIL */
    int64_t until_recount; /* adds left before over_capacity is brought up to date */
};

enum {
    PART_SEPARATOR = 0x1F /* in a key of several parts */
};

/* Codes beside the library's. */
enum {
    PYTHON_FAILED = -1, /* an exception is set already */
    OUT_OF_MEMORY = -2  /* found without the GIL */
};

/* ---- results.c ---- */

bool load_errors(void);

/* Raises the library's last error unless `code` is 0. */
bool succeeded(int code);

/* Hangs `results`, whose reference it takes, on the exception being raised. Returns NULL. */
PyObject *fail_with_results(PyObject *results);

/* `format` has a %S for the name of the object's type. */
void raise_type_error(const char *format, PyObject *object);

/* Raises the TypeError for a column of this type, given as Arrow's format string. */
bool refuse_type(const char *format);

PyObject *info_as_dict(const evb_info *info);

/* ---- store.c ---- */

extern PyMethodDef store_functions[];

/* A converter for "O&". The capsule keeps the store open while a call has it as an argument. */
int as_store(PyObject *capsule, void *store);

/* ---- build.c ---- */

/* build(store, name, sources, options, buffer_bytes, replace, threads) */
PyObject *build_from_sources(PyObject *module, PyObject *arguments);

/* Filter._load(sources, buffer_bytes) */
PyObject *load_from_sources(PyObject *self, PyObject *arguments);

/* ---- arrow.c ---- */

/* A bytearray of answers, as the two capsules that __arrow_c_array__() returns. */
PyObject *arrow_booleans(PyObject *module, PyObject *answers);

/* ---- handle.c ---- */

extern PyType_Spec handle_spec;
extern PyTypeObject *handle_type, *filter_type; /* module.c makes them */

/* From the tuple that _options.pack() makes. */
bool unpack_options(PyObject *tuple, evb_options *options);

bool require_open(const struct handle *handle);

/* Brackets a call on handle->filter, which runs without the GIL and cannot be closed under. */
PyThreadState *begin_call(struct handle *handle);
bool end_call(struct handle *handle, PyThreadState *thread, int code);

/* begin_adds(filters), a tuple */
PyObject *begin_adds(PyObject *module, PyObject *arguments);

/* ---- keys.c ---- */

extern PyType_Spec filter_spec;

PyObject *host_name(PyObject *module, PyObject *text);

/* ---- compat.c ---- */

extern PyType_Spec compat_spec;

#endif
