# shellcheck shell=sh disable=SC2046,SC2086,SC2154 # Flags and lists are split; see toolchain.sh.
# The formatters' checks and the linters. The generated files lie outside the folders they read.

written_files() {
    echo build.sh .ci/run
    find src ordering tools tests examples bench bindings -type f | LC_ALL=C sort
}

# matching PATTERN FILE...
matching() {
    pattern=$1
    shift
    printf '%s\n' "$@" | grep -E "$pattern" || true
}

# Whether a source needs a SUNDIALS that is not installed.
lacks_sundials() {
    [ "${1#*sundials}" != "$1" ] && ! $cc -E -include cvode/cvode.h -x c /dev/null >/dev/null 2>&1
}

# framework_flags SOURCE: the flags of the framework that it needs, if any. Fails if that is missing.
framework_flags() {
    case $1 in
    *petsc*)
        . bindings/petsc/find.sh
        find_petsc && echo $petsc_includes -Ibindings/petsc
        ;;
    *eigen*)
        pkg-config --atleast-version=3.4 eigen3 2>/dev/null &&
            echo -std=c++14 $(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')
        ;;
    esac
}

# Programs see declarations only, so that the library is analyzed once, module by module.
tidy() {
    if lacks_mpi "$1" || lacks_sundials "$1" || ! framework=$(framework_flags "$1"); then
        return 0
    fi
    if ! findings=$(clang-tidy --quiet "$1" -- $warnings $openmp $defines $includes $peer_flags \
        $mpi_includes -I"$build/api" -Itests -Ibindings/sundials $framework 2>&1); then
        printf '%s\n' "$findings" | grep -v ' generated\.$'
        return 1
    fi
}

# check_with FILES COMMAND...: runs one checker on the files, if any, and remembers a failure.
check_with() {
    files=$1
    shift
    if [ -n "$files" ]; then
        say lint "$*"
        "$@" $files || lint_status=1
    fi
}

# lint [FILE...]
lint() {
    [ $# -gt 0 ] || set -- $(written_files)
    write_api_header
    export RUFF_CACHE_DIR="$build/ruff" MYPY_CACHE_DIR="$build/mypy"
    lint_status=0
    check_with "$(matching '\.(c|h|inc|cu|cuh|cpp)$' "$@")" clang-format --dry-run --Werror
    check_with "$(matching '\.sh$|^\.ci/run$' "$@")" shellcheck --external-sources
    check_with "$(matching '\.py$' "$@")" ruff format --check --quiet
    check_with "$(matching '\.py$' "$@")" ruff check --quiet
    check_with "$(matching '\.py$' "$@")" mypy --no-error-summary
    check_with "$(matching '\.c$|^bindings/.*\.cpp$' "$@")" in_parallel tidy
    return "$lint_status"
}
