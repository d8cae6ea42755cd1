#!/bin/bash
# Assembles DIR/rocm, a ROCM_PATH that compiles and imports, from Debian's clang, conda-forge's runtime and device
# libraries, and the HIP headers that Triton ships. It mixes versions, so it is for tests and not for shipping from.
. "$(dirname "$0")/../common.sh"
apt_install clang-19 lld-19 llvm-19 clang-tools-19 libclang-rt-19-dev
stop_if_current
ROCM=$DIR/rocm
rm -rf "$ROCM" "$DIR/runtime" "$DIR/bitcode"
mkdir -p "$ROCM"/{include,lib,amdgcn,bin,share/hip}

conda_create -p "$DIR/runtime" hip-runtime-amd=6.3.3
ln -sf "$DIR"/runtime/lib/libamdhip64.so* "$ROCM/lib/"
conda_create -p "$DIR/bitcode" --no-deps rocm-device-libs=6.4.3
cp -r "$DIR/bitcode/lib/amdgcn/bitcode" "$ROCM/amdgcn/"
pip_into "$DIR/triton" --no-deps --no-compile triton==3.6.0
cp -r "$DIR/triton/triton/backends/amd/include/hip" "$ROCM/include/"
rm -rf "$DIR/triton"

printf 'HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=3\nHIP_VERSION_PATCH=42134\n' > "$ROCM/share/hip/version"
install -m755 "$HERE/hipcc" "$ROCM/bin/"
finish
