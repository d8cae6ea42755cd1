#include <Python.h>

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "many"};

PyMODINIT_FUNC PyInit_many(void) { return PyModule_Create(&module); }
