#!/bin/bash
# The two sandboxes, a C++ compiler and ccache.
. "$(dirname "$0")/../common.sh"
apt_install bubblewrap util-linux g++ binutils ccache
