#!/bin/sh
# The rules that the sources keep: stages include one way only, and the header names every result.
# shellcheck disable=SC2317,SC2329 # The tests are called through their names.
set -u
. tests/route.sh

# The includes, as FILE:#include "../STAGE/...", that reach from a stage to a later one.
upward_includes() {
    cd "$repository" || return
    . tools/build/rules.sh
    # shellcheck disable=SC2086 # The list is split on purpose.
    set -- $stages src/cuda
    while [ $# -gt 1 ]; do
        stage=$1
        shift
        for later; do
            grep -H "^#include \".*\.\./\(src/\)\{0,1\}${later#src/}/" "$stage"/*
        done
    done
}

stages_include_one_way() {
    upward_includes | nothing
}

header_names_every_result() {
    "$build/caracal" solve cd2d-4 --backend cpu --json >report || return
    programs_own='matrix|type|right_hand_sides|forward_error'
    sed -n 's/^  "\([a-z_]*\)":.*/\1/p' report | grep -vxE "$programs_own" | while read -r key; do
        grep -q "\"$key\"" "$repository/src/caracal_api.h" || echo "$key"
    done | nothing
}

check stages_include_one_way stages_include_one_way
check header_names_every_result header_names_every_result
exit "$failed"
