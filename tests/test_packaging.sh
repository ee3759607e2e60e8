#!/bin/sh
# Uses caracal.h and caracal_kernels.cu as a user does: copied into an empty folder.
# shellcheck disable=SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u

. tests/route.sh
cp "$build/dist/caracal.h" "$build/dist/caracal_kernels.cu" "$repository"/tests/packaging/*.* .
cp "$repository/examples/one_call.c" main.c
cp "$repository/tests/install/consumer.c" "$repository/tools/install/library.c" .
grid='-DCARACAL_IMPLEMENTATION -I. consumer.c'

# ---- Compilers and languages ----

has_openmp() {
    echo '#include <omp.h>' | "$1" -fopenmp -fsyntax-only -x c - 2>/dev/null
}

# check_language COMPILER LANGUAGE STANDARD
check_language() {
    set -- "$1" "$1_$3" "$1 -x $2 -std=$3 $strict"
    check_using "$1" "$2_solves" builds_and_runs $3 $grid
    if has_openmp "$1"; then
        check "$2_solves_with_openmp" builds_and_runs $3 -fopenmp $grid
    else
        echo "SKIP $2_solves_with_openmp (no OpenMP for $1)"
    fi
    check_using "$1" "$2_compiles_with_every_macro" \
        $3 -DCARACAL_BLAS -DCARACAL_CUDA -DCARACAL_NCCL -DCARACAL_STATIC -fsyntax-only main.c
}

# The line at the top of the header that starts with this compiler, joined with its continuation.
documented_line() {
    sed -e '/\\$/N' -e 's/\\\n \*  *//' caracal.h |
        sed -n "s/^ \*  *\($1 .*main\.c.*\)/\1/p" | sed 1q | grep .
}

documented_cc_line() {
    line=$(documented_line cc) && $line $strict && ./a.out
}

check plain_cc_solves builds_and_runs $cc main.c
for compiler in gcc clang; do
    check_language $compiler c c99
    check_language $compiler c c11
done
check_language g++ c++ c++11
check_language clang++ c++ c++17
check_language g++ c++ c++20
check_language clang++ c++ c++20
if has_openmp cc; then
    check documented_cc_line_solves documented_cc_line
else
    echo "SKIP documented_cc_line_solves (no OpenMP for cc)"
fi

# ---- Flags that change arithmetic ----

# is_refused COMPILER FLAG...: with advice. Unused static functions cost no time to compile.
is_refused() {
    ! "$@" -DCARACAL_STATIC -c library.c 2>complaint &&
        grep -e 'Caracal.*-fno-fast-math' complaint
}

# digest_of COMPILER FLAG...: leaves library.o. The programs that call it have no such flags.
digest_of() {
    "$@" $strict -c library.c && builds_and_runs "$1" digest.c library.o
}

# is_refused_or_right COMPILER LEVEL FLAG...: right means the bits that it gives without the flags.
is_refused_or_right() {
    if is_refused "$@"; then
        return
    fi
    [ -s "plain_$1$2" ] || digest_of "$1" "$2" >"plain_$1$2" || return
    digest_of "$@" | cmp - "plain_$1$2" && $cc -c not_finite.c &&
        builds_and_runs "$@" not_finite.o library.o
}

# check_flags COMPILER LEVEL FLAG...
check_flags() {
    check_using "$1" "$(echo "$*" | tr -s ' -' _)_is_refused_or_right" is_refused_or_right "$@"
}

check fast_math_is_refused is_refused $cc -ffast-math
for compiler in gcc clang; do
    check_flags $compiler -O1 -Ofast
    check_flags $compiler -O1 -ffinite-math-only
    check_flags $compiler -O1 -ffast-math -fno-finite-math-only
    check_flags $compiler -O0 -funsafe-math-optimizations
    check_flags $compiler -O1 -fassociative-math -fno-signed-zeros -fno-trapping-math
done
check_flags gcc -O1 -ffast-math -fno-finite-math-only -fno-associative-math
check_flags gcc -O0 -freciprocal-math -fsingle-precision-constant
check_flags clang -O1 -freciprocal-math
for level in -O0 -O2; do
    check_flags clang $level -ffast-math -fhonor-infinities
    check_flags clang $level -ffast-math -fhonor-nans
    check_flags clang $level -fno-honor-nans
    check_flags clang $level -fno-honor-infinities
done
check_using gcc users_flags_hold_after_the_header builds_and_runs gcc -O1 -freciprocal-math own_flags.c

# ---- Threads ----

vendored='-DCARACAL_IMPLEMENTATION -DCARACAL_STATIC'

plugin_survives_forks() {
    $1 $strict -fopenmp -shared -fPIC $vendored digest.c -lm -o plugin.so &&
        builds_and_runs $1 $strict -fopenmp loads_and_forks.c -ldl
}

