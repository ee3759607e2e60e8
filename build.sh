#!/bin/sh
# Builds, runs and tests Caracal. It needs a C compiler, and uses whatever else it finds.
set -eu

usage() {
    cat <<'END'
usage: ./build.sh                  build everything
       ./build.sh run [ARGS]       run the caracal program (default: solve cd3d-20)
       ./build.sh test [NAME...]   run the tests, or only tests/test_NAME.*
       ./build.sh bench [ARGS]     time Caracal beside cuDSS (try --help)
       ./build.sh install PREFIX   install the header, the libraries, the program and their packages
       ./build.sh targets NAME...  build single programs: caracal, test_amd, bench/dense_lu, ...
       ./build.sh lint [FILE...]   run the formatters' checks and the linters
       ./build.sh amalgamate       regenerate caracal.h and caracal_kernels.cu

Environment:
  CC, CFLAGS       the C compiler (cc) and its flags (-O2)
  NVCC, NVCCFLAGS  the CUDA compiler (from PATH or /usr/local/cuda) and its flags (-O2)
  CARACAL_BUILD    the folder to build in (build/)
  CARACAL_ARCH     the GPUs to compile for ("75 80 90", and for run those present)
  CARACAL_CUDA=0   do without CUDA
  CARACAL_NCCL=0   do without NCCL, and so without one process a GPU
  MPICC            MPI's compiler wrapper (mpicc), for the example that needs it
  CARACAL_BLAS     0 to do without a BLAS, or the flags that link one
  DESTDIR          a folder to put before PREFIX, for packagers
  CUDSS_DIR        cuDSS's folder, for the benchmark (the pip package nvidia-cudss-cu13)
END
}

caller_folder=$PWD
cd "$(dirname "$0")"

as_the_caller_meant() {
    case $1 in
    /*) echo "$1" ;;
    *) echo "$caller_folder/$1" ;;
    esac
}

# Steps remember their commands, so the folder is spelled alike however it was given.
build=$(as_the_caller_meant "${CARACAL_BUILD:-$PWD/build}")
build=${build#"$PWD"/}

. tools/build/steps.sh
. tools/build/toolchain.sh
. tools/build/rules.sh
. tools/build/install.sh
. tools/build/lint.sh

# Runs a built program where the user stands, so that relative paths mean what they should.
launch() {
    program=$(cd "$build" && pwd)/$1
    shift
    cd "$caller_folder"
    exec "$program" "$@"
}

# Real matrices are too large for the repository. Tests use those that lie beside it, if any.
unpack_matrices() {
    packed=../shared/matrices
    if [ -n "${CARACAL_MATRICES:-}" ] || [ ! -d "$packed" ] || ! command -v xz >/dev/null; then
        return
    fi
    export CARACAL_MATRICES="$build/matrices"
    mkdir -p "$CARACAL_MATRICES/formats"
    cp -f "$packed"/*.tsv "$CARACAL_MATRICES"
    cp -f "$packed"/formats/* "$CARACAL_MATRICES/formats"
    in_parallel unpack_matrix "$packed"/*.xz
}

unpack_matrix() {
    unpacked=$CARACAL_MATRICES/$(basename "$1" .xz)
    if [ ! -f "$unpacked" ]; then
        xz -dc "$1" >"$unpacked.part" && mv "$unpacked.part" "$unpacked"
    fi
}

# The programs that the named tests need, or that all of them do.
programs_to_test() {
    if [ $# -eq 0 ]; then
        programs_in tools examples tests
    fi
    for name; do
        test_name=test_${name#test_}
        if [ "$test_name" = test_packaging ]; then
            programs_in tools examples
        elif [ -f "tests/$test_name.sh" ]; then
            programs_in tools
        elif [ -n "$nvcc" ] || [ ! -f "tests/$test_name.cu" ]; then
            program_source "$test_name"
        fi
    done
}

command=${1:-all}
[ $# -eq 0 ] || shift
# shellcheck disable=SC2046,SC2086 # Lists of sources are split on purpose.
case $command in
all)
    find_toolchain
    find_peers
    build_programs $(programs_in tools examples tests bench)
    ;;
run)
    [ $# -gt 0 ] || set -- solve cd3d-20
    find_toolchain
    generate_files
    if ! is_built tools/main.c; then
        narrow_to_present_gpus
        compile_and_link tools/main.c
    fi
    launch caracal "$@"
    ;;
test)
    find_toolchain
    sources=$(programs_to_test "$@")
    build_programs $sources
    unpack_matrices
    # Some tests use more threads than there are cores, so idle ones must not spin.
    export OMP_WAIT_POLICY="${OMP_WAIT_POLICY:-passive}"
    export OPENBLAS_NUM_THREADS="${OPENBLAS_NUM_THREADS:-1}"
    exec tests/run.sh "$build" "$@"
    ;;
bench)
    find_toolchain
    find_peers
    build_programs bench/suite.c
    launch bench/suite "$@"
    ;;
install)
    case $#:${1:-} in
    1:[!-]*) ;;
    *) die "expected ./build.sh install PREFIX" ;;
    esac
    find_toolchain
    build_libraries
    install_into "$(as_the_caller_meant "${DESTDIR:+$DESTDIR/}$1")"
    ;;
targets)
    [ $# -gt 0 ] || die "expected ./build.sh targets NAME..."
    find_toolchain
    find_peers
    sources=$(for name; do program_source "$name"; done)
    build_programs $sources
    ;;
lint)
    find_toolchain
    find_peers
    lint "$@"
    ;;
amalgamate)
    generate_files
    cp "$build/dist/caracal.h" "$build/dist/caracal_kernels.cu" .
    ;;
help | -h | --help)
    usage
    ;;
*)
    usage >&2
    exit 2
    ;;
esac
