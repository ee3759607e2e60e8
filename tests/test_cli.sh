#!/bin/sh
# The caracal program, as someone at a shell uses it.
# shellcheck disable=SC2317,SC2329 # The tests are called through their names.
set -u
. tests/route.sh

# exits CODE ARGUMENT...: runs the program into the files `out` and `err`.
exits() {
    expected=$1
    shift
    "$build/caracal" "$@" >out 2>err
    [ $? -eq "$expected" ]
}

# on_cpu CODE ARGUMENT...: the same, without the time that starting a GPU takes.
on_cpu() {
    exits "$@" --backend cpu
}

holds() {
    grep -qF -- "$2" "$1"
}

# member KEY: its value in the JSON report.
member() {
    sed -n "s/^  \"$1\": //p" out | sed 's/,$//'
}

has() {
    [ "$(member "$1")" = "$2" ]
}

is_tiny() {
    member "$1" | awk -v limit="$2" '/^[0-9]/ && $1 + 0 <= limit + 0 { ok = 1 } END { exit !ok }'
}

# solution_is FILE NUMBERS: the size, then every value, to ten digits.
solution_is() {
    found=$(awk '!/^%/ { for (i = 1; i <= NF; i++) printf "%.10g ", $i }' "$1")
    [ "$found" = "$2 " ]
}

# write FILE 'FORMAT FIELD' LINE...
write() {
    file=$1
    form=$2
    shift 2
    printf '%s\n' "%%MatrixMarket matrix $form general" "$@" >"$file"
}

# explained TEST: after a failure, shows what the program printed last.
explained() {
    "$1" && return
    cat out err
    return 1
}

run() {
    check "$1" explained "$1"
}

write a.mtx 'array real' '2 2' 4 2 1 3
write b.mtx 'array real' '2 1' 6 8
write singular.mtx 'array real' '2 2' 1 2 2 4
write wide.mtx 'coordinate integer' '2 3 3' '1 1 -5' '1 2 0' '1 3 2'

help_and_version() {
    exits 0 --help && holds out 'caracal solve' && holds out --ordering && holds out circuit-K &&
        exits 0 solve -h && holds out usage: &&
        exits 0 --version && grep -q '^caracal [0-9]*\.[0-9]*\.[0-9]*$' out
}

bad_command_lines_name_the_cause() {
    exits 2 && holds err 'expected a command' &&
        exits 2 factor a.mtx && holds err "unknown command 'factor'" &&
        exits 2 solve && holds err 'expected a matrix' &&
        exits 2 solve a.mtx b.mtx && holds err 'one matrix' &&
        exits 2 solve a.mtx --colour red && holds err 'unknown option --colour' &&
        exits 2 solve a.mtx --ordering best && holds err ordering &&
        exits 2 solve a.mtx --out && holds err '--out needs a value' &&
        exits 2 analyze a.mtx --transpose && holds err 'only with solve' &&
        exits 2 solve - --rhs - && holds err 'not both' &&
        exits 2 solve a.mtx --out --json && has status '"invalid_input"'
}

solves_a_generated_problem() {
    exits 0 solve cd3d-10 && holds out '1,000 x 1,000' && grep -qE '^backend +(cpu|gpu)' out &&
        grep -q '^status *ok$' out && [ ! -s err ]
}

json_holds_the_results() {
    on_cpu 0 solve cd2d-10 --json --ordering=natural --threads 1 &&
        has status '"ok"' && has rows 100 && has cols 100 && has nnz 460 &&
        has backend '"cpu"' && has ordering '"natural"' && has lu_entries 1918 &&
        is_tiny backward_error 1e-14 && is_tiny forward_error 1e-10 || return 1
    for key in lu_flops analyze_ms factor_ms solve_ms peak_device_bytes; do
        member "$key" | grep -q '^[0-9]' || return 1
    done
    [ -z "$(cut -d: -f1 out | sort | uniq -d)" ]
}

json_stays_valid_for_any_file_name() {
    file=$(printf 'a"b\\c\t\303\251\377\355\240\200.mtx')
    exits 1 info "$file" --json &&
        has matrix "$(printf '"a\\"b\\\\c\\u0009\303\251\\ufffd\\ufffd\\ufffd\\ufffd.mtx"')"
}