# MSVC has OpenMP 2.0. Every word of the directives, and every call, must be of that version.
keeps_to_openmp_2() {
    mkdir old_openmp
    echo 'int omp_get_thread_num(void), omp_get_max_threads(void); double omp_get_wtime(void);' \
        >old_openmp/omp.h
    set -- gcc -fopenmp -Iold_openmp -U_OPENMP -D_OPENMP=200203
    "$@" -E library.c | sed -n 's/([^)]*)//g; s/^ *#pragma omp //p' | tr -s ' ' '\n' >words
    grep -x parallel words && grep -vxE 'parallel|for|schedule|num_threads|' words | nothing &&
        builds_and_runs "$@" $strict $vendored digest.c >old &&
        builds_and_runs gcc -fopenmp $vendored digest.c | cmp - old
}

for compiler in gcc clang; do
    if has_openmp $compiler; then
        check ${compiler}_forked_children_solve builds_and_runs $compiler $strict -fopenmp $vendored forks.c
        check ${compiler}_plugin_survives_forks plugin_survives_forks $compiler
    else
        echo "SKIP ${compiler}_forked_children_solve (no OpenMP for $compiler)"
    fi
done
check_using gcc keeps_to_openmp_2 keeps_to_openmp_2

# ---- Windows ----

mingw=x86_64-w64-mingw32

# check_windows NAME COMPILER ARGUMENT...
check_windows() {
    program=$1 compiler=$mingw-$2
    shift 2
    check_using $compiler "${program}_builds" $compiler $strict -static "$@" -o $program.exe
    check_using "$compiler wine" "${program}_solves_under_wine" under_wine $program.exe
}

# The overrides keep Wine from fetching its add-ons, and from writing outside its folder.
under_wine() {
    export WINEPREFIX="$folder/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
    wine "$1"
    status=$?
    wineserver --wait
    return $status
}

check_windows mingw_c99 gcc -std=c99 $grid
check_windows mingw_optimized_with_openmp gcc -O2 -fopenmp $grid
check_windows mingw_beside_windows_h gcc neighbours.c
check_using $mingw-g++ mingw_cpp_after_windows_h $mingw-g++ -x c++ $strict -fsyntax-only neighbours.c
check_using $mingw-gcc mingw_before_windows_h $mingw-gcc $strict -DHEADER_FIRST -fsyntax-only neighbours.c

# ---- Ways to include it ----

# two_units FIRST_FLAGS SECOND_COMPILER SECOND_FLAGS
two_units() {
    $cc $strict $1 -c first_unit.c && $2 $strict $3 -c second_unit.c &&
        builds_and_runs ${2%% -x *} first_unit.o second_unit.o
}

check repeated_inclusion builds_and_runs $cc $strict repeated.c
check two_translation_units two_units -DCARACAL_IMPLEMENTATION "$cc" ''
check_using c++ cpp_calls_the_c_implementation two_units -DCARACAL_IMPLEMENTATION 'c++ -x c++' ''
check two_vendored_static_copies two_units "$vendored" "$cc" "$vendored"
check beside_common_macros builds_and_runs $cc $strict crowded.c
check_using c++ beside_common_macros_in_cpp c++ -x c++ $strict -fsyntax-only crowded.c

# ---- Names ----

# Every function and variable that the header defines, as "KIND NAME". A name with a dot is the
# compiler's own, or is local to a function.
defined_symbols() {
    $cc -DCARACAL_IMPLEMENTATION -DCARACAL_BLAS -DCARACAL_CUDA "$@" -c -x c caracal.h -o library.o &&
        nm library.o | awk 'NF == 3 && $3 !~ /\./ { sub(/^_/, "", $3); print $2, $3 }' >symbols
}

symbols_are_prefixed() {
    defined_symbols && grep -q '^T caracal_spsolve$' symbols &&
        grep -vE '^[A-Z] caracal_|^[a-z] crl_' symbols | nothing
}

static_mode_exports_nothing() {
    defined_symbols $strict -DCARACAL_STATIC && grep '^[A-Z]' symbols | nothing
}

macros_of() {
    $cc -DCARACAL_IMPLEMENTATION -DCARACAL_BLAS -DCARACAL_CUDA -E -dM -x c "$1" | LC_ALL=C sort
}

# The system headers that caracal.h includes bring macros of their own.
macros_are_prefixed() {
    grep -E '^#(if|else|elif|endif|include <)' caracal.h >system_headers.h
    macros_of system_headers.h >before
    macros_of caracal.h >after
    grep -q CARACAL_VERSION after &&
        LC_ALL=C comm -13 before after | grep -v '^#define CARACAL_' | nothing
}

