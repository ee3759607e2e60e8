#!/bin/sh
# Runs tests that are already built, and counts their PASS, FAIL and SKIP lines.
#
#     tests/run.sh BUILD_FOLDER [NAME...]
#
# CARACAL_MATRICES names a folder of real matrices. CARACAL_RUNNER is a command to run each compiled
# test under, such as "compute-sanitizer --error-exitcode 1" or "timeout 60".
set -u

CARACAL_BUILD=$(cd "${1:?usage: tests/run.sh BUILD_FOLDER [NAME...]}" && pwd) || exit 2
export CARACAL_BUILD
shift
cd "$(dirname "$0")/.." || exit 2
logs=$(mktemp -d) || exit 2
trap 'rm -rf "$logs"' EXIT

execute() {
    if [ -f "tests/$1.sh" ]; then
        sh "tests/$1.sh"
    elif [ -f "tests/$1.cu" ] && [ ! -f "$CARACAL_BUILD/tests/$1" ]; then
        echo "SKIP $1 (built without CUDA)"
    else
        ${CARACAL_RUNNER:-} "$CARACAL_BUILD/tests/$1"
    fi
}

# A program that crashes, or that reports nothing, has failed even though it did not say so.
run_test() {
    echo "== $1"
    {
        execute "$1" </dev/null 2>&1
        echo $? >"$logs/status"
    } | tee "$logs/$1.log"
    status=$(cat "$logs/status")
    if [ "$status" -ne 0 ] && ! grep -q '^FAIL ' "$logs/$1.log"; then
        printf '\nFAIL %s (exit status %s)\n' "$1" "$status" | tee -a "$logs/$1.log"
    elif ! grep -qE '^(PASS|FAIL|SKIP) ' "$logs/$1.log"; then
        printf '\nFAIL %s (it reported no test)\n' "$1" | tee -a "$logs/$1.log"
    fi
}

count() {
    cat "$logs"/*.log | grep -ac "^$1 "
}

if [ $# -eq 0 ]; then
    for source in tests/test_*.c tests/test_*.cu tests/test_*.sh; do
        if [ -f "$source" ]; then
            set -- "$@" "$(basename "${source%.*}")"
        fi
    done
fi
for name; do
    run_test "test_${name#test_}"
done

failed=$(count FAIL)
if [ "$failed" -gt 0 ]; then
    echo "== failures"
    grep -ah '^FAIL ' "$logs"/*.log | sed 's/^FAIL /  /'
fi
echo "$(count PASS) passed, $failed failed, $(count SKIP) skipped"
[ "$failed" -eq 0 ]
