#!/bin/bash
# Makes DIR/prefix, a Wine prefix with real Windows builds of CPython, uv, clang-cl and lld-link, and stand-ins for
# Visual Studio; and DIR/index, with a real Windows torch and a stand-in SDK, laid out as AMD's indexes are.
# `rust.sh` makes the cross toolchain, and can run beside it.
. "$(dirname "$0")/../common.sh"
apt_install wine wine64 gcc-mingw-w64-x86-64-win32 unzip
SHARED=$HERE/../amd-index
stop_if_current
# Wine 8.0 aborts in Python's `_wmi`, and would offer to install Mono and Gecko.
cat > "$DIR/wine.env" <<ENV
WINEPREFIX=$DIR/prefix
WINEARCH=win64
WINEDEBUG=-all
WINEDLLOVERRIDES=mscoree,mshtml,_wmi.pyd,winedbg.exe,winemenubuilder.exe=
LC_ALL=C.UTF-8
ENV
while IFS= read -r setting; do export "${setting?}"; done < "$DIR/wine.env"
C=$WINEPREFIX/drive_c

if [ ! -f "$C/windows/system32/bcryptprimitives.dll" ]; then
  # As in `xtask/src/windows.rs`, which gives the reason.
  setarch --addr-no-randomize wine wineboot -i </dev/null >"$DIR/wine.log" 2>&1
  setarch --addr-no-randomize wine winecfg -v win10 </dev/null >>"$DIR/wine.log" 2>&1
fi
x86_64-w64-mingw32-gcc -O2 -shared -o "$C/windows/system32/bcryptprimitives.dll" \
  "$HERE/wine-gaps/bcryptprimitives.c" -ladvapi32

if [ ! -f "$C/Python312/python.exe" ]; then
  # The release that built the Windows wheel among the fixtures.
  conda_create -p "$DIR/python" --platform win-64 python=3.12.14
  # Packages for any system land in `lib`, beside `Lib`. Without `conda-meta` it is an ordinary installation.
  rm -rf "$DIR"/python/{lib,conda-meta}
  # Each build clones this folder, so what no test needs would cost time.
  rm -rf "$DIR"/python/{share,Tools,Library/{lib,include},Lib/{idlelib,lib2to3,test,tkinter,turtledemo}}
  find "$DIR/python" -name '*.pdb' -delete
  mv "$DIR/python" "$C/Python312"
fi
install -m644 "$HERE/wine-gaps/sitecustomize.py" "$C/Python312/Lib/"
# Wine 8.0 lacks CopyFile2. shutil itself is edited, because an sdist's backend starts with `-S` and skips sitecustomize.py.
sed -i 's/hasattr(_winapi, "CopyFile2")/False/' "$C/Python312/Lib/shutil.py"
pip_into "$C/Python312/Lib/site-packages" pip

download() { python3 -m pip download -q --no-deps --platform win_amd64 --only-binary :all: -d "$DIR/wheels" "$@"; }
download -r "$HERE/../../toolchains/uv.txt"
download ziglang==0.15.2
unzip -qoj "$DIR"/wheels/uv-*.whl '*/uv.exe' -d "$C/uv"
bash "$HERE/stand-in-vs/make.sh" "$DIR"/wheels/ziglang-*.whl "$C"
download --python-version 3.12 torch==2.13.0
rm -rf "$DIR/index"
python3 -B "$SHARED/make.py" "$DIR/index" --rocm 10.0.0 --hip 7.15.26333 --torch "$DIR"/wheels/torch-*.whl --wine-drive "$C"
rm -rf "$DIR/wheels"
finish
