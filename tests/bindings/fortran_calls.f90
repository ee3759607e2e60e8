! Makes every call of the Fortran module, most on [[4, 1], [2, 3]]. test_fortran.sh builds this.
program fortran_calls
    use caracal
    implicit none

    integer(c_int), target :: start(3) = [1, 3, 5], inner(4) = [1, 2, 1, 2], outer(4) = [1, 1, 2, 2]
    real(c_double), target :: by_rows(4) = [4, 1, 2, 3], by_cols(4) = [4, 2, 1, 3]
    real(c_double), parameter :: b(2) = [6, 8], solution(2) = [1, 2]

    call solves_each_format()
    call solves_complex_columns_transposed()
    call reads_the_factors()
    call reads_the_inertia()
    call keeps_an_unknown()
    call solves_a_batch()
    call passes_text()
    call reports_failures()

contains

    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) error stop what
    end subroutine

    subroutine succeeds(status)
        integer(c_int), intent(in) :: status
        call check(status == CARACAL_OK, caracal_status_name(status))
    end subroutine

    subroutine check_near(found, expected, what)
        real(c_double), intent(in) :: found(:), expected(:)
        character(*), intent(in) :: what
        call check(all(abs(found - expected) <= 1e-12), what)
    end subroutine

    subroutine solves_each_format()
        real(c_double) :: x(2, 3)
        call succeeds(caracal_spsolve(caracal_csr(2, start, inner, by_rows), b, x(:, 1)))
        call succeeds(caracal_spsolve(caracal_csc(2, start, inner, by_cols), b, x(:, 2)))
        call succeeds(caracal_spsolve(caracal_coo(2, 4, outer, inner, by_rows), b, x(:, 3)))
        call check_near([x], [solution, solution, solution], 'formats')
    end subroutine

    ! The conjugate transpose of i A takes (1, 2) to -i (8, 7), and (1, 0) to -i (4, 1).
    subroutine solves_complex_columns_transposed()
        complex(c_double_complex), target :: values(4), x(2, 2)
        type(caracal_dense) :: view
        type(c_ptr) :: s
        values = (0, 1) * by_rows
        x = (0, -1) * reshape([8, 7, 4, 1], shape(x))
        s = caracal_create()
        call succeeds(caracal_analyze(s, caracal_csr(2, start, inner)))
        view = caracal_columns(CARACAL_COMPLEX_DOUBLE, 4_c_int64_t, 1_c_int64_t, c_loc(values))
        call succeeds(caracal_factor_view(s, view))
        view = caracal_columns(CARACAL_COMPLEX_DOUBLE, 2_c_int64_t, 2_c_int64_t, c_loc(x))
        call succeeds(caracal_solve_view(s, CARACAL_CONJUGATE_TRANSPOSE, view, view))
        call succeeds(caracal_wait(s))
        call check(all(abs([x] - [1, 2, 1, 0]) <= 1e-12), 'complex solution')
        call caracal_destroy(s)
    end subroutine

    subroutine reads_the_factors()
        type(c_ptr) :: original, s
        type(caracal_factors) :: factors
        integer(c_int32_t), pointer :: order(:)
        real(c_double) :: x(2), condition, growth, sign(2), log_abs
        original = caracal_create(caracal_defaults())
        call succeeds(caracal_analyze_in_order(original, caracal_csr(2, start, inner), [2, 1]))
        s = caracal_clone(original)
        call caracal_destroy(original)
        call succeeds(caracal_factor(s, by_rows))
        call succeeds(caracal_solve(s, b, x))
        call check_near(x, solution, 'solution')
        call succeeds(caracal_condition(s, condition))
        call check(condition >= 1 .and. condition <= 3.001, 'condition')
        call succeeds(caracal_pivot_growth(s, growth))
        call check(growth >= 0.5 .and. growth <= 2, 'growth')
        call succeeds(caracal_determinant(s, sign, log_abs))
        call check_near(sign * exp(log_abs), [10.0_c_double, 0.0_c_double], 'determinant')
        call succeeds(caracal_export_factors(s, factors))
        call c_f_pointer(factors%col_order, order, [2])
        call check(all(order == [2, 1]) .and. factors%U%base == 1, 'exported order')
        call caracal_free_factors(factors)
        call caracal_destroy(s)
    end subroutine

    ! The lower triangle of [[4, 1, 0], [1, -3, 1], [0, 1, 4]], whose diagonal gives the signs.
    subroutine reads_the_inertia()
        integer(c_int), target :: row(5) = [1, 2, 2, 3, 3], col(5) = [1, 1, 2, 2, 3]
        real(c_double), target :: values(5) = [4, 1, -3, 1, 4]
        type(caracal_matrix) :: A
        type(c_ptr) :: s
        A = caracal_coo(3, 5, row, col, values)
        A%symmetry = CARACAL_SYMMETRIC
        s = caracal_create()
        call succeeds(caracal_analyze(s, A))
        call succeeds(caracal_factor(s, values))
        call check(caracal_get_text(s, 'factorization') == 'ldl', 'factorization')
        call check(caracal_get_int(s, 'positive_eigenvalues') == 2, 'positive eigenvalues')
        call check(caracal_get_int(s, 'negative_eigenvalues') == 1, 'negative eigenvalues')
        call check(caracal_get_int(s, 'zero_eigenvalues') == 0, 'zero eigenvalues')
        call caracal_destroy(s)
        s = caracal_create(caracal_options(factorization=CARACAL_FACTORIZATION_CHOLESKY))
        call succeeds(caracal_analyze(s, A))
        call check(caracal_factor(s, values) == CARACAL_NOT_DEFINITE, 'not definite')
        call check(caracal_get_int(s, 'failed_index') == 2, 'its column')
        call caracal_destroy(s)
    end subroutine

    type(caracal_dense) function column_at(address, rows)
        type(c_ptr), value :: address
        integer, intent(in) :: rows
        column_at = caracal_columns(CARACAL_DOUBLE, int(rows, c_int64_t), 1_c_int64_t, address)
    end function

    subroutine keeps_an_unknown()
        real(c_double), target :: complement(1), kept_value(1), x(2)
        type(caracal_matrix) :: A
        type(caracal_dense) :: values, kept_view, whole_view
        integer(c_int) :: status
        type(c_ptr) :: c
        A = caracal_csr(2, start, inner, by_rows)
        values = column_at(c_loc(by_rows), 4)
        kept_view = column_at(c_loc(kept_value), 1)
        whole_view = column_at(c_loc(x), 2)
        c = caracal_schur_create()
        call succeeds(caracal_schur_set(c, 'ordering', 'amd'))
        status = caracal_schur_analyze(c, A, 1_c_int64_t, [0])
        call check(status == CARACAL_INVALID_INPUT, 'kept counts from 1')
        call check(index(caracal_schur_message(c), '1 to 2') > 0, caracal_schur_message(c))
        call succeeds(caracal_schur_analyze(c, A, 1_c_int64_t, [2]))
        call succeeds(caracal_schur_factor(c, values))
        call succeeds(caracal_schur_factor(c, values, column_at(c_loc(complement), 1)))
        call check_near(complement, [2.5_c_double], 'complement')
        call check(nint(caracal_schur_get(c, 'solved_columns')) == 0, 'from the factors')
        x = b
        call succeeds(caracal_schur_condense(c, whole_view, kept_view))
        kept_value = kept_value / complement
        call succeeds(caracal_schur_expand(c, kept_view, whole_view, whole_view))
        call check_near(x, solution, 'expanded')
        call caracal_schur_destroy(c)
    end subroutine

    ! The second of three members is zero.
    subroutine solves_a_batch()
        real(c_double), target :: values(4, 3), x(2, 3)
        real(c_double) :: errors(3)
        integer(c_int) :: status, statuses(3)
        type(caracal_dense) :: x_view
        type(c_ptr) :: batch
        values = reshape([by_rows, 0 * by_rows, 2 * by_rows], shape(values))
        x = spread(b, 2, 3)
        x_view = column_at(c_loc(x), size(x))
        batch = caracal_batch_create()
        call succeeds(caracal_batch_set(batch, 'ordering', 'amd'))
        status = caracal_batch_analyze(batch, caracal_csr(2, start, inner, by_rows), 3_c_int64_t)
        call succeeds(status)
        status = caracal_batch_factor(batch, column_at(c_loc(values), size(values)))
        call check(status == CARACAL_SINGULAR, 'the worst status')
        status = caracal_batch_solve(batch, CARACAL_PLAIN, x_view, x_view)
        call succeeds(caracal_batch_statuses(batch, statuses))
        call check(all(statuses == [CARACAL_OK, status, CARACAL_OK]), 'statuses')
        call check_near([x(:, 1), 2 * x(:, 3)], [solution, solution], 'the other members')
        call succeeds(caracal_batch_results(batch, 'backward_error', errors))
        call check(all(errors([1, 3]) < 1e-15_c_double), 'backward errors')
        call check(nint(caracal_batch_get(batch, 'failed_members')) == 1, 'failed members')
        call check(index(caracal_batch_message(batch), 'Member 2') > 0, 'message')
        call check(index(caracal_batch_member_message(batch, 2), 'singular') > 0, 'its message')
        call check(caracal_batch_member_message(batch, 3) == 'ok', 'the last member')
        call check(len(caracal_batch_member_message(batch, 0)) == 0, 'members count from 1')
        call succeeds(caracal_batch_wait(batch))
        call caracal_batch_destroy(batch)
    end subroutine

    subroutine passes_text()
        character(20) :: padded = 'natural'
        integer(c_int) :: kind
        type(c_ptr) :: s
        s = caracal_create(caracal_options(matching=CARACAL_ON))
        call succeeds(caracal_set(s, 'ordering', padded))
        call succeeds(caracal_analyze(s, caracal_csr(2, start, inner, by_rows)))
        call check(caracal_get_text(s, 'ordering') == 'natural', 'text result')
        call check(len(caracal_get_text(s, 'no such result')) == 0, 'unknown result')
        call check(caracal_get_int(s, 'nnz') == 4, 'integer result')
        call check_near([caracal_get_real(s, 'rows')], [2.0_c_double], 'real result')
        call check(caracal_option_name(1) == 'backend', 'first option')
        call check(len(caracal_option_name(1000)) == 0, 'after the last option')
        call check(caracal_result_name(1, kind) == 'status', 'first result')
        call check(kind == CARACAL_RESULT_TEXT, 'its kind')
        call check(caracal_result_name(2) == 'backend', 'a result without its kind')
        call caracal_destroy(s)
    end subroutine

    subroutine reports_failures()
        integer(c_int), target :: second_is_empty(3) = [1, 3, 3]
        integer(c_int) :: status
        type(c_ptr) :: s
        s = caracal_create()
        status = caracal_analyze(s, caracal_csr(2, second_is_empty, inner))
        call check(caracal_status_name(status) == 'structurally_singular', 'status')
        call check(index(caracal_message(s), 'row 2') > 0, caracal_message(s))
        call caracal_destroy(s)
    end subroutine
end program
