/* The life of a filter handle, and its calls that take no keys. */
#include "extension.h"

PyTypeObject *handle_type, *filter_type;

bool require_open(const struct handle *handle)
{
    if (!handle->open)
        PyErr_SetString(PyExc_ValueError, "the filter is closed");
    return handle->open;
}

static bool close_now(struct handle *handle)
{
    evb_filter *filter = handle->filter;
    handle->filter = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int code = evb_close(filter);
    PyEval_RestoreThread(thread);
    return succeeded(code);
}

/* For when the one who asked for the close is not there to hear that its sync failed. */
static void close_unattended(struct handle *handle)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (!close_now(handle))
        PyErr_WriteUnraisable((PyObject *)handle_type);
    PyErr_Restore(type, error, traceback);
}

static void release(struct handle *handle)
{
    if (--handle->calls)
        return;
    if (!handle->open)
        close_unattended(handle);
    else if (handle->wants_rest)
        (void)evb_rest(handle->filter); /* if memory is short, it stays awake */
    handle->wants_rest = false;
}

PyThreadState *begin_call(struct handle *handle)
{
    if (!require_open(handle))
        return NULL;
    handle->calls++;
    return PyEval_SaveThread();
}

bool end_call(struct handle *handle, PyThreadState *thread, int code)
{
    PyEval_RestoreThread(thread);
    bool ok = succeeded(code);
    release(handle);
    return ok;
}

static PyObject *none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool unpack_options(PyObject *tuple, evb_options *options)
{
    int kind;
    unsigned long long capacity, ttl_ms, seed;
    if (!PyArg_Parse(tuple, "(iIKdKK)", &kind, &options->flags, &capacity, &options->error_rate,
                     &ttl_ms, &seed))
        return false;
    options->kind = (evb_kind)kind;
    options->capacity = capacity;
    options->ttl_ms = ttl_ms;
    options->seed = seed;
    return true;
}

/* Handle(store, name, flags, remote, options) creates the filter, or opens it if options is None.
 */
static PyObject *handle_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    evb_store *store;
    const char *name;
    unsigned flags;
    int remote;
    PyObject *sizing;
    evb_options options = EVB_OPTIONS_INIT;
    if (!PyArg_ParseTuple(arguments, "O&sIpO", as_store, &store, &name, &flags, &remote, &sizing) ||
        (sizing != Py_None && !unpack_options(sizing, &options)))
        return NULL;
    struct handle *handle = (struct handle *)PyType_GenericAlloc(type, 0);
    if (!handle)
        return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    int code = sizing == Py_None ? evb_open(store, name, flags, &handle->filter)
                                 : evb_create(store, name, &options, flags, &handle->filter);
    PyEval_RestoreThread(thread);
    handle->open = succeeded(code);
    handle->remote = remote;
    handle->add_once = evb_add;
    if (!handle->open)
        Py_CLEAR(handle);
    return (PyObject *)handle;
}

