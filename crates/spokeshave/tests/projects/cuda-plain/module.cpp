#include <Python.h>

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "cuda_plain"};

PyMODINIT_FUNC PyInit_cuda_plain() { return PyModuleDef_Init(&module); }
