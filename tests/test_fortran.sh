#!/bin/sh
# Uses bindings/fortran as a user does, and holds the module against the C interface.
# shellcheck disable=SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u
. tests/route.sh

if ! command -v gfortran >/dev/null; then
    echo "SKIP fortran (no gfortran)"
    exit 0
fi
cp "$build/dist/caracal.h" "$repository"/bindings/fortran/* \
    "$repository/tests/bindings/fortran_calls.f90" .
fortran="gfortran -O2 -std=f2018 -ffree-line-length-none $strict"

compiles() {
    $cc -DCARACAL_IMPLEMENTATION -x c -c caracal.h -o implementation.o && $fortran -c caracal.f90
}

runs() {
    builds_and_runs $fortran "$1" caracal.o implementation.o
}

# ---- The module against the header. The lists come from the header, so none can be forgotten. ----

# The declarations of the sparse solver, Schur complements and batches, without comments or macros.
grep -hv '^#' "$repository/src/caracal_api.h" "$repository/src/api/schur.h" \
    "$repository/src/api/batch.h" | $cc -E -P -x c - >declarations

constants() {
    grep -oE 'CARACAL_[A-Z0-9_]+' declarations | grep -vx CARACAL_API | sort -u
}

functions() {
    sed -nE 's/^CARACAL_API .*[ *](caracal_[a-z_]+)\(.*/\1/p' declarations
}

structs() {
    sed -nE 's/^typedef struct (.*) \{$/\1/p' declarations
}

fields_of() {
    sed -n "/^typedef struct $1 {/,/^}/p" declarations |
        sed -nE 's/^ .*\(\*([a-z_]+)\).*/\1/p; s/^ .*[ *]([A-Za-z_]+)(\[.*\])?;$/\1/p'
}

# Each program prints the constants, the structs' sizes, and the fields' offsets and sizes.
c_program() {
    printf '#include "caracal.h"\n#include <stdio.h>\nint main(void) {\n'
    for constant in $(constants); do
        printf 'printf("%s %%d\\n", %s);\n' $constant $constant
    done
    for struct in $(structs); do
        printf '%s a_%s;\nprintf("%s %%zu\\n", sizeof a_%s);\n' $struct $struct $struct $struct
        for field in $(fields_of $struct); do
            printf 'printf("%s %%zu %%zu\\n", offsetof(%s, %s), sizeof a_%s.%s);\n' \
                $field $struct $field $struct $field
        done
    done
    echo '}'
}

fortran_program() {
    printf 'use caracal\nimplicit none\n'
    structs | sed 's/.*/type(&), target :: a_&/'
    for constant in $(constants); do
        echo "print 1, '$constant', $(echo $constant | sed -E 's/_(CSR|CSC|COO)$/_FORMAT_\1/')"
    done
    for struct in $(structs); do
        echo "print 1, '$struct', c_sizeof(a_$struct)"
        for field in $(fields_of $struct); do
            echo "print 1, '$field', transfer(c_loc(a_$struct%$field), 0_c_intptr_t) -" \
                "transfer(c_loc(a_$struct), 0_c_intptr_t), c_sizeof(a_$struct%$field)"
        done
    done
    printf '1 format(*(g0, :, 1x))\nend\n'
}

layouts_and_constants_agree() {
    c_program >layout.c && builds_and_runs $cc layout.c >from_c &&
        fortran_program >layout.f90 && runs layout.f90 >from_fortran &&
        grep -qx 'CARACAL_SINGULAR -5' from_c && grep -qx 'cols 8 8' from_c &&
        diff from_c from_fortran
}

every_function_is_tested() {
    functions | grep -qx caracal_solve || return
    for function in $(functions); do
        grep -qF "$function(" fortran_calls.f90 || echo "$function is not called"
    done | nothing
}

# A view of a temporary array would dangle.
views_need_targets() {
    sed 's/integer(c_int), target ::/integer(c_int) ::/' cooling_plate.f90 >no_target.f90
    ! $fortran -fsyntax-only no_target.f90 2>complaint && grep -i 'pointer' complaint
}

manual_program() {
    code_in fortran docs/fortran.md >manual.f90 && runs manual.f90
}

check fortran_module_compiles compiles
check fortran_example_solves runs cooling_plate.f90
check fortran_manual_program_solves manual_program
check fortran_calls_work runs fortran_calls.f90
check fortran_calls_cover_the_header every_function_is_tested
check fortran_layouts_and_constants_match_c layouts_and_constants_agree
check fortran_views_need_targets views_need_targets
exit "$failed"
