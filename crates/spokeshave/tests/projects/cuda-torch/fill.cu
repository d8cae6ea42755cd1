// `-lineinfo` records this header's path and time.
#include <c10/util/Half.h>

namespace {
template <typename T> __global__ void fill(T *values, float value) { values[threadIdx.x] = T(value); }
}

extern "C" void launch(c10::Half *values) { fill<<<1, 32>>>(values, 1.0f); }
