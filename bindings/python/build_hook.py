"""Compiles caracal.h, caracal_kernels.cu and relay.c into the shared libraries of a wheel.

A wheel with CUDA has a library without it too, for machines that lack cuBLAS and cuSOLVER.
The environment variables are those of build.sh.
"""

import os
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DEFAULT_ARCHITECTURES = ("75", "80", "90")


def setting(name: str, default: str) -> list[str]:
    return shlex.split(os.environ.get(name) or default)


def run(*command: str | Path) -> None:
    print(shlex.join(map(str, command)), flush=True)
    subprocess.run(command, check=True)


def find_nvcc() -> str | None:
    if os.environ.get("CARACAL_CUDA") == "0":
        return None
    candidates = setting("NVCC", "nvcc /usr/local/cuda/bin/nvcc")
    nvcc = next(filter(None, map(shutil.which, candidates)), None)
    if nvcc is None and os.environ.get("CARACAL_CUDA") == "1":
        raise RuntimeError(f"CARACAL_CUDA is 1, but there is no {' or '.join(candidates)}")
    return nvcc


def find_openmp(folder: Path) -> list[str]:
    probe = folder / "probe.c"
    probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
    command = [*setting("CC", "cc"), "-fopenmp", probe.name]
    links = subprocess.run(command, cwd=folder, capture_output=True).returncode == 0
    return ["-fopenmp"] if links else []


def architecture_flags() -> list[str]:
    """Machine code for each GPU generation, and PTX for those after the last."""
    chosen = setting("CARACAL_ARCH", " ".join(DEFAULT_ARCHITECTURES))
    flags = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in chosen]
    return [*flags, f"-gencode=arch=compute_{chosen[-1]},code=compute_{chosen[-1]}"]


def cuda_link_flags(nvcc: str) -> list[str]:
    """NVIDIA's wheels are searched first, since PyTorch and CuPy may use those."""
    toolkit = Path(nvcc).resolve().parents[1]
    folders = [folder for folder in (toolkit / "lib64", toolkit / "lib") if folder.is_dir()]
    wheels = [f"$ORIGIN/../nvidia/{name}/lib" for name in ("cu13", "cublas", "cusolver")]
    return [
        *(f"-L{folder}" for folder in folders),
        *(f"-Wl,-rpath,{folder}" for folder in (*wheels, *folders)),
        *("-lcusolver", "-lcublas", "-lcudart_static", "-lstdc++", "-ldl", "-lrt", "-lpthread"),
    ]


def build_libraries(root: Path, folder: Path) -> list[Path]:
    cc = [*setting("CC", "cc"), *setting("CFLAGS", "-O2"), *find_openmp(folder), "-fPIC"]
    nvcc = find_nvcc()

    def compile_header(name: str, *defines: str) -> Path:
        output = folder / f"{name}.o"
        run(
            *cc, "-DCARACAL_IMPLEMENTATION", *defines, "-xc", "-c", root / "caracal.h", "-o", output
        )
        return output

    def link(name: str, *inputs: str | Path) -> Path:
        output = folder / f"libcaracal_{name}.so"
        run(*cc, "-shared", root / "bindings/python/relay.c", *inputs, "-lm", "-o", output)
        return output

    if nvcc is None:
        return [link("cpu", compile_header("cpu"))]
    kernels = folder / "kernels.o"
    flags = [*setting("NVCCFLAGS", "-O2"), *architecture_flags(), "-DCARACAL_CUDA"]
    flags += ["--threads", "0", "-Xfatbin", "-compress-all", "-Xcompiler", "-fPIC"]
    with ThreadPoolExecutor() as pool:
        slowest = pool.submit(run, nvcc, *flags, "-c", root / "caracal_kernels.cu", "-o", kernels)
        without_cuda = link("cpu", compile_header("cpu"))
        host = compile_header("cuda", "-DCARACAL_CUDA")
        slowest.result()
    return [without_cuda, link("cuda", host, kernels, *cuda_link_flags(nvcc))]


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        for library in build_libraries(Path(self.root), Path(self.scratch.name)):
            if version == "editable":
                shutil.copy(library, Path(self.root, "bindings/python/caracal"))
            else:
                build_data["force_include"][str(library)] = f"caracal/{library.name}"
        # The libraries are loaded by ctypes, so one wheel serves every Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