# Declarations leave no symbol, so they are read from clang's syntax tree.
declared_names() {
    clang -DCARACAL_IMPLEMENTATION -DCARACAL_BLAS -DCARACAL_CUDA -fsyntax-only \
        -fno-color-diagnostics -Xclang -ast-dump -x c "$1" | grep -v ' implicit ' |
        sed -nE "s/^([|\`]-TypedefDecl|[|\`]-FunctionDecl|[| ] [|\`]-EnumConstantDecl)[^']* ([A-Za-z_0-9]+) '.*/\2/p
                 s/^[|\`]-RecordDecl.* (struct|union) ([A-Za-z_0-9]+) definition$/\2/p" |
        LC_ALL=C sort -u
}

declarations_are_prefixed() {
    declared_names system_headers.h >before
    declared_names caracal.h >after
    grep -qx caracal_matrix after && grep -qx CARACAL_OK after && grep -qx caracal_solve after &&
        LC_ALL=C comm -13 before after | grep -viE '^(caracal|crl)_' | nothing
}

check_using nm symbols_are_prefixed symbols_are_prefixed
check_using nm static_mode_exports_nothing static_mode_exports_nothing
check macros_are_prefixed macros_are_prefixed
check_using clang declarations_are_prefixed declarations_are_prefixed

# ---- The README and the examples ----

readme_program() {
    code_in c README.md >readme.c && builds_and_runs $cc $strict readme.c
}

# The header's line is the one that is run below.
readme_has_the_nvcc_line() {
    line=$(documented_line nvcc) && grep -Fx "$line" "$repository/README.md"
}

check readme_program_runs readme_program
check readme_has_the_nvcc_line readme_has_the_nvcc_line

# build.sh links the examples with the modules, but users compile them with the header.
for source in "$repository"/examples/*.c; do
    example=$(basename "$source" .c)
    if [ "${example#mpi_}" = "$example" ]; then
        check "example_${example}_compiles" $cc $strict -I. -fsyntax-only "$source"
    fi
done

# An MPI program that is started by itself is the only rank.
for source in "$repository"/examples/*.c "$repository"/examples/*.cu; do
    example=$(basename "${source%.*}")
    case ${source##*/} in
    mpi_* | *.cu)
        if [ ! -f "$build/examples/$example" ] || ! has_gpu; then
            echo "SKIP example_$example (no GPU, or not built)"
            continue
        fi
        ;;
    esac
    check "example_$example" "$build/examples/$example"
done

# ---- On the GPU ----

if ! built_with_cuda || ! command -v nvcc >/dev/null; then
    echo "SKIP nvcc (built without CUDA, or no nvcc on the path)"
    exit "$failed"
fi
toolkit=$(dirname "$(command -v nvcc)")/..
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64"
nvcc_strict='-Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror'

# Without a GPU there is no native architecture to ask for, and the program falls back to the CPU.
documented_nvcc_line() {
    line=$(documented_line nvcc) || return
    has_gpu || line=$(echo "$line" | sed 's/-arch=native/-arch=sm_80/')
    $line $nvcc_strict && ./a.out
}

# NCCL changes only the host's side of the kernels, so the slow side is just parsed.
links_with_nccl() {
    nvcc -O2 -arch=sm_80 $nvcc_strict --fdevice-syntax-only -DCARACAL_NCCL -c caracal_kernels.cu &&
        nvcc -DCARACAL_CUDA main.c caracal_kernels.o -lcublas -lcusolver -lnccl &&
        nm a.out | grep ncclCommSplit
}

# The stand-in for cuSOLVER's header stops the compiler if it is included.
core_kernels_link_without_cusolver() {
    mkdir no_cusolver
    echo '#error cuSOLVER is included' >no_cusolver/cusolverDn.h
    nvcc -arch=sm_80 $nvcc_strict --fdevice-syntax-only -DCARACAL_CORE_ONLY -DCARACAL_NCCL \
        -Ino_cusolver -c caracal_kernels.cu -o core_kernels.o &&
        nvcc -DCARACAL_CUDA -DCARACAL_CORE_ONLY main.c core_kernels.o -lcublas
}

whole_header_refuses_core_kernels() {
    ! nvcc -DCARACAL_CUDA main.c core_kernels.o -lcublas 2>complaint && grep crl_cuda_ complaint
}

# Weak symbols are inline functions of C++ and CUDA. Those of nvcc's anonymous namespace are global,
# but have a name of their own for each file.
kernel_symbols_are_prefixed() {
    nm -g --defined-only "$build/obj/kernels.a" | awk 'NF == 3 && $2 !~ /[WVu]/ { print $3 }' >symbols
    grep -x crl_cuda_executor symbols && grep -vE '^crl_|_GLOBAL__N_' symbols | nothing
}

kernel_macros_are_prefixed() {
    grep -E '^ *# *define ' caracal_kernels.cu | grep -viE 'define (caracal|crl)_' | nothing
}

cuda_headers="-DWITH_CUDA_HEADERS -idirafter $toolkit/include neighbours.c"
check after_cuda_headers builds_and_runs $cc $strict $cuda_headers
check before_cuda_headers $cc $strict -DHEADER_FIRST -fsyntax-only $cuda_headers
check compiled_as_cuda_beside_its_headers \
    builds_and_runs nvcc -x cu $nvcc_strict -DWITH_CUDA_HEADERS neighbours.c
check documented_nvcc_line_solves documented_nvcc_line
check core_kernels_link_without_cusolver core_kernels_link_without_cusolver
check whole_header_refuses_core_kernels whole_header_refuses_core_kernels
check kernel_symbols_are_prefixed kernel_symbols_are_prefixed
check kernel_macros_are_prefixed kernel_macros_are_prefixed
if built_with_nccl; then
    check kernels_link_with_nccl links_with_nccl
else
    echo "SKIP kernels_link_with_nccl (built without NCCL)"
fi
exit "$failed"
