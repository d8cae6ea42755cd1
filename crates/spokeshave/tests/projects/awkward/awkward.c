#include <Python.h>

static struct PyModuleDef module = {
    PyModuleDef_HEAD_INIT, "awkward", __FILE__ " " __DATE__ " " __TIME__ " " __TIMESTAMP__ " " LEAKS,
};

PyMODINIT_FUNC PyInit_awkward(void) { return PyModuleDef_Init(&module); }