json_has_null_for_what_is_not_finite() {
    write nan.mtx 'array real' '1 1' nan
    exits 0 info nan.mtx --json && has abs_sum null &&
        on_cpu 1 solve nan.mtx --json && has status '"not_finite"' && ! grep -qiE ': -?(nan|inf)' out
}

# A's last row is full, so A'A is, and its factor has 3 + 2 + 1 entries.
colamd_reports_the_factor_of_ata() {
    write full_row.mtx 'coordinate real' '3 3 5' '1 1 4' '2 2 4' '3 1 1' '3 2 1' '3 3 4'
    on_cpu 0 analyze full_row.mtx --ordering colamd --json && has ata_cholesky_entries 6 &&
        on_cpu 0 analyze full_row.mtx --ordering amd --json && has ata_cholesky_entries 0
}

analyze_stops_before_factoring() {
    on_cpu 0 analyze singular.mtx --json && has lu_entries 3 &&
        on_cpu 0 analyze cd2d-10 && grep -q '^factors ' out && ! grep -q '^solve ' out
}

info_describes_any_shape() {
    exits 0 info wide.mtx --json && has rows 2 && has cols 3 && has nnz 3 && has abs_sum 7 &&
        has stored_zeros 1 && has empty_rows 1 && has zero_diagonals 1 && has pattern_symmetry 0 &&
        exits 0 info a.mtx --json && has symmetric false && has pattern_symmetry 1 &&
        exits 0 info singular.mtx && grep -q '^symmetry *symmetric' out &&
        exits 1 solve wide.mtx && holds err square
}

reads_standard_input() {
    on_cpu 0 solve - --rhs b.mtx --out x.mtx <a.mtx && solution_is x.mtx '2 1 1 2' &&
        on_cpu 0 solve a.mtx --rhs - --out - <b.mtx && solution_is out '2 1 1 2' &&
        holds err status
}

solves_with_the_transpose() {
    on_cpu 0 solve a.mtx --rhs b.mtx --transpose --out x.mtx && solution_is x.mtx '2 1 0.2 2.6' &&
        on_cpu 0 solve a.mtx --transpose --out x.mtx && solution_is x.mtx '2 1 1 1.142857143'
}

solves_many_right_hand_sides() {
    write many.mtx 'coordinate real' '2 3 3' '1 1 6' '2 1 8' '2 3 10'
    on_cpu 0 solve a.mtx --rhs many.mtx --out x.mtx --json && has right_hand_sides 3 &&
        sed 's/^-0\./0./' x.mtx >unsigned.mtx && solution_is unsigned.mtx '2 3 1 2 0 0 -1 4'
}

real_and_complex_mix() {
    write complex_b.mtx 'array complex' '2 1' '6 5' '8 5'
    write complex_a.mtx 'array complex' '2 2' '1 1' '0 0' '0 0' '2 -2'
    on_cpu 0 solve a.mtx --rhs complex_b.mtx --out x.mtx && solution_is x.mtx '2 1 1 1 2 1' &&
        on_cpu 0 solve complex_a.mtx --rhs b.mtx --out x.mtx && solution_is x.mtx '2 1 3 -3 2 2'
}

solves_an_empty_system() {
    write empty.mtx 'coordinate real' '0 0 0'
    on_cpu 0 solve empty.mtx --out x.mtx && solution_is x.mtx '0 1'
}

bad_input_names_the_file_and_the_line() {
    write bad.mtx 'coordinate real' '2 2 1' '3 1 1'
    exits 1 solve absent.mtx && holds err 'absent.mtx: cannot open' &&
        exits 1 info . && holds err '.: cannot' &&
        exits 1 solve bad.mtx --json && has status '"invalid_input"' &&
        holds err 'bad.mtx: line 3: the row index 3' &&
        exits 1 solve a.mtx --rhs bad.mtx && holds err 'bad.mtx: line 3' &&
        exits 1 solve cd2d-3 --rhs b.mtx && holds err 'b.mtx: the right-hand side is 2 x 1' &&
        exits 1 solve cd3d-9999 && holds err 'must be from 1 to'
}

