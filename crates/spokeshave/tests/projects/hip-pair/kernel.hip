#include <hip/hip_runtime.h>

__global__ void NAME(float *values) { values[threadIdx.x] *= 2; }
