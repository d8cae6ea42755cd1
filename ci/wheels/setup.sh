#!/bin/bash
# Published wheels, and other people's tools as the judges of what they hold.
. "$(dirname "$0")/../common.sh"
apt_install llvm-22 clang-22 clang-tools-22 lld-22 gcc g++
stop_if_current
for platform in manylinux_2_24_x86_64 win_amd64; do
  python3 -m pip download -q --no-deps --only-binary :all: --platform $platform -d "$DIR" bitsandbytes==0.50.2
done
rm -rf "$DIR/published"
published() {
  python3 -m pip download -q --no-deps --only-binary :all: --python-version 3.12 -d "$DIR/published" "$@"
}
published -r "$HERE/published-linux.txt" --platform=manylinux{_2_28,_2_26,_2_17,2014}_x86_64
published -r "$HERE/published-windows.txt" --platform=win_amd64
python3 -m venv "$DIR/tools"
"$DIR/tools/bin/pip" install -q abi3audit==0.0.26 abi3info==2026.9.25 auditwheel==6.8.2 torch-abi-audit==0.3.0 \
  'cyclonedx-python-lib[json-validation]==11.14.0'
conda_create -p "$DIR/cosign" cosign=3.0.4
finish
