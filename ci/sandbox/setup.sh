#!/bin/bash
# bubblewrap and a C++ compiler.
. "$(dirname "$0")/../common.sh"
apt_install bubblewrap util-linux g++ binutils