singular_matrices_count_rows_from_one() {
    write hollow.mtx 'coordinate real' '3 3 2' '1 1 1' '3 3 1'
    on_cpu 1 solve hollow.mtx --json && has status '"structurally_singular"' &&
        has failed_index 2 && grep -qE '(row|column) 2' err &&
        on_cpu 1 solve singular.mtx && grep -q '^status *singular$' out
}

a_failure_keeps_the_old_solution() {
    echo precious >x.mtx
    on_cpu 1 solve singular.mtx --out x.mtx && on_cpu 1 solve absent.mtx --out x.mtx &&
        on_cpu 1 solve cd2d-9 --tolerance 1e-30 --out x.mtx && holds out 'not written' &&
        [ "$(cat x.mtx)" = precious ] && [ "$(echo x.mtx*)" = x.mtx ]
}

a_failed_write_keeps_the_old_solution() {
    echo precious >x.mtx
    (
        trap '' XFSZ
        ulimit -f 8
        on_cpu 1 solve cd2d-40 --out x.mtx --json
    ) && has status '"output_error"' && [ "$(cat x.mtx)" = precious ] &&
        [ "$(echo x.mtx*)" = x.mtx ]
}

a_doubtful_solution_says_so() {
    on_cpu 1 solve cd2d-9 --tolerance 1e-30 --out doubtful.mtx && holds doubtful.mtx '% inaccurate'
}

the_solutions_doubt_outlasts_the_estimates() {
    on_cpu 1 solve cd2d-9 --tolerance 1e-30 --json || return 1
    doubt=$(member message)
    on_cpu 1 solve cd2d-9 --tolerance 1e-30 --condition --json && has message "$doubt"
}

a_bad_output_path_fails_before_the_work() {
    on_cpu 1 solve a.mtx --out absent/x.mtx && holds err 'absent/x.mtx: cannot write' &&
        [ ! -s out ] && on_cpu 1 solve a.mtx --out . && holds err 'cannot write'
}

the_solution_goes_through_links_and_keeps_permissions() {
    echo old >private.mtx
    chmod 600 private.mtx
    ln -s private.mtx link.mtx
    on_cpu 0 solve a.mtx --rhs b.mtx --out link.mtx && [ -L link.mtx ] &&
        solution_is private.mtx '2 1 1 2' && [ -n "$(find private.mtx -perm 600)" ]
}

# spares FILE ARGUMENT...: the program refuses to run, and the file stays as it was.
spares() {
    spared=$1
    shift
    cp "$spared" before
    on_cpu 1 "$@" && holds err 'would overwrite' && cmp before "$spared"
}

no_output_overwrites_an_input() {
    mkdir folder
    ln -s a.mtx soft.mtx
    ln a.mtx hard.mtx
    for option in --out --trace; do
        for name in a.mtx ./a.mtx folder/../a.mtx "$PWD/a.mtx" soft.mtx hard.mtx; do
            spares a.mtx solve a.mtx "$option" "$name" &&
                spares a.mtx solve "$name" "$option=a.mtx" || return 1
        done
        spares b.mtx solve cd2d-3 --rhs b.mtx "$option" ./b.mtx && holds err 'right-hand side' &&
            spares a.mtx solve - "$option" soft.mtx <hard.mtx &&
            spares a.mtx solve a.mtx --rhs - "$option" /dev/stdin <hard.mtx || return 1
    done
    spares a.mtx analyze a.mtx --trace a.mtx --json && has status '"output_error"'
}

standard_output_does_not_grow_an_input() {
    cp a.mtx before
    ln -s a.mtx alias.mtx
    ! "$build/caracal" solve a.mtx --out - >>alias.mtx 2>err && holds err 'would overwrite' &&
        ! "$build/caracal" info a.mtx --json >>alias.mtx 2>err && cmp before a.mtx
}

what_only_looks_like_an_input_is_written() {
    echo old >cd2d-3
    on_cpu 0 solve cd2d-3 --out cd2d-3 && holds cd2d-3 MatrixMarket &&
        on_cpu 0 solve a.mtx --out /dev/null --trace /dev/null
}

