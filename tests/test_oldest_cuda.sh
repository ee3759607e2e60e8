#!/bin/sh
# Compiles the kernels with the oldest CUDA that Caracal supports, inside a user's CMake project.
# CARACAL_OLDEST_CUDA names that toolkit's folder.
# shellcheck disable=SC2317 # `check` calls the tests.
set -u

. tests/route.sh

if [ -z "${CARACAL_OLDEST_CUDA:-}" ] || ! command -v cmake >/dev/null; then
    echo "SKIP oldest_cuda (needs cmake, and CUDA 12.0 in CARACAL_OLDEST_CUDA)"
    exit 0
fi

mkdir source nccl
cp -R "$repository/CMakeLists.txt" "$repository/tools" "$build"/dist/* source
unset CUDAARCHS

# configure [OPTION...]
configure() {
    cmake -S "$repository/tests/oldest_cuda" -B parent -DORIGIN="$folder/source" -DCARACAL_CUDA=ON \
        -DCMAKE_CUDA_COMPILER="$CARACAL_OLDEST_CUDA/bin/nvcc" "$@"
}

# compiles_for 'NUMBER...' [OPTION...]
compiles_for() {
    expected=$1
    shift
    configure "$@" || return
    chosen=$(grep -oE 'arch=compute_[0-9]+' parent/caracal/CMakeFiles/caracal.dir/flags.make |
        cut -d_ -f2 | xargs)
    echo "expected $expected, got $chosen"
    [ "$chosen" = "$expected" ]
}

# The library is static and is never linked, so NCCL's header is all that it needs of NCCL.
kernels_compile() {
    set -- -DCMAKE_CUDA_ARCHITECTURES='52;90-real' -DCMAKE_CUDA_FLAGS='-Werror all-warnings'
    if header=$(nvcc -M -x c -include nccl.h /dev/null | grep -o '/[^ ]*/nccl\.h'); then
        cp "$header" nccl
        set -- "$@" -DCARACAL_NCCL=ON -DCARACAL_NCCL_INCLUDE_DIR="$folder/nccl" -DCARACAL_NCCL_LIBRARY=nccl
    fi
    compiles_for 90 "$@" && cmake --build parent --parallel
}

nvccs_default_gets_advice() {
    ! "$CARACAL_OLDEST_CUDA/bin/nvcc" -c source/caracal_kernels.cu 2>complaint &&
        grep -e -arch=native complaint
}

check default_sm_52_gives_the_usual_architectures compiles_for '75 80 90'
check all_major_leaves_out_the_old compiles_for '70 80 90' -DCMAKE_CUDA_ARCHITECTURES=all-major
check kernels_compile_with_the_oldest_cuda kernels_compile
check nvccs_default_gets_advice nvccs_default_gets_advice
exit "$failed"
