# shellcheck shell=sh disable=SC2034,SC2046,SC2086,SC2154 # Flags are split, and shared with rules.sh.
# Finds what there is to build with, by linking a small program against each thing, and says so.

cc=${CC:-cc}
cflags=${CFLAGS:--O2}
nvccflags=${NVCCFLAGS:--O2}

nvcc=          # empty without CUDA
architectures= # nvcc's flags for the GPUs
openmp=        # the flag that turns it on
defines=       # the macros that switch parts of the library on
includes=      # folders with other projects' headers
libraries=-lm
nccl=          # empty without NCCL
mpi_includes=
mpi_libraries= # empty without MPI or NCCL
peer_flags=    # macros and folders for the solvers that the benchmarks compare with
peer_libraries=
cpu_peer_libraries=
spmv_peer_libraries=
host_defines=  # $defines and $libraries without CUDA
host_libraries=

# links PRELUDE EXPRESSION FLAG...: whether a program that returns the expression builds.
links() {
    probe=$build/probe.$$
    mkdir -p "$build"
    printf '%s\nint main(void) { return (int)%s; }\n' "$1" "$2" >"$probe.c"
    shift 2
    linked=0
    $cc "$probe.c" -o "$probe" "$@" >/dev/null 2>&1 || linked=1
    rm -f "$probe" "$probe.c"
    return "$linked"
}

find_openmp() {
    if links '#include <omp.h>' 'omp_get_max_threads()' -fopenmp; then
        openmp=-fopenmp
    fi
    say OpenMP "${openmp:-not found: one thread}"
}

find_blas() {
    case ${CARACAL_BLAS:-1} in
    0)
        say BLAS "off"
        return
        ;;
    1) set -- -lopenblas -lblas '-framework Accelerate' ;;
    *) set -- "$CARACAL_BLAS" ;;
    esac
    for blas; do
        if links 'int dgemm_(void);' 'dgemm_()' $blas; then
            defines="$defines -DCARACAL_BLAS"
            libraries="$blas $libraries"
            say BLAS "$blas"
            return
        fi
    done
    say BLAS "not found: Caracal's own kernels"
}

# The architectures that both this nvcc and the kernels support, in ascending order.
known_architectures() {
    "$nvcc" --list-gpu-arch | sed -nE 's/^compute_([7-9][0-9]|[0-9]{3})$/\1/p' | sort -n
}

# For each GPU of this machine, the newest known architecture whose code it can run.
present_architectures() {
    nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        sed -nE 's/^([0-9]+)\.([0-9])$/\1\2/p' |
        while read -r capability; do
            known_architectures | awk -v most="$capability" '$1 <= most' | tail -n 1
        done | sort -nu
}

# choose_architectures NUMBER...: machine code for each, and PTX for the GPUs after the last.
choose_architectures() {
    architectures=
    targets=
    for arch; do
        architectures="$architectures -gencode=arch=compute_$arch,code=sm_$arch"
        targets="$targets sm_$arch"
    done
    architectures="$architectures -gencode=arch=compute_$arch,code=compute_$arch"
}