two_outputs_need_two_files() {
    ln -s new.mtx dangling.mtx
    on_cpu 1 solve a.mtx --out new.mtx --trace ./new.mtx && holds err 'same file' &&
        on_cpu 1 solve a.mtx --out new.mtx --trace dangling.mtx && [ ! -e new.mtx ] &&
        on_cpu 1 solve a.mtx --out - --trace /dev/stdout && holds err 'same file' &&
        on_cpu 2 solve a.mtx --out - --trace - &&
        on_cpu 0 solve a.mtx --out dangling.mtx && holds new.mtx MatrixMarket &&
        on_cpu 1 solve a.mtx --out new.mtx --trace dangling.mtx && holds new.mtx MatrixMarket
}

# The shell gives its process number, which is in the temporary file's name, to the program.
an_input_may_have_the_temporary_files_name() {
    sh -c 'cp a.mtx "y.mtx.$$.part" && exec "$0" solve "y.mtx.$$.part" --rhs b.mtx --out y.mtx' \
        "$build/caracal" >out 2>err && solution_is y.mtx '2 1 1 2' && cmp a.mtx y.mtx.*.part
}

# interrupted SIGNAL OPTION ARGUMENT...: sends the signal while the option's file is being written.
# The program stays in the foreground, since a shell makes its background jobs ignore SIGINT.
interrupted() {
    signal=$1
    option=$2
    shift 2
    echo precious >kept
    sh -c '
        signal=$1
        shift
        (
            while kill -0 $$; do
                if [ -s log_of_run ] && [ -e "kept.$$.part" ]; then
                    exec kill -s "$signal" $$
                fi
                sleep 0.01
            done
        ) &
        exec "$@" --backend cpu --verbose >out 2>log_of_run
    ' sh "$signal" "$build/caracal" solve "$option" kept "$@"
    [ "$(kill -l $?)" = "$signal" ] && [ "$(cat kept)" = precious ] && [ "$(echo kept*)" = kept ] &&
        rm log_of_run
}

# Whoever started these tests may have had the signal ignored.
is_deadly() {
    ! sh -c 'kill -s "$0" $$' "$1"
}

a_signal_leaves_no_unfinished_file() {
    write columns.mtx 'coordinate real' '10000 300 1' '1 1 1'
    for signal in INT TERM HUP; do
        if is_deadly "$signal"; then
            interrupted "$signal" --out cd2d-100 --rhs columns.mtx &&
                interrupted "$signal" --trace cd3d-40 --ordering natural --threads 1 || return 1
        fi
    done
}

# The determinant of this matrix is -10, and its condition number 6 times 0.5.
inspects_the_factors() {
    write small.mtx 'array real' '2 2' 2 4 3 1
    on_cpu 0 solve small.mtx --condition --growth --determinant &&
        holds out 'det       -1.000000e+1' && holds out 'condition about 3.0e+00' &&
        on_cpu 0 solve small.mtx --determinant --growth --json && has determinant_sign_real -1 &&
        holds out '"determinant_log_abs": 2.30258509' && is_tiny pivot_growth 2 &&
        ! holds out '"condition"' && exits 2 analyze small.mtx --condition
}

# [[4, 1, 0], [1, -3, 1], [0, 1, 4]], whose diagonal gives the signs.
prints_the_inertia() {
    write indefinite.mtx 'array real' '3 3' 4 1 0 1 -3 1 0 1 4
    on_cpu 0 solve indefinite.mtx && grep -q '^factor .*, ldl' out &&
        grep -qx 'inertia   2 positive, 1 negative, 0 zero' out &&
        on_cpu 0 solve indefinite.mtx --json && has factorization '"ldl"' &&
        has positive_eigenvalues 2 && has negative_eigenvalues 1 && has zero_eigenvalues 0 &&
        on_cpu 0 solve indefinite.mtx --factorization lu && ! holds out inertia &&
        on_cpu 0 solve a.mtx --json && has factorization '"lu"' && has zero_eigenvalues -1 &&
        on_cpu 1 solve indefinite.mtx --factorization cholesky --json &&
        has status '"not_definite"' && holds err 'column 2'
}

