# shellcheck shell=sh disable=SC2046,SC2086,SC2154 # Flags and lists are split; see toolchain.sh.
# What is built from what. In the build folder:
#
#   dist/     caracal.h and caracal_kernels.cu, as a user gets them
#   traced/   the same with #line, which the program compiles from
#   api/      a caracal.h of declarations only, for what links the separately compiled modules
#   obj/      objects and archives
#   obj-run/  the same for `./build.sh run`, which compiles only for the GPUs that are present
#   lib/      the libraries and package files to install

core_stages='src/base ordering src/input src/analysis src/plan src/verdict src/execute src/cpu
    src/context src/symbolic src/pivoting src/factors src/workspace src/recovery src/calls'
stages="$core_stages src/scale_out/schedule src/scale_out/spread src/scale_out/team
    src/scale_out/driver src/spmv src/dense src/schur src/batch"
# CARACAL_CORE_ONLY has src/core_only in place of these. It keeps the team, for its one device.
optional_stages='src/scale_out/schedule src/scale_out/spread src/scale_out/driver src/spmv src/dense
    src/schur src/batch'
warnings='-Wall -Wextra -pedantic'
objects=$build/obj

# sources_in STAGE...: the host modules, stage by stage.
sources_in() {
    for stage; do
        find "$stage" -name '*.c' | LC_ALL=C sort
    done
}

# Whether a source needs an MPI that was not found.
lacks_mpi() {
    [ "${1#examples/mpi_}" != "$1" ] && [ -z "$mpi_libraries" ]
}

# A source with a main function is a program; the others in its folder are modules that it may use.
programs_in() {
    for folder; do
        for source in "$folder"/*.c ${nvcc:+"$folder"/*.cu}; do
            if [ "$source" != tools/amalgamate.c ] && ! lacks_mpi "$source" &&
                grep -qs '^int main(' "$source"; then
                echo "$source"
            fi
        done
    done
}

modules_in() {
    for source in "$1"/*.c; do
        if [ -f "$source" ] && ! grep -q '^int main(' "$source"; then
            echo "$source"
        fi
    done
}

program_path() {
    case $1 in
    tools/main.c) echo "$build/caracal" ;;
    *) echo "$build/${1%.*}" ;;
    esac
}

# program_source NAME: the name may have its folder, as in bench/dense_lu.
program_source() {
    wanted=$1
    set --
    for candidate in $(programs_in tools examples tests bench); do
        case $(program_path "$candidate") in
        */"$wanted") set -- "$@" "$candidate" ;;
        esac
    done
    case $# in
    0) die "no program named $wanted can be built here" ;;
    1) echo "$1" ;;
    *) die "$wanted is ambiguous: say ${1%.*} or ${2%.*}" ;;
    esac
}

# amalgamate_into FOLDER [--lines]
amalgamate_into() {
    folder=$1
    shift
    write_if_changed "$folder/caracal.h" \
        "$build/amalgamate" "$@" header LICENSE src/caracal_api.h \
        src/base/ieee_begin.h $(sources_in $core_stages src/scale_out/team) \
        '#ifndef CARACAL_CORE_ONLY' $(sources_in $optional_stages) \
        '#else' $(sources_in src/core_only) '#endif' src/base/ieee_end.h
    write_if_changed "$folder/caracal_kernels.cu" \
        "$build/amalgamate" "$@" kernels LICENSE $(archive_sources kernels)
}

write_api_header() {
    write_if_changed "$build/api/caracal.h" echo "#include \"$PWD/src/caracal_api.h\""
}

generate_files() {
    step cc "$build/amalgamate" $cc $cflags $warnings tools/amalgamate.c -o "$build/amalgamate"
    amalgamate_into "$build/dist"
    amalgamate_into "$build/traced" --lines
    write_api_header
}

# What a user builds must survive a newer compiler's warnings; what only tests link need not.
compile() {
    source=$1
    object=$objects/$source.o
    case $source in
    src/cuda/*) set -- "$source" -Xcompiler -fPIC ;;
    tools/install/*) set -- "$source" -I"$build/dist" -fPIC ;;
    examples/mpi_*) set -- "$source" -I"$build/api" -DOMPI_SKIP_MPICXX $mpi_includes ;;
    tools/main.c) set -- "$source" -I"$build/traced" ;;
    tools/* | examples/* | tests/*.cu | bench/*.cu) set -- "$source" -I"$build/api" ;;
    src/* | ordering/*) set -- "$source" -std=c99 -Werror ;;
    tests/*) set -- "$source" -I"$build/api" -Werror ;;
    bench/*) set -- "$source" -I"$build/api" -Werror $peer_flags ;;
    esac
    set -- $defines -c "$@" -o "$object" -MMD -MF "$object.d"
    case $source in
    *.cu)
        step nvcc "$object" "$nvcc" $nvccflags $architectures --threads 0 -Xfatbin -compress-all \
            -Xcompiler "-Wall,-Wextra${openmp:+,$openmp}" "$@"
        ;;
    *) step cc "$object" $cc $cflags $warnings $openmp $includes "$@" ;;
    esac
}

# The archives that a program links, in link order. Each gives only the objects that are used.
archives_of() {
    case $1 in
    tools/*) echo tools ${nvcc:+kernels} ;;
    examples/*) echo library ${nvcc:+kernels} ;;
    *)
        [ -z "$(modules_in "${1%/*}")" ] || echo "${1%/*}"
        echo tools library ${nvcc:+kernels}
        ;;
    esac
}

archive_sources() {
    case $1 in
    kernels) LC_ALL=C ls src/cuda/*.cu ;;
    library) sources_in $stages ;;
    *) modules_in "$1" ;;
    esac
}

make_archive() {
    archive=$objects/$1.a
    members=$(archive_sources "$1")
    set --
    for member in $members; do
        set -- "$@" "$objects/$member.o"
    done
    step ar "$archive" ar qcs "$archive" "$@"
}

link_program() {
    source=$1
    program=$(program_path "$source")
    set -- "$objects/$source.o"
    for archive in $(archives_of "$source"); do
        set -- "$@" "$objects/$archive.a"
    done
    case $source in
    examples/mpi_*) set -- "$@" $mpi_libraries ;;
    bench/cpu_peers.c) set -- "$@" $cpu_peer_libraries -ldl ;;
    bench/spmv.c) set -- "$@" $spmv_peer_libraries ;;
    bench/*) set -- "$@" $peer_libraries ;;
    esac
    step link "$program" $cc $cflags $openmp "$@" $libraries -o "$program"
}

# The kernels of both executors and the program, which holds the whole library, take
# longest, so they start first.
slowest_first() {
    printf '%s\n' "$@" | awk '
        seen[$0]++ { next }
        /^src\/cuda/ { kernels = kernels " " $0; next }
        /^(tools\/main|src\/cpu\/cpu)/ { whole = whole " " $0; next }
        { rest = rest " " $0 }
        END { print kernels, whole, rest }'
}

# build_programs SOURCE...
build_programs() {
    generate_files
    compile_and_link "$@"
}

# is_built SOURCE...: whether compile_and_link would find nothing to do.
is_built() {
    (
        # shellcheck disable=SC2034 # `step` reads it.
        is_dry_run=1
        compile_and_link "$@"
    )
}

compile_and_link() {
    programs=$(slowest_first "$@")
    archives=$(for program in $programs; do archives_of "$program"; done)
    archives=$(printf '%s\n' $archives | sort -u)
    modules=$(for archive in $archives; do archive_sources "$archive"; done)
    in_parallel compile $(slowest_first $programs $modules) || return
    in_parallel make_archive $archives || return
    in_parallel link_program $programs
}