static void handle_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    if (((struct handle *)self)->filter)
        close_unattended((struct handle *)self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *handle_close(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    struct handle *handle = (struct handle *)self;
    bool idle = handle->open && handle->calls == 0;
    handle->open = false;
    return none_if(!idle || close_now(handle));
}

/* It keeps the GIL, so that no call begins meanwhile. */
static PyObject *handle_rest(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    struct handle *handle = (struct handle *)self;
    if (!require_open(handle))
        return NULL;
    handle->wants_rest = handle->calls > 0;
    return none_if(handle->wants_rest || succeeded(evb_rest(handle->filter)));
}

static PyObject *handle_closed(PyObject *self, void *Py_UNUSED(context))
{
    return PyBool_FromLong(!((struct handle *)self)->open);
}

static Py_ssize_t handle_length(PyObject *self)
{
    struct handle *handle = (struct handle *)self;
    uint64_t count;
    PyThreadState *thread = begin_call(handle);
    if (!thread || !end_call(handle, thread, evb_count(handle->filter, &count, NULL)))
        return -1;
    return count > PY_SSIZE_T_MAX ? PY_SSIZE_T_MAX : (Py_ssize_t)count;
}

static PyObject *handle_describe(PyObject *self, PyObject *read_bits)
{
    struct handle *handle = (struct handle *)self;
    unsigned flags = read_bits == Py_True ? EVB_READ_BITS : 0;
    evb_info *info;
    PyThreadState *thread = begin_call(handle);
    if (!thread || !end_call(handle, thread, evb_describe(handle->filter, flags, &info)))
        return NULL;
    handle->capacity = info->capacity;
    handle->counts_repeats = info->kind == EVB_COUNTING;
    handle->dynamic = info->kind == EVB_DYNAMIC;
    handle->add_once = handle->dynamic ? evb_add_if_absent : evb_add;
    handle->over_capacity &= info->over_capacity;
    PyObject *fields = Py_BuildValue("NI", info_as_dict(info), evb_advice(info));
    evb_info_free(info);
    return fields;
}

static PyObject *handle_sync(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self;
    const char *mark;
    int recovered;
    if (!PyArg_ParseTuple(arguments, "zp:sync", &mark, &recovered))
        return NULL;
    unsigned flags = recovered ? EVB_RECOVERED : 0;
    PyThreadState *thread = begin_call(handle);
    return none_if(thread && end_call(handle, thread, evb_sync_mark(handle->filter, mark, flags)));
}

static PyObject *handle_export(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self;
    int fd;
    if (!PyArg_ParseTuple(arguments, "i", &fd))
        return NULL;
    PyThreadState *thread = begin_call(handle);
    return none_if(thread && end_call(handle, thread, evb_export(handle->filter, fd)));
}

/* A path that cannot be written raises what open() would. */
static PyObject *handle_export_file(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self;
    const char *path;
    PyThreadState *thread = PyArg_ParseTuple(arguments, "y", &path) ? begin_call(handle) : NULL;
    if (!thread)
        return NULL;
    int code = evb_export_file(handle->filter, path, NULL);
    int cause = code ? errno : 0;
    bool ok = end_call(handle, thread, cause ? 0 : code);
    errno = cause;
    return cause ? PyErr_SetFromErrnoWithFilename(PyExc_OSError, path) : none_if(ok);
}

static PyObject *handle_merge(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self, *source;
    if (!PyArg_ParseTuple(arguments, "O!:merge", filter_type, &source) || !require_open(source))
        return NULL;
    source->calls++;
    PyThreadState *thread = begin_call(handle);
    bool ok = thread && end_call(handle, thread, evb_merge(handle->filter, &source->filter, 1));
    release(source);
    return none_if(ok);
}

static bool within_max_bytes(void *handle, uint64_t Py_UNUSED(bytes), uint64_t grown_bytes)
{
    return grown_bytes <= ((struct handle *)handle)->max_bytes;
}

static PyObject *handle_limit_growth(PyObject *self, PyObject *arguments)
{
    struct handle *handle = (struct handle *)self;
    unsigned long long max_bytes;
    if (!PyArg_ParseTuple(arguments, "K", &max_bytes) || !require_open(handle))
        return NULL;
    handle->max_bytes = max_bytes;
    return none_if(succeeded(evb_guard_growth(handle->filter, within_max_bytes, handle)));
}

static bool require_filter(PyObject *object)
{
    if (PyObject_TypeCheck(object, filter_type))
        return require_open((struct handle *)object);
    raise_type_error("begin_adds() takes filters, not %S", object);
    return false;
}

PyObject *begin_adds(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *handles;
    if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &handles))
        return NULL;
    Py_ssize_t count = PyTuple_Size(handles), held = 0;
    evb_filter **filters = (evb_filter **)PyMem_Calloc((size_t)count, sizeof(evb_filter *));
    if (!filters)
        return PyErr_NoMemory();
    for (; held < count && require_filter(PyTuple_GetItem(handles, held)); held++) {
        struct handle *handle = (struct handle *)PyTuple_GetItem(handles, held);
        handle->calls++;
        filters[held] = handle->filter;
    }
    PyThreadState *thread = PyEval_SaveThread();
    int code = held == count ? evb_begin_adds(filters, (size_t)count) : PYTHON_FAILED;
    PyEval_RestoreThread(thread);
    bool ok = succeeded(code);
    while (held)
        release((struct handle *)PyTuple_GetItem(handles, --held));
    PyMem_Free((void *)filters);
    return none_if(ok);
}

/* Keys are gathered as size and bytes, since taking the GIL back for each could take 5 ms. */
static int gather_key(void *stream, const void *key, size_t size)
{
    bool ok = fwrite(&size, sizeof size, 1, stream) && (!size || fwrite(key, size, 1, stream));
    return ok ? 0 : EVB_NO_MEMORY;
}

static PyObject *gathered_keys(const char *next, const char *end)
{
    PyObject *keys = PyList_New(0);
    while (keys && next < end) {
        size_t size;
        memcpy(&size, next, sizeof size);
        PyObject *key = PyBytes_FromStringAndSize(next + sizeof size, (Py_ssize_t)size);
        if (!key || PyList_Append(keys, key) != 0)
            Py_CLEAR(keys);
        Py_XDECREF(key);
        next += sizeof size + size;
    }
    return keys;
}

static PyObject *handle_allow_list(PyObject *self, PyObject *Py_UNUSED(arguments))
{
    struct handle *handle = (struct handle *)self;
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return PyErr_NoMemory();
    PyThreadState *thread = begin_call(handle);
    bool ok =
        thread && end_call(handle, thread, evb_allow_list(handle->filter, gather_key, stream));
    bool whole = fclose(stream) == 0 && bytes;
    PyObject *keys = !ok ? NULL : whole ? gathered_keys(bytes, bytes + size) : PyErr_NoMemory();
    free(bytes);
    return keys;
}

static PyMethodDef methods[] = {
    {"close", handle_close, METH_NOARGS,
     "close($self, /)\n--\n\nClose the filter. The last writer to close it also syncs it to disk."},
    {"rest", handle_rest, METH_NOARGS,
     "rest($self, /)\n--\n\nUnmap the filter's files until it is next used. This does not sync "
     "it."},
    {"merge", handle_merge, METH_VARARGS,
     "merge($self, source, /)\n--\n\nAdd every key of a fixed filter of the same size and seed."},
    {"allow_list", handle_allow_list, METH_NOARGS,
     "allow_list($self, /)\n--\n\nReturn the keys on the allow-list, in no particular order."},
    {"_describe", handle_describe, METH_O, NULL},
    {"_sync", handle_sync, METH_VARARGS, NULL},
    {"_limit_growth", handle_limit_growth, METH_VARARGS, NULL},
    {"_export", handle_export, METH_VARARGS, NULL},
    {"_export_file", handle_export_file, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"closed", handle_closed, NULL, "True once close() was called.", NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, handle_new},  {Py_tp_dealloc, handle_dealloc}, {Py_sq_length, handle_length},
    {Py_tp_methods, methods}, {Py_tp_getset, properties},      {0},
};

PyType_Spec handle_spec = {"everbloom._core.Handle", sizeof(struct handle), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