logs_only_when_asked() {
    on_cpu 0 solve cd2d-20 && [ ! -s err ] &&
        on_cpu 0 solve cd2d-20 --verbose && holds err 'caracal: factor: '
}

writes_a_trace() {
    on_cpu 0 solve cd3d-8 --trace trace.json && holds trace.json '"dur"' &&
        on_cpu 1 solve cd3d-8 --trace absent/trace.json && holds err absent/trace.json &&
        on_cpu 0 solve cd3d-8 --trace - && holds out '"dur"' && ! holds out status &&
        on_cpu 1 solve singular.mtx --trace singular.json && holds singular.json '"dur"'
}

a_failure_keeps_the_old_trace() {
    echo precious >trace.json
    on_cpu 1 solve cd3d-8 --devices 0,1 --trace trace.json && (
        trap '' XFSZ
        ulimit -f 2
        on_cpu 1 solve cd3d-12 --trace trace.json
    ) && [ "$(cat trace.json)" = precious ] && [ "$(echo trace.json*)" = trace.json ]
}

spreads_over_devices_and_a_cache() {
    on_cpu 1 solve cd3d-14 --devices 0,1,2 --memory-limit 10kB --json || return 1
    least=$(member least_memory_limit)
    has status '"out_of_memory"' && holds err "the least that would do is $least" &&
        holds err 'out of memory: the limit is' &&
        on_cpu 0 solve cd3d-14 --devices 0,1,2 --memory-limit "$least" --json &&
        has devices 3 && is_tiny peak_device_bytes "$least" && is_tiny backward_error 1e-14 &&
        on_cpu 0 solve cd3d-14 --devices 0,1 --memory-limit 1MiB &&
        holds out 'devices   2, ' && holds out ' misses, ' &&
        on_cpu 2 solve cd3d-14 --devices 0,x && holds err '"0,x"'
}

says_which_precision_served() {
    write close.mtx 'array real' '2 2' 1 1 1 1.0000001
    on_cpu 0 solve cd3d-10 --precision mixed --json &&
        has precision '"mixed"' && is_tiny backward_error 1e-14 &&
        on_cpu 0 solve close.mtx --precision mixed && holds out 'then in double precision' &&
        on_cpu 2 solve cd3d-10 --precision half && holds err 'double, mixed'
}

runs_on_the_gpu() {
    exits 0 solve cd3d-10 --backend gpu --json &&
        has backend '"gpu"' && is_tiny backward_error 1e-14 && is_tiny forward_error 1e-10
}

finds_no_gpu() {
    exits 1 solve cd2d-4 --backend gpu --json && has status '"no_gpu"' && [ -s err ]
}

run help_and_version
run bad_command_lines_name_the_cause
run solves_a_generated_problem
run json_holds_the_results
run json_stays_valid_for_any_file_name
run json_has_null_for_what_is_not_finite
run analyze_stops_before_factoring
run colamd_reports_the_factor_of_ata
run info_describes_any_shape
run reads_standard_input
run solves_with_the_transpose
run solves_many_right_hand_sides
run real_and_complex_mix
run solves_an_empty_system
run bad_input_names_the_file_and_the_line
run singular_matrices_count_rows_from_one
run a_failure_keeps_the_old_solution
run a_failed_write_keeps_the_old_solution
run a_doubtful_solution_says_so
run the_solutions_doubt_outlasts_the_estimates
run a_bad_output_path_fails_before_the_work
run the_solution_goes_through_links_and_keeps_permissions
run no_output_overwrites_an_input
run standard_output_does_not_grow_an_input
run what_only_looks_like_an_input_is_written
run two_outputs_need_two_files
run an_input_may_have_the_temporary_files_name
run a_signal_leaves_no_unfinished_file
run inspects_the_factors
run prints_the_inertia
run logs_only_when_asked
run writes_a_trace
run a_failure_keeps_the_old_trace
run spreads_over_devices_and_a_cache
run says_which_precision_served
if finds_no_gpu; then
    echo "SKIP runs_on_the_gpu (no GPU)"
else
    run runs_on_the_gpu
fi
exit "$failed"
