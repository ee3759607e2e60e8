#!/bin/sh
# Installs the Python package as a user does, from a wheel and from a git URL, and tests it there.
# It fetches nothing: the packages that it needs must be in the python3 on the PATH.
# shellcheck disable=SC2317 # `check` calls the tests.
set -u

matrices=$([ -z "${CARACAL_MATRICES:-}" ] || (cd "$CARACAL_MATRICES" && pwd))
. tests/route.sh

if ! command -v git >/dev/null ||
    ! python3 -c 'import build, hatchling, numpy, pip, pytest, scipy' 2>/dev/null; then
    echo "SKIP python (needs git, and python3 with build, hatchling, numpy, pip, pytest and scipy)"
    exit 0
fi

export CARACAL_MATRICES="$matrices" PYTHONDONTWRITEBYTECODE=1 PIP_DISABLE_PIP_VERSION_CHECK=1
export CFLAGS=-O1

# A repository of the files as they are now, committed or not.
make_repository() {
    mkdir source
    (cd "$repository" && tar -cf - pyproject.toml LICENSE docs/python.md bindings/python) |
        tar -xf - -C source
    cp "$build/dist/caracal.h" "$build/dist/caracal_kernels.cu" source
    git -C source init -q
    git -C source add .
    git -C source -c user.name=test -c user.email=test@example.com commit -qm 'Add the package'
}

# install FOLDER REQUIREMENT
install() {
    python3 -m pip install --no-index --no-deps --no-build-isolation --no-cache-dir --target "$@"
}

# solves_in FOLDER HAS_CUDA
solves_in() {
    PYTHONPATH=$1 python3 - <<END
import caracal, numpy, scipy.sparse
A = scipy.sparse.diags([-1.0, 4.0, -2.0], [-1, 0, 1], shape=(1000, 1000))
assert numpy.allclose(caracal.spsolve(A, A @ numpy.arange(1000)), numpy.arange(1000))
assert caracal.has_cuda() is $2
END
}

installs_from_git() {
    CARACAL_CUDA=0 CFLAGS=-O0 install from_git "git+file://$PWD/source" &&
        solves_in from_git False && [ -f from_git/caracal/py.typed ]
}

# `build` makes the wheel from a source archive, so this tries both.
installs_from_a_wheel() {
    python3 -m build --no-isolation --outdir dist source && install from_wheel dist/*.whl &&
        solves_in from_wheel "$1"
}

# The loader fails on the CUDA library as it would where cuBLAS is not installed.
solves_without_cudas_libraries() {
    cp -R from_wheel bare
    LC_ALL=C sed 's/libcublas\.so/libabsent.so/g' from_wheel/caracal/libcaracal_cuda.so \
        >bare/caracal/libcaracal_cuda.so
    solves_in bare False &&
        PYTHONPATH=bare python3 -c 'import caracal; caracal.splu([[1]], backend="gpu")' 2>&1 |
        grep 'GPUError.*libabsent'
}

with_wheel() {
    PYTHONPATH=from_wheel${PYTHONPATH:+:$PYTHONPATH} python3 "$@"
}

# page_runs PAGE [LANGUAGE]: the code that needs PyTorch or JAX is marked as `py`.
page_runs() {
    code_in "${2:-python}" "$1" >page.py && [ -s page.py ] && with_wheel page.py
}

peers() {
    PYTHONPATH=from_wheel python3 "$repository/bench/python_peers.py" "$@"
}

benchmark_runs() {
    peers scipy 2d-10 | grep 'e-1.*cpu' &&
        peers small 2d-5 | grep '^2d-5' && peers sides 2d-5 | grep '^2d-5'
}

# Each reason for which pytest skipped cases counts as one skipped test.
run_pytest() {
    check "python_$1" env PYTHONPATH="$PWD/from_wheel${PYTHONPATH:+:$PYTHONPATH}" \
        python3 -m pytest -q -rsf --tb=short "source/bindings/python/tests/test_$1.py" >verdict
    if grep -qE ' (passed|failed|errors?)' log || grep -q '^FAIL' verdict; then
        cat verdict
    fi
    sed -n "s/^SKIPPED [^:]*\(:[0-9]*\)\{0,1\}: \(.*\)/SKIP python_$1 (\2)/p" log | sort -u
}

check python_repository make_repository
check python_installs_from_git installs_from_git
if built_with_cuda; then
    # Without a GPU to run them, the kernels are only parsed.
    has_gpu || export CARACAL_ARCH=80 NVCCFLAGS=--fdevice-syntax-only
    check python_installs_from_a_wheel_with_cuda installs_from_a_wheel True
    check python_solves_without_cudas_libraries solves_without_cudas_libraries
else
    export CARACAL_CUDA=0
    check python_installs_from_a_wheel installs_from_a_wheel False
    echo "SKIP python_installs_from_a_wheel_with_cuda (built without CUDA)"
fi
check python_manual_runs page_runs docs/python.md
check python_recipes_run page_runs docs/recipes.md
if python3 -c 'import jax, torch' 2>/dev/null; then
    check python_manual_gives_gradients page_runs docs/python.md py
else
    echo "SKIP python_manual_gives_gradients (needs jax and torch)"
fi
if python3 -c 'import torch' 2>/dev/null; then
    check python_example_conductivity with_wheel "$repository/examples/conductivity.py" 12 100
else
    echo "SKIP python_example_conductivity (needs torch)"
fi
check python_schur_page_runs page_runs docs/schur.md
check python_batches_page_runs page_runs docs/batches.md
check python_benchmark_runs benchmark_runs
run_pytest like_scipy
run_pytest solver
run_pytest refactor
run_pytest monitor
run_pytest shift_invert
run_pytest schur
run_pytest batch
run_pytest fork
run_pytest real_matrices
run_pytest devices
run_pytest torch_gradients
run_pytest jax
exit "$failed"
