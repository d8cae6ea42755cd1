"""Makes a wheel of several GB from a real one. Arguments: FROM TO.

It holds 20 copies of each GPU library, and one library that is padded to 2 GB.
"""

import sys
import zipfile

with zipfile.ZipFile(sys.argv[1]) as real, zipfile.ZipFile(sys.argv[2], "w") as large:
    for name in real.namelist():
        data = real.read(name)
        for copy in range(20 if name.endswith(".so") else 1):
            large.writestr(f"copy{copy}/{name}" if copy else name, data)
    with large.open("padded.so", "w", force_zip64=True) as padded:
        padded.write(real.read("bitsandbytes/libbitsandbytes_rocm715.so"))
        for _ in range(2000):
            padded.write(bytes(10**6))
