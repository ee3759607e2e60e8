#!/bin/sh
# Uses bindings/sundials as a user does. CPATH and LIBRARY_PATH may lead to another SUNDIALS.
# shellcheck disable=SC2086,SC2317 # Flags are split on purpose, and `check` calls the tests.
set -u
. tests/route.sh

cp "$build/dist/caracal.h" "$repository"/bindings/sundials/* "$repository/tests/check.h" \
    "$repository/tests/bindings/sundials_solver.c" .
compile="$cc -std=c99 $strict"
klu_flags='-isystem /usr/include/suitesparse -lsundials_sunlinsolklu'

# has HEADER FLAGS...: whether the header is there, and a program links with these flags.
has() {
    header=$1
    shift
    echo 'int main(void) { return 0; }' | $cc -include "$header" -x c - "$@" 2>/dev/null
}

libraries='-lsundials_cvode -lsundials_sunmatrixsparse -lsundials_nvecserial -lm'
if ! has cvode/cvode.h $libraries; then
    echo "SKIP sundials (not installed)"
    exit 0
fi
if has sundials/sundials_core.h -lsundials_core; then
    libraries="$libraries -lsundials_core"
fi

# brusselator NAME SOURCE FLAGS...: leaves the solution in NAME.txt and the counts in NAME.counts.
brusselator() {
    solver=$1
    shift
    $compile "$@" $libraries && ./a.out >"$solver.txt" 2>"$solver.counts"
}

# The solvers differ by rounding, which is far below CVODE's relative tolerance of 1e-6.
matches_klu() {
    sed 's|SUNLinSol_Caracal(|SUNLinSol_KLU(|
         s|"sunlinsol_caracal.h"|<sunlinsol/sunlinsol_klu.h>|' brusselator.c >with_klu.c
    brusselator klu with_klu.c $klu_flags && diff klu.counts caracal.counts &&
        paste klu.txt caracal.txt | awk '
            NF == 4 && !/nan|inf/ && ($1 - $3) ^ 2 + ($2 - $4) ^ 2 <= 1e-8 ^ 2 { right++ }
            END { print right " of " NR " nodes agree"; exit !(NR > 0 && right == NR) }'
}

check sundials_solver_compiles $compile -DCARACAL_IMPLEMENTATION -c sunlinsol_caracal.c
check_using c++ sundials_solver_compiles_as_cpp c++ -x c++ $strict -fsyntax-only sunlinsol_caracal.c
check brusselator_runs brusselator caracal brusselator.c sunlinsol_caracal.o
if has sunlinsol/sunlinsol_klu.h $klu_flags $libraries; then
    check brusselator_matches_klu matches_klu
else
    echo "SKIP brusselator_matches_klu (SUNDIALS has no KLU)"
fi

# This program prints its own results. CVODE complains of the failures that it provokes.
if ! { $compile sundials_solver.c sunlinsol_caracal.o $libraries && ./a.out; } 2>log; then
    cat log
    failed=1
fi
exit "$failed"
