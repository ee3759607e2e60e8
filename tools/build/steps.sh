# shellcheck shell=sh disable=SC2154 # build.sh sets $build.
# The little of make that build.sh needs: steps that skip what is current, and run side by side.

cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
is_dry_run=

# Progress goes to standard error, which leaves standard output to the programs.
say() {
    printf '%-8s %s\n' "$1" "$2" >&2
}

die() {
    echo "build.sh: $1" >&2
    exit 1
}

# is_current OUTPUT COMMAND...: whether this command made OUTPUT, and no input has changed since.
# The inputs are the files that the command names, and the headers that a compiler listed.
is_current() {
    output=$1
    shift
    [ -f "$output" ] && [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$*" ] || return 1
    for word; do
        shift
        if [ -f "$word" ] && [ "$word" != "$output" ] && [ "$word" != "$output.d" ]; then
            set -- "$@" "$word"
        fi
    done
    if [ -f "$output.d" ]; then
        # shellcheck disable=SC2046
        set -- "$@" $(sed 's/^[^:]*://; s/\\$//' "$output.d")
    fi
    [ -z "$(find "$@" -newer "$stamp" 2>&1)" ]
}

# step LABEL OUTPUT COMMAND...: runs the command unless OUTPUT is current. A dry run fails instead.
step() {
    label=$1
    output=$2
    stamp=$build/stamps/${output#"$build"/}
    shift 2
    if is_current "$output" "$@"; then
        return
    fi
    [ -z "$is_dry_run" ] || return 1
    say "$label" "${output#"$build"/}"
    mkdir -p "${output%/*}" "${stamp%/*}"
    rm -f "$output" "$stamp"
    # The stamp dates from the start, so that an edit made meanwhile counts as a change.
    printf '%s\n' "$*" >"$stamp.new"
    "$@" && mv "$stamp.new" "$stamp"
}

# write_if_changed OUTPUT COMMAND...: saves what the command prints. An unchanged file keeps its
# date, so nothing is rebuilt from it.
write_if_changed() {
    output=$1
    shift
    mkdir -p "${output%/*}"
    "$@" >"$output.new"
    if cmp -s "$output.new" "$output"; then
        rm "$output.new"
    else
        mv "$output.new" "$output"
    fi
}

# in_parallel FUNCTION ITEM...: calls the function on every item, on all cores, and fails if any
# call did. Each worker walks the whole list, and claims an item by creating its folder.
in_parallel() {
    job=$1
    shift
    claims=$build/claims.$$
    rm -rf "$claims"
    mkdir -p "$claims"
    workers=
    started=0
    while [ "$started" -lt "$cores" ] && [ "$started" -lt $# ]; do
        work_through "$@" &
        workers="$workers $!"
        started=$((started + 1))
    done
    # Background jobs ignore Ctrl-C. With the folder gone they claim nothing more.
    trap 'rm -rf "$claims"; exit 130' INT TERM
    failed=0
    for worker in $workers; do
        wait "$worker" || failed=1
    done
    trap - INT TERM
    rm -rf "$claims"
    return "$failed"
}

work_through() {
    position=0
    failed=0
    for item; do
        position=$((position + 1))
        if [ ! -d "$claims/$position" ] && mkdir "$claims/$position" 2>/dev/null; then
            ("$job" "$item") || failed=1
        fi
    done
    return "$failed"
}
