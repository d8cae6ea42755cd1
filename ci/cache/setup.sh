#!/bin/bash
# A recent ccache. The other suites use Debian's, which is the oldest that we support.
. "$(dirname "$0")/../common.sh"
stop_if_current
rm -rf "$DIR/tools"
conda_create -p "$DIR/tools" ccache=4.14
finish
