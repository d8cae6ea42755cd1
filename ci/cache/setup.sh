#!/bin/bash
# ccache, for a shared cache on a server: Debian's, which is the oldest that we support, and a recent one.
. "$(dirname "$0")/../common.sh"
apt_install ccache
stop_if_current
rm -rf "$DIR/tools"
conda_create -p "$DIR/tools" ccache=4.14
finish
