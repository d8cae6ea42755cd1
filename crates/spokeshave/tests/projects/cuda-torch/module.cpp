#include <Python.h>
#include <c10/core/StorageImpl.h>

// Inlines a call into libc10 that torch 2.11 has and 2.13 does not.
extern "C" void *writable(c10::StorageImpl *storage) { return storage->mutable_data(); }

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "cuda_torch"};

PyMODINIT_FUNC PyInit_cuda_torch() { return PyModuleDef_Init(&module); }
