#!/bin/sh
# The option "trace" writes a timeline in the Trace Event format.
# shellcheck disable=SC2016,SC2317,SC2329 # jq has variables too. Tests are called through their names.
set -u
. tests/route.sh

# solve_into TRACE
solve_into() {
    "$build/caracal" solve cd3d-14 --backend "$backend" --trace "$1" --json >report.json 2>err
}

# trace_has CONDITION: on the list of timed events, with the whole file as $file.
trace_has() {
    jq -e --slurpfile report report.json \
        '. as $file | [.traceEvents[] | select(.ph == "X")] | '"$1" trace.json >/dev/null
}

has_one_event_a_launch() {
    trace_has 'length > 0 and length == $report[0].launches'
}

events_are_named_and_timed() {
    trace_has 'all(.name | length > 0) and all(.ts, .dur | type == "number" and . >= 0) and
        any(.dur > 0) and (map(.ts) | min == 0)'
}

every_track_has_a_name() {
    trace_has 'map(.tid) - [$file.traceEvents[] | select(.name == "thread_name") | .tid] == []'
}

an_unwritable_path_is_an_error() {
    ! solve_into absent/trace.json &&
        jq -e '.status == "invalid_input"' report.json >/dev/null &&
        grep -qF absent/trace.json report.json err
}

for backend in cpu gpu; do
    rm -f trace.json
    solve_into trace.json
    if grep -qF '"no_gpu"' report.json; then
        echo "SKIP traces on $backend (no GPU)"
        continue
    fi
    for test in has_one_event_a_launch events_are_named_and_timed every_track_has_a_name \
        an_unwritable_path_is_an_error; do
        check_using jq "$test on $backend" "$test"
    done
done
exit "$failed"
