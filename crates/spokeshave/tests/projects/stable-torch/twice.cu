static __global__ void twice(float *values) { values[threadIdx.x] *= 2; }

void twice_on_gpu(float *values, int count) { twice<<<1, count>>>(values); }
