#include <hip/hip_runtime.h>

__global__ void quantize(const float *values, char *codes) { *codes = *values; }
