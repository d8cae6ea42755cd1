#include <Python.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>

using torch::stable::Tensor;

void twice_on_gpu(float *values, int count);

static Tensor twice(Tensor tensor) {
  float *values = static_cast<float *>(tensor.data_ptr());
  if (tensor.is_cuda()) {
    twice_on_gpu(values, tensor.numel());
  } else {
    for (int64_t place = 0; place < tensor.numel(); place++) values[place] *= 2;
  }
  return tensor;
}

STABLE_TORCH_LIBRARY(stable_torch, library) { library.def("twice(Tensor(a!) tensor) -> Tensor(a!)"); }
STABLE_TORCH_LIBRARY_IMPL(stable_torch, CompositeExplicitAutograd, library) { library.impl("twice", TORCH_BOX(&twice)); }

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "stable_torch"};

PyMODINIT_FUNC PyInit_stable_torch() { return PyModuleDef_Init(&module); }
