#include <torch/extension.h>

STAND_IN_MODULE(TORCH_EXTENSION_NAME)
