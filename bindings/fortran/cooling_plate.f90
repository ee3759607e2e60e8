! A square plate cools through its edges. Each backward Euler step is twice as long as the last, so
! it has a new matrix with the same pattern. All arrays count from 1.
!
!     cc -O2 -DCARACAL_IMPLEMENTATION -x c -c caracal.h -o implementation.o
!     gfortran -O2 caracal.f90 cooling_plate.f90 implementation.o
program cooling_plate
    use caracal
    implicit none

    integer, parameter :: side = 40, n = side * side, steps = 8
    real(c_double), parameter :: pi = acos(-1.0_c_double), h = 1.0_c_double / (side + 1)

    integer(c_int), target :: row_start(n + 1), col(5 * n)
    real(c_double) :: laplacian(5 * n), identity(5 * n)
    real(c_double) :: initial(side, side), old(side, side), temperature(side, side)
    real(c_double) :: dt, decay_rate, amplitude, error
    integer :: entries, step, i, j
    type(c_ptr) :: solver

    call build_matrices()
    solver = caracal_create()
    call check(caracal_analyze(solver, caracal_csr(n, row_start, col)))

    ! This shape is an eigenvector of the discrete Laplacian, so each step only shrinks it.
    initial = reshape([((sin(pi * i * h) * sin(pi * j * h), i = 1, side), j = 1, side)], &
                      shape(initial))
    decay_rate = 8 * (sin(pi * h / 2) / h)**2
    amplitude = 1

    temperature = initial
    dt = 1.0e-3_c_double
    do step = 1, steps
        old = temperature
        call check(caracal_factor(solver, identity(:entries) - dt * laplacian(:entries)))
        call check(caracal_solve(solver, old, temperature))
        print '(a, i0, a, f8.6, a, es7.1)', 'step ', step, ': hottest ', maxval(temperature), &
            ', backward error ', caracal_get_real(solver, 'backward_error')
        amplitude = amplitude / (1 + dt * decay_rate)
        dt = 2 * dt
    end do
    call caracal_destroy(solver)

    error = norm2(temperature - amplitude * initial)
    print '(a, es7.1)', 'distance from the exact solution: ', error
    if (.not. error < 1.0e-10_c_double) error stop 'the answer is wrong'

contains

    ! Node (i, j) is unknown i + side * (j - 1), as in the arrays of temperatures.
    subroutine build_matrices()
        integer :: row
        entries = 0
        row_start(1) = 1
        do j = 1, side
            do i = 1, side
                row = i + side * (j - 1)
                call add_entry(row, row, -4)
                if (i > 1) call add_entry(row, row - 1, 1)
                if (i < side) call add_entry(row, row + 1, 1)
                if (j > 1) call add_entry(row, row - side, 1)
                if (j < side) call add_entry(row, row + side, 1)
                row_start(row + 1) = entries + 1
            end do
        end do
    end subroutine

    subroutine add_entry(row, column, weight)
        integer, intent(in) :: row, column, weight
        entries = entries + 1
        col(entries) = column
        laplacian(entries) = weight / h**2
        identity(entries) = merge(1, 0, row == column)
    end subroutine

    subroutine check(status)
        integer(c_int), intent(in) :: status
        if (status /= CARACAL_OK) error stop 'caracal: ' // caracal_message(solver)
    end subroutine
end program
