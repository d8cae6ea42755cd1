// A stand-in for torch's headers.
#pragma once

#if __cplusplus < 202002L
#error "torch needs C++20"
#endif

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#elif !defined(__CUDACC__)
#include <Python.h>

#define STAND_IN_JOIN(left, right) left##right
#define STAND_IN_MODULE(name)                                   \
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, #name}; \
    PyMODINIT_FUNC STAND_IN_JOIN(PyInit_, name)() { return PyModuleDef_Init(&module); }
#endif
