#!/bin/bash
# The benchmarks' peers, and a wheel with a library of over 500 MB. fromager needs Python 3.12.
. "$(dirname "$0")/../common.sh"
stop_if_current
rm -rf "$DIR/python" "$DIR/peers"
conda_create -p "$DIR/python" python=3.12
"$DIR/python/bin/python" -m venv "$DIR/peers"
"$DIR/peers/bin/pip" install -q uv==0.13.15 wheel==0.48.0 fromager==0.101.0 cibuildwheel==4.4.0
mkdir -p "$DIR/uv"
ln -sf ../peers/bin/uv "$DIR/uv/uv"
python3 -m pip download -q --no-deps --only-binary :all: -d "$DIR/large" nvidia-cublas==13.1.0.3
finish
