#!/bin/bash
# Fills a folder with small real inputs for the fuzzer to start from. Needs clang-22 and lld-22.
set -euo pipefail
mkdir -p "$1"; corpus=$(realpath "$1"); cd "$(mktemp -d)"
cat > k.hip <<'HIP'
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, void *);
extern "C" __attribute__((global)) void scale(float *values) { *values *= 2; }
HIP
hip=(clang-22 -x hip -c -O2 -w -nogpulib -nogpuinc --offload-arch=gfx90a:xnack- k.hip)
for flag in -O2 --offload-compress; do
  "${hip[@]}" $flag -fPIC -o k.o && cc -shared -s k.o -o "$corpus/elf$flag"
  "${hip[@]}" $flag --offload-device-only -o "$corpus/bundle$flag"
done
printf 'LIBRARY c10.dll\nEXPORTS\nhipLaunchKernel\n' > c10.def && lld-link-22 /def:c10.def /machine:x64 /out:c10.lib
"${hip[@]}" --offload-compress --target=x86_64-pc-windows-msvc -o k.obj
lld-link-22 /dll /noentry /nodefaultlib /force k.obj c10.lib /export:scale "/out:$corpus/pe" >/dev/null 2>&1
python3 - "$corpus" <<'PYTHON'
import struct, sys, zipfile
entry = struct.pack("<HHIQ12xI8xQ16x8x", 2, 0x101, 64, 8, 90, 1 << 20)
open(sys.argv[1] + "/fatbin", "wb").write(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 2 * len(entry)) + 2 * entry)
with zipfile.ZipFile(sys.argv[1] + "/wheel", "w") as wheel:
    wheel.write(sys.argv[1] + "/fatbin", "a/k")
    wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.4\nName: a\nVersion: 1\n", zipfile.ZIP_DEFLATED)
    wheel.writestr("a-1.dist-info/WHEEL", "Tag: py3-none-any\n")
    wheel.writestr("a-1.dist-info/RECORD", '"a/k",sha256=x,1\n')
PYTHON
rm -r "$PWD"
