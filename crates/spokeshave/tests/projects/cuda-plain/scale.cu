// nvcc names an anonymous namespace after the file's absolute path.
namespace {
template <typename T> __global__ void scale(T *values, T factor) { values[threadIdx.x] *= factor; }
}

extern "C" void launch(float *values) { scale<<<1, 32>>>(values, 2.0f); }