# The runtime is static and looks for the driver only when called, so programs start without one.
find_cuda() {
    if [ "${CARACAL_CUDA:-1}" = 0 ]; then
        say CUDA "off"
        return
    fi
    if ! found=$(command -v "${NVCC:-nvcc}" || command -v "${NVCC:-/usr/local/cuda/bin/nvcc}"); then
        say CUDA "not found: CPU only"
        return
    fi
    toolkit=$(dirname "$(dirname "$(readlink -f "$found")")")
    for root in "$toolkit" "$toolkit"/targets/*; do
        for folder in "$root/lib64" "$root/lib"; do
            cuda="-L$folder -Wl,-rpath,$folder -lcusolver -lcublas -lcudart_static"
            cuda="$cuda -lstdc++ -ldl -lrt -lpthread"
            if links '#include <cublas_v2.h>' 'cublasCreate(0)' -idirafter "$root/include" $cuda; then
                nvcc=$found
                defines="$defines -DCARACAL_CUDA"
                includes="-idirafter $root/include"
                libraries="$cuda $libraries"
                choose_architectures ${CARACAL_ARCH:-$(known_architectures | grep -xE '75|80|90')}
                say CUDA "$("$nvcc" --version | sed -n 's/.*, V//p') in $toolkit, for$targets and later"
                return
            fi
        done
    done
    say CUDA "$found is there, but cuBLAS and cuSOLVER do not link: CPU only"
}

find_nccl() {
    [ -n "$nvcc" ] || return 0
    if [ "${CARACAL_NCCL:-1}" = 0 ]; then
        say NCCL "off"
    elif links '#include <nccl.h>' 'ncclCommSplit(0, 0, 0, 0, 0)' $includes -lnccl $libraries; then
        nccl=-lnccl
        defines="$defines -DCARACAL_NCCL"
        libraries="$nccl $libraries"
        say NCCL "$nccl"
    else
        say NCCL "not found: one process only"
    fi
}

# Only examples/mpi_* use it. Both Open MPI's wrapper and MPICH's show their command with -show.
find_mpi() {
    [ -n "$nccl" ] || return 0
    found_includes=
    found_libraries=
    for word in $("${MPICC:-mpicc}" -show 2>/dev/null); do
        case $word in
        -I*) found_includes="$found_includes -isystem ${word#-I}" ;;
        -L* | -l* | -Wl,*) found_libraries="$found_libraries $word" ;;
        esac
    done
    if [ -n "$found_libraries" ] &&
        links '#include <mpi.h>' 'MPI_Finalize()' $found_includes $found_libraries; then
        mpi_includes=$found_includes
        mpi_libraries=$found_libraries
        say MPI "${mpi_libraries# }"
    else
        say MPI "not found: its example is left out"
    fi
}

find_toolchain() {
    links '' 0 || die "the C compiler '$cc' does not work; set CC"
    say C "$($cc --version | sed 1q), $cflags"
    find_openmp
    find_blas
    host_defines=$defines
    host_libraries=$libraries
    find_cuda
    find_nccl
    find_mpi
}

# Each architecture takes about a minute to compile, and a program that runs here needs only those
# of this machine. Its objects lie apart, so that they do not displace those of a full build.
narrow_to_present_gpus() {
    if [ -z "$nvcc" ] || [ -n "${CARACAL_ARCH:-}" ]; then
        return
    fi
    objects=$build/obj-run
    set -- $(present_architectures)
    if [ $# -gt 0 ]; then
        choose_architectures "$@"
        say GPUs "compiling only for those present:$targets"
    else
        nvcc=
        includes=
        defines=$host_defines
        libraries=$host_libraries
        say GPUs "nvidia-smi lists none that the kernels run on: CPU only, unless CARACAL_ARCH is set"
    fi
}

pip_cudss_folder() {
    python3 -c 'from importlib.metadata import distribution
print(distribution("nvidia-cudss-cu13").locate_file("nvidia/cu13"))' 2>/dev/null
}

# The pip package has no libcudss.so, so the library is named by its path.
find_cudss() {
    if [ -n "$nvcc" ] && root=${CUDSS_DIR:-$(pip_cudss_folder)}; then
        for library in "$root"/lib*/libcudss.so*; do
            cudss="$library -Wl,-rpath,${library%/*}"
            if links '#include <cudss.h>' 'cudssCreate(0)' -idirafter "$root/include" $includes \
                $cudss $libraries; then
                peer_flags="$peer_flags -DHAVE_CUDSS -idirafter $root/include"
                peer_libraries="$peer_libraries $cudss"
                say cuDSS "$library"
                return
            fi
        done
    fi
    say cuDSS "not found: the benchmark times Caracal alone"
}

find_cusparse() {
    if [ -n "$nvcc" ] &&
        links '#include <cusparse.h>' 'cusparseCreate(0)' $includes -lcusparse $libraries; then
        peer_flags="$peer_flags -DHAVE_CUSPARSE"
        spmv_peer_libraries=-lcusparse
        say cuSPARSE -lcusparse
    else
        say cuSPARSE "not found: sparse products are not benchmarked"
    fi
}

find_metis() {
    if links '#include <metis.h>' 'METIS_SetDefaultOptions(0)' -lmetis; then
        peer_flags="$peer_flags -DHAVE_METIS"
        peer_libraries="$peer_libraries -lmetis"
        say METIS -lmetis
    else
        say METIS "not found: orderings are benchmarked alone"
    fi
}

# find_cpu_peer NAME MACRO HEADER FUNCTION LIBRARY...
find_cpu_peer() {
    peer=$1 macro=$2 header=$3 symbol=$4
    shift 4
    if links "#include <$header>" "(long)$symbol" "$@"; then
        peer_flags="$peer_flags -D$macro"
        cpu_peer_libraries="$cpu_peer_libraries $*"
        say "$peer" "$*"
    else
        say "$peer" "not found: left out of the CPU benchmark"
    fi
}

# Only the benchmarks link these.
find_peers() {
    find_cudss
    find_cusparse
    find_metis
    find_cpu_peer UMFPACK HAVE_SUITESPARSE suitesparse/umfpack.h umfpack_di_solve -lumfpack -lklu \
        -lcholmod
    find_cpu_peer SuperLU HAVE_SUPERLU superlu/slu_ddefs.h dgssvx -lsuperlu
    find_cpu_peer MUMPS HAVE_MUMPS dmumps_c.h dmumps_c -ldmumps_seq -lzmumps_seq
}
