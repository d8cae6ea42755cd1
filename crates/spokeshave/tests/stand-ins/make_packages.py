"""Packs the stand-in packages of one index into a folder."""

import argparse
import io
import json
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROCM, HIP, TORCH = "10.0.0", "7.15.26333", "2.13.0"
TRITON = "3.8.0+stand.in"
TARGETS = [f"gfx{number}" for number in (1100, 1101, 1102, 1103, 1150, 1151, 1152, 1153, 1200, 1201)]
CLANG_HEADERS = Path("/usr/lib/llvm-19/lib/clang/19/include")
RESOURCES = "lib/llvm/lib/clang"
LINUX, WINDOWS = "linux_x86_64", "win_amd64"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("index", choices=["multi-arch", "per-family", "flat", "pytorch", "user"])
parser.add_argument("out", type=Path)
parser.add_argument("--hip-lab", type=Path, help="gives the Linux SDK a compiler")
parser.add_argument("--windows-lab", type=Path, help="gives the Windows SDK a compiler")
parser.add_argument("--fault", choices=["no-clang-headers", "cuda-torch", "no-torch"])
options = parser.parse_args()


def tree(folder, prefix):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}


def as_bytes(contents):
    return contents.encode() if isinstance(contents, str) else contents


def wheel(name, version, files=None, requires=(), extras=(), platform="any"):
    stem, tag = f"{name.replace('-', '_')}-{version}", f"py3-none-{platform}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", "Summary: A stand-in"]
    metadata += [f"Provides-Extra: {extra}" for extra in extras] + [f"Requires-Dist: {line}" for line in requires]
    members = dict(files or {})
    members[f"{stem}.dist-info/METADATA"] = "\n".join(metadata) + "\n"
    members[f"{stem}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    record = f"{stem}.dist-info/RECORD"
    members[record] = "".join(f"{path},,\n" for path in [*members, record])
    with zipfile.ZipFile(options.out / f"{stem}-{tag}.whl", "w") as archive:
        for path, contents in members.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (0o100755 if "/bin/" in path else 0o100644) << 16
            archive.writestr(entry, contents)


def tarball(files, links, mode):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for path, target in links.items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
        for path, contents in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(as_bytes(contents))
            archive.addfile(entry, io.BytesIO(as_bytes(contents)))
    return packed.getvalue()


def compiled(*command):
    """The files that a compiler writes, by name."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, check=True)
        return {product.name: product.read_bytes() for product in Path(folder).iterdir()}


def linux_sdk():
    """The core package's files, and those that only the devel package has."""
    lab = options.hip_lab / "rocm"
    core = tree(HERE / "sdk/linux/bin", "bin")
    core["bin/lab-hipcc"] = (lab / "bin/hipcc").read_bytes()
    core["lib/llvm/bin/clang++"] = core.pop("bin/clang++")
    runtime = compiled("cc", "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.7", HERE / "sdk/runtime.c")
    core["lib/libamdhip64.so.7"] = runtime["a.out"]
    core.update(tree(lab / "amdgcn/bitcode", "lib/llvm/amdgcn/bitcode"))
    for pattern in ["__clang*.h", "__std*.h", "std*.h", "float.h", "inttypes.h", "limits.h", "cuda_wrappers/*"]:
        for header in filter(Path.is_file, CLANG_HEADERS.glob(pattern)):
            core[f"{RESOURCES}/19/include/{header.relative_to(CLANG_HEADERS)}"] = header.read_bytes()
    return core, {**tree(lab / "include", "include"), **tree(HERE / "sdk/linux/cmake", "lib/cmake")}


def windows_sdk():
    zig, own, gcc = options.windows_lab / "prefix/drive_c/zig", HERE / "sdk/windows", "x86_64-w64-mingw32-gcc"
    runtime = compiled(gcc, "-shared", "-o", "amdhip64_7.dll", "-Wl,--out-implib,amdhip64.lib", HERE / "sdk/runtime.c")
    core = {
        "bin/hipcc.exe": compiled(gcc, "-DWIN32_LEAN_AND_MEAN", own / "hipcc.c")["a.exe"],
        "bin/hipcc.py": (own / "hipcc.py").read_bytes(),
        "bin/amdhip64_7.dll": runtime["amdhip64_7.dll"],
        "lib/llvm/bin/clang-cl.exe": (zig / "bin/clang-cl.exe").read_bytes(),
        "lib/llvm/amdgcn/bitcode/ocml.bc": "",
        f"{RESOURCES}/20/include/__clang_hip_runtime_wrapper.h": "",
    }
    return core, {"lib/amdhip64.lib": runtime["amdhip64.lib"], **tree(own / "include", "include")}


def sdk(platform, core, devel):
    version = dict(zip(["HIP_VERSION_MAJOR", "HIP_VERSION_MINOR", "HIP_VERSION_PATCH"], HIP.split(".")))
    core["share/hip/version"] = "".join(f"{name}={value}\n" for name, value in version.items())
    devel["include/hip/hip_version.h"] = "".join(f"#define {name} {value}\n" for name, value in version.items())
    wheel("rocm-sdk-core", ROCM, {f"_rocm_sdk_core/{path}": data for path, data in core.items()}, platform=platform)

    # The devel tree links to the core's files, and to two of its folders whole.
    folders = ["lib/llvm/amdgcn", RESOURCES]
    linked = [path for path in core if not path.startswith(tuple(folders))]
    linked += folders[:1] if options.fault == "no-clang-headers" else folders
    links = {path: "../" * (path.count("/") + 1) + f"_rocm_sdk_core/{path}" for path in linked}
    if "lib/libamdhip64.so.7" in core:
        links["lib/libamdhip64.so"] = "libamdhip64.so.7"
    devel, links = ({f"_rocm_sdk_devel/{path}": value for path, value in table.items()} for table in (devel, links))
    files = {"rocm_sdk_devel/__init__.py": "", "rocm_sdk_devel/_devel.tar": tarball(devel, links, "w")}
    wheel("rocm-sdk-devel", ROCM, files, platform=platform)


def torch(version, cuda=None, hip=None, **metadata):
    files = tree(HERE / "torch", "torch")
    files["torch/version.py"] = f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = {hip!r}\n"
    wheel("torch", version, files, **metadata)


def triton(name, version):
    wheel(name, version, {"triton/__init__.py": f"__version__ = {version!r}\n"})


def amd():
    devices = TARGETS if options.index == "multi-arch" else []
    families = {"multi-arch": TARGETS, "per-family": ["gfx120X-all"], "flat": []}[options.index]
    files = tree(HERE / "rocm", f"rocm-{ROCM}")
    files[f"rocm-{ROCM}/release.json"] = json.dumps({"version": ROCM, "families": families, "devices": devices})
    (options.out / f"rocm-{ROCM}.tar.gz").write_bytes(tarball(files, {}, "w:gz"))
    # Without its lab, a system's SDK can be locked and no more.
    sdk(LINUX, *(linux_sdk() if options.hip_lab else ({}, {})))
    sdk(WINDOWS, *(windows_sdk() if options.windows_lab else ({}, {})))
    wheel("rocm-sdk-libraries" + ("-gfx120x-all" if options.index == "per-family" else ""), ROCM)
    triton("triton", TRITON)

    version = f"{TORCH}+rocm{ROCM}"
    requires = [f"rocm[libraries]=={ROCM}", f"triton=={TRITON}; sys_platform == 'linux'", "setuptools>=77.0.3"]
    for target in devices:
        wheel(f"rocm-sdk-device-{target}", ROCM)
        wheel(f"amd-torch-device-{target}", version)
        requires.append(f"amd-torch-device-{target}=={version}; extra == 'device-{target}'")
    if options.fault != "no-torch":
        backend = {"cuda": "13.0"} if options.fault == "cuda-torch" else {"hip": HIP}
        torch(version, **backend, requires=requires, extras=[f"device-{target}" for target in devices])


options.out.mkdir(parents=True)
if options.index == "pytorch":
    on_linux = ["cuda-toolkit[cudart]==13.0.2", "triton==3.7.0"]
    torch(f"{TORCH}+cu130", cuda="13.0", requires=[f"{line}; sys_platform == 'linux'" for line in on_linux])
elif options.index == "user":
    torch(TORCH, cuda="13.0")
    triton("triton", "3.7.0")
    triton("triton-windows", "3.7.0")
else:
    amd()
