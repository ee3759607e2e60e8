#!/bin/sh
# Installs bindings/ipopt, and has the Ipopt of PyPI's CasADi load it.
# shellcheck disable=SC2317 # `check` calls the tests.
set -u
. tests/route.sh

if [ "$(uname)" != Linux ] || ! python3 -c 'import casadi' 2>/dev/null; then
    echo "SKIP ipopt (needs Linux, and python3 with casadi)"
    exit 0
fi

adapter=$folder/moved/lib/libcaracal_ipopt.so

installs() {
    "$repository/build.sh" install "$folder/prefix" && mv prefix moved &&
        ldd "$adapter" | grep "$folder/moved/lib/libcaracal.so"
}

exports_seven_functions() {
    [ "$(nm -D --defined-only "$adapter" | grep -c ' T ma97_.*_d$')" = 7 ]
}

solves() {
    python3 "$repository/tests/bindings/ipopt_solves.py" "$adapter" "$1"
}

takes_options() {
    export CARACAL_IPOPT_OPTIONS=' backend=cpu  ordering=natural '
    solves logs >out && grep 'ordering natural' out && grep 'factor: .* on the cpu' out
}

names_bad_options() {
    solves refuses_bad_options 2>err && [ "$(grep -c '^caracal: .*none_such' err)" -ge 2 ] &&
        grep 'name=value' err && grep 'no inertia' err
}

runs_the_example_in_the_docs() {
    code_in python docs/ipopt.md | sed "s|PREFIX|$folder/moved|" | python3 >out &&
        grep 'Optimal Solution Found' out
}

check ipopt_adapter_installs_and_can_be_moved installs
check ipopt_adapter_exports_seven_functions exports_seven_functions
check ipopt_matches_mumps solves matches_mumps
check ipopt_takes_redundant_constraints solves finds_the_optimum_beside_redundant_constraints
check ipopt_takes_a_raised_threshold solves takes_a_raised_threshold
check ipopt_takes_each_ordering solves takes_each_ordering
check ipopt_adapter_flags_follow_the_values solves flags_follow_the_values
check ipopt_adapter_takes_options takes_options
check ipopt_adapter_names_bad_options names_bad_options
check ipopt_runs_the_example_in_the_docs runs_the_example_in_the_docs
exit "$failed"
