#!/bin/bash
# Makes DIR/sysroot, with Rust's std for x86_64-pc-windows-gnu. It is built from source unless rustup has it, because
# conda-forge's build is not to be had everywhere.
. "$(dirname "$0")/../common.sh"
apt_install gcc-mingw-w64-x86-64-win32
TARGET=x86_64-pc-windows-gnu

install -m755 "$HERE/cc" "$DIR/"
if [ ! -f "$DIR/windows-headers.h.gch" ]; then
  printf '#include <%s.h>\n' winsock2 windows ws2tcpip > "$DIR/windows-headers.h"
  x86_64-w64-mingw32-gcc -O0 -m64 -ffunction-sections -fdata-sections -DWIN32 -D_WIN32_WINNT=0x0600 \
    -D__USE_MINGW_ANSI_STDIO=1 -DSTRSAFE_NO_DEPRECATE "$DIR/windows-headers.h"
fi

[ "$(cat "$DIR/sysroot/rustc" 2>/dev/null)" != "$(rustc -V)" ] || exit 0
rm -rf "$DIR/sysroot" "$DIR/std"
OUT=$DIR/sysroot/lib/rustlib/$TARGET/lib
mkdir -p "$OUT"

INSTALLED=$(rustc --print sysroot)/lib/rustlib/$TARGET/lib
if [ -d "$INSTALLED" ]; then
  cp -r "$INSTALLED/." "$OUT"
else
  conda_create -p "$DIR/std" --no-deps "rust-src=$(rustc -V | cut -d' ' -f2)"
  LIBRARY=$DIR/std/lib/rustlib/src/rust/library
  export RUSTC_BOOTSTRAP=1 # For std alone: the project stays on stable.
  for object in rsbegin rsend; do
    rustc --target $TARGET --emit=obj -O -o "$OUT/$object.o" "$LIBRARY/rtstartup/$object.rs"
  done
  __CARGO_DEFAULT_LIB_METADATA=lab RUSTFLAGS="-Zforce-unstable-if-unmarked --cap-lints=allow" \
    CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_DEBUG=false \
    cargo build --quiet --locked --release --target $TARGET --target-dir "$DIR/std/target" \
    --manifest-path "$LIBRARY/sysroot/Cargo.toml" --features backtrace,panic-unwind
  cp "$DIR/std/target/$TARGET"/release/deps/*.rlib "$OUT/"
  rm -rf "$DIR/std"
fi
rustc -V > "$DIR/sysroot/rustc"
