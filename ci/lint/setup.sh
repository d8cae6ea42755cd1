#!/bin/bash
# ruff and mypy.
. "$(dirname "$0")/../common.sh"
stop_if_current
python3 -m venv "$DIR"
"$DIR/bin/pip" install -q ruff==0.17.8 mypy==2.5.0
finish
