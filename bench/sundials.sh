#!/bin/sh
# Times the SUNDIALS example on one thread, with Caracal and with KLU: the least of several whole
# runs of each, in ms. Run it from the repository's root.
# usage: bench/sundials.sh [FOLDER_OF_CARACAL_H]
# shellcheck disable=SC2086 # Flags are split on purpose.
set -eu
header=${1:-.}
example=bindings/sundials
compile="${CC:-cc} -O2 -I$header -I$example"
libraries='-lsundials_cvode -lsundials_sunmatrixsparse -lsundials_nvecserial -lm'
if echo 'int main(void) { return 0; }' | $compile -x c - -o /dev/null -lsundials_core 2>/dev/null; then
    libraries="$libraries -lsundials_core"
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

$compile -DCARACAL_IMPLEMENTATION -c $example/sunlinsol_caracal.c -o "$folder/solver.o"
$compile $example/brusselator.c "$folder/solver.o" $libraries -o "$folder/caracal"
sed 's|SUNLinSol_Caracal(|SUNLinSol_KLU(|
     s|"sunlinsol_caracal.h"|<sunlinsol/sunlinsol_klu.h>|' $example/brusselator.c >"$folder/klu.c"
$compile -isystem /usr/include/suitesparse "$folder/klu.c" -lsundials_sunlinsolklu $libraries \
    -o "$folder/klu"

for solver in caracal klu; do
    least=$(for _ in 1 2 3 4 5 6 7 8 9; do
        start=$(date +%s%N)
        "$folder/$solver" >/dev/null 2>"$folder/counts"
        echo $((($(date +%s%N) - start) / 1000000))
    done | sort -n | head -n 1)
    printf '%s\t%s ms\t%s\n' "$solver" "$least" "$(cat "$folder/counts")"
done
