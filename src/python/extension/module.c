/* The module itself, and how the library's errors and descriptions become Python objects. */
#include "extension.h"

PyTypeObject *handle_type, *filter_type;
static PyObject *error_for;

bool succeeded(int code)
{
    if (!code)
        return true;
    if (code == OUT_OF_MEMORY)
        PyErr_NoMemory();
    if (code < 0)
        return false;
    PyObject *error = PyObject_CallFunction(error_for, "iy", code, evb_last_error());
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return false;
}

PyObject *fail_with_results(PyObject *results)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (PyObject_SetAttrString(error, "results", results) != 0)
        PyErr_Clear();
    Py_DECREF(results);
    PyErr_Restore(type, error, traceback);
    return NULL;
}

static PyObject *files_of(const evb_info *info)
{
    PyObject *files = PyTuple_New((Py_ssize_t)info->file_count);
    for (size_t i = 0; files && i < info->file_count; i++) {
        PyObject *path = PyUnicode_DecodeFSDefault(info->files[i]);
        if (!path || PyTuple_SetItem(files, (Py_ssize_t)i, path) != 0)
            Py_CLEAR(files);
    }
    return files;
}

static PyObject *seconds_or_none(uint64_t ms)
{
    return ms ? PyFloat_FromDouble((double)ms / 1000) : Py_NewRef(Py_None);
}

#define INTEGER(field) #field, (unsigned long long)info->field
#define BOOLEAN(name, value) name, (value) ? Py_True : Py_False

PyObject *info_as_dict(const evb_info *info)
{
    /* clang-format off */
    return Py_BuildValue(
        "{sz sz sz  sK sK sK sK sK sK sK sK sK sK  sd sd sd  sO sO sO sO sO sO sO sO sO sO"
        "  sN sN sN sN}",
        "name", info->name, "kind", evb_kind_name(info->kind), "mark", info->mark,
        INTEGER(capacity), INTEGER(seed), INTEGER(m), INTEGER(k),
        INTEGER(bytes), INTEGER(count), INTEGER(allowed), INTEGER(estimated_count), INTEGER(added),
        INTEGER(old_part_count),
        "error_rate", info->error_rate, "fill", info->fill,
        "current_error_rate", info->current_error_rate,
        BOOLEAN("compact", info->flags & EVB_COMPACT),
        BOOLEAN("auto_capacity", info->flags & EVB_AUTO_CAPACITY),
        BOOLEAN("grown", info->grown),
        BOOLEAN("fast", info->flags & EVB_FAST),
        BOOLEAN("ignore_case", info->flags & EVB_IGNORE_CASE),
        BOOLEAN("refresh", info->flags & EVB_REFRESH),
        BOOLEAN("unclean", info->unclean),
        BOOLEAN("sync_failed", info->sync_failed),
        BOOLEAN("over_capacity", info->over_capacity),
        BOOLEAN("past_cliff", info->past_cliff),
        "ttl", seconds_or_none(info->ttl_ms), "last_sync", seconds_or_none(info->last_sync_ms),
        "deadline", seconds_or_none(info->deadline_ms), "files", files_of(info));
    /* clang-format on */
}

static bool add_constants(PyObject *module)
{
    static const struct {
        const char *name;
        long value;
    } constants[] = {
        {"COMPACT", EVB_COMPACT},
        {"IGNORE_CASE", EVB_IGNORE_CASE},
        {"REFRESH", EVB_REFRESH},
        {"RANDOM_SEED", EVB_RANDOM_SEED},
        {"READ_ONLY", EVB_OPEN_READ_ONLY},
        {"CLEAN", EVB_OPEN_CLEAN},
        {"NO_SYNC", EVB_OPEN_NO_SYNC},
        {"IF_MISSING", EVB_IF_MISSING},
        {"FAST", EVB_FAST},
        {"AUTO_CAPACITY", EVB_AUTO_CAPACITY},
        {"FAIL_WHEN_FULL", EVB_OPEN_FAIL_WHEN_FULL},
        {"IF_NO_DEADLINE", EVB_IF_NO_DEADLINE},
        {"IF_DEADLINE", EVB_IF_DEADLINE},
        {"IF_LATER", EVB_IF_LATER},
        {"IF_EARLIER", EVB_IF_EARLIER},
    };
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) != 0)
            return false;
    return PyModule_AddStringConstant(module, "VERSION", evb_version()) == 0;
}

static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static bool fill_module(PyObject *module)
{
    PyObject *errors = PyImport_ImportModule("everbloom._errors");
    error_for = errors ? PyObject_GetAttrString(errors, "error_for") : NULL;
    Py_XDECREF(errors);
    return error_for && add_constants(module) &&
           (handle_type = add_type(module, &handle_spec, NULL)) &&
           (filter_type = add_type(module, &filter_spec, handle_type)) &&
           add_type(module, &compat_spec, NULL);
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "everbloom._core",
                                     .m_size = -1, .m_methods = store_functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
