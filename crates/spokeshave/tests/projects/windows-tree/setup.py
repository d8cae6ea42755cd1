"""A build that never ends, whose grandchild holds a connection to the test for as long as it lives."""

import os
import subprocess
import sys

HOLD = f"import socket; socket.create_connection(('127.0.0.1', {os.environ['PORT']})).recv(1)"
START = "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"
subprocess.run([sys.executable, "-c", START, HOLD], check=False)
