#!/bin/bash
# NVIDIA's cuobjdump, as the judge of what a wheel holds. Builds lock their own nvcc and torch.
. "$(dirname "$0")/../common.sh"
stop_if_current
pip_into "$DIR/site" nvidia-cuda-cuobjdump==13.2.86
ln -sf site/nvidia/cu13/bin/cuobjdump "$DIR/cuobjdump"
finish
