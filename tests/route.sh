# shellcheck shell=sh disable=SC2034 # The tests use these variables.
# What the tests of a route into Caracal share. Sourcing it leaves the checkout for an empty folder.
# A test ends with `exit "$failed"`.

repository=$PWD
build=${CARACAL_BUILD:?run this through ./build.sh test}
cc=${CC:-cc}
strict='-Wall -Wextra -pedantic -Werror'
failed=0

folder=$(mktemp -d) || exit 1
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit 1

# check NAME COMMAND...: the test passes if the command succeeds. Its output explains a failure.
check() {
    name=$1
    shift
    rm -f a.out
    if ("$@") >log 2>&1; then
        echo "PASS $name"
    else
        tail -n 40 log | sed 's/^/  /'
        echo "FAIL $name"
        failed=1
    fi
}

# check_using 'PROGRAM...' NAME COMMAND...: the same, but skipped where a program is missing.
check_using() {
    for needed in $1; do
        if ! command -v "$needed" >/dev/null; then
            echo "SKIP $2 (no $needed)"
            return
        fi
    done
    shift
    check "$@"
}

builds_and_runs() {
    "$@" -lm && ./a.out
}

# code_in LANGUAGE PAGE: the page's blocks of code in that language.
code_in() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/p" "$repository/$2" | grep -v '^```'
}

# Prints its input, and fails unless that is empty.
nothing() {
    ! grep .
}

has_gpu() {
    "$build/caracal" solve cd2d-4 --backend gpu >/dev/null 2>&1
}

built_with_cuda() {
    grep -q cublasCreate "$build/caracal"
}

built_with_nccl() {
    grep -q ncclCommSplit "$build/caracal"
}
