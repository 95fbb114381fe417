/* The module itself. */
#include "keys.h"

static PyObject *check_batch(PyObject *Py_UNUSED(module), PyObject *iterable)
{
    return require_batch(iterable) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *parse(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int quantity;
    const char *text;
    double value;
    if (!PyArg_ParseTuple(arguments, "is", &quantity, &text) ||
        !succeeded(evb_parse((evb_quantity)quantity, text, &value)))
        return NULL;
    return PyFloat_FromDouble(value);
}

static PyObject *plan(PyObject *Py_UNUSED(module), PyObject *sizing)
{
    evb_options options = EVB_OPTIONS_INIT;
    evb_info *info;
    if (!unpack_options(sizing, &options) || !succeeded(evb_plan(&options, &info)))
        return NULL;
    PyObject *fields = info_as_dict(info);
    evb_info_free(info);
    return fields;
}

static PyMethodDef functions[] = {
    {"plan", plan, METH_O, NULL},
    {"parse", parse, METH_VARARGS, NULL},
    {"build", build_from_sources, METH_VARARGS, NULL},
    {"begin_adds", begin_adds, METH_VARARGS, NULL},
    {"host_name", host_name, METH_O,
     "host_name(text, /)\n--\n\nReturn the key that check_host() looks up for a host name."},
    {"require_batch", check_batch, METH_O, NULL},
    {"arrow_booleans", arrow_booleans, METH_O, NULL},
    {0},
};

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
        {"RATE_MISSED", EVB_RATE_MISSED},
        {"TRY_GROW", EVB_TRY_GROW},
        {"TRY_AUTO_CAPACITY", EVB_TRY_AUTO_CAPACITY},
        {"COUNT", EVB_COUNT},
        {"BYTES", EVB_BYTES},
        {"SECONDS", EVB_SECONDS},
        {"RATE", EVB_RATE},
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
    return load_errors() && add_constants(module) &&
           PyModule_AddFunctions(module, store_functions) == 0 &&
           (handle_type = add_type(module, &handle_spec, NULL)) &&
           (filter_type = add_type(module, &filter_spec, handle_type)) &&
           add_type(module, &compat_spec, NULL);
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "everbloom._core",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill_module(module))
        Py_CLEAR(module);
    return module;
}
