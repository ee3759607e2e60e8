#!/bin/sh
# Runs the code of docs/migrating.md, and looks up its names in each solver's headers.
# shellcheck disable=SC2016,SC2086,SC2317 # Markdown's backticks; split flags; `check` calls.
set -u
. tests/route.sh

page=$repository/docs/migrating.md
cp "$build/dist/caracal.h" "$repository/tests/check.h" .

# Prints each name on its input that none of these files has.
missing_from() {
    sort -u | while read -r word; do
        grep -qwF -- "$word" "$@" || echo "no $word"
    done
}

# foreign_names_exist SECTION HEADER...: the names in the first column of the section's tables.
foreign_names_exist() {
    sed -n "/^## $1\$/,/^## /p" "$page" | grep '^|' | cut -d '|' -f 2 | grep -o '`[^`]*`' >names ||
        return
    shift
    tr -d '`' <names | missing_from "$@" | nothing
}

# check_foreign_names SECTION HEADER...
check_foreign_names() {
    if [ -f "$2" ]; then
        check "names_of_$1_exist" foreign_names_exist "$@"
    else
        echo "SKIP names_of_$1_exist (not installed)"
    fi
}

own_names_exist() {
    grep -oiE 'caracal_[a-z0-9_]+' "$page" >names && missing_from caracal.h <names | nothing
}

options_and_results_exist() {
    sed -nE 's/^ *CRL_RESULT\(([a-z_]+),.*/\1/p' caracal.h >known
    sed -nE 's/^ *CRL_RESULT_IN\([a-z_]+, [a-z_]+, ([a-z_]+),.*/\1/p' caracal.h >>known
    sed -nE 's|.*; +/\* "([a-z_]+)":.*|\1|p' caracal.h >>known
    grep -o '`"[a-z_]*"`' "$page" >names && tr -d '`"' <names | missing_from known | nothing
}

# shellcheck source=/dev/null # Only one function of it is used, in a subshell.
cudss=${CUDSS_DIR:-$(. "$repository/tools/build/toolchain.sh" && pip_cudss_folder)}
check_foreign_names KLU /usr/include/suitesparse/klu.h
check_foreign_names SuperLU /usr/include/superlu/*.h
check_foreign_names cuDSS "$cudss"/include/cudss*.h
check names_of_caracal_exist own_names_exist
check options_and_results_exist options_and_results_exist

# The program prints its own results.
code_in c docs/migrating.md >page.c
$cc -std=c99 $strict -DCARACAL_IMPLEMENTATION -include caracal.h -c page.c &&
    builds_and_runs $cc -std=c99 $strict -I. "$repository/tests/bindings/migrating_page.c" page.o ||
    failed=1
exit "$failed"
