#!/bin/sh
# Which GPUs `./build.sh run` compiles for, with stand-ins for nvcc and nvidia-smi.
# shellcheck disable=SC2317 # `check` calls the tests.
set -u

. tests/route.sh
mkdir bin
PATH=$folder/bin:$PATH

# stand_in PROGRAM LINE...: a program that prints the lines.
stand_in() {
    program=bin/$1
    shift
    printf '%s\n' '#!/bin/sh' 'cat <<END' "$@" END >"$program"
    chmod +x "$program"
}

# compiles_for 'NUMBER...' CAPABILITY...: for GPUs of these compute capabilities.
compiles_for() {
    expected=$1
    shift
    stand_in nvidia-smi "$@"
    stand_in nvcc compute_50 compute_61 compute_75 compute_80 compute_86 compute_100 compute_90
    cd "$repository" || return
    . tools/build/steps.sh
    . tools/build/toolchain.sh
    nvcc=nvcc
    choose_architectures 75 80 90
    narrow_to_present_gpus
    chosen=$(echo "${nvcc:+$architectures}" | grep -oE 'sm_[0-9]+' | cut -d_ -f2 | xargs)
    echo "expected $expected, got $chosen"
    [ "$chosen" = "$expected" ]
}

unset CARACAL_ARCH
check run_compiles_for_each_kind_of_gpu compiles_for '86 90' 9.0 8.6 9.0
check run_compiles_for_a_gpu_newer_than_nvcc compiles_for 100 12.0
check run_needs_no_kernels_for_an_old_gpu compiles_for '' 6.1
check run_needs_no_kernels_without_a_gpu compiles_for '' 'No devices were found'
CARACAL_ARCH='75 80 90'
check run_follows_caracal_arch compiles_for '75 80 90' 9.0
exit "$failed"
