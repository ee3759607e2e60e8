! Caracal's sparse solver for Fortran 2018. caracal.h is the reference: the names are the same, and
! docs/fortran.md lists the few differences. A solver, a Schur complement or a batch is a
! type(c_ptr).
module caracal
    use, intrinsic :: iso_c_binding
    implicit none
    private :: c_text, fortran_text, square_view

    ! ---- Constants ----

    enum, bind(c)
        enumerator :: CARACAL_OK = 0, CARACAL_INACCURATE = 1, CARACAL_ILL_CONDITIONED = 2
        enumerator :: CARACAL_INVALID_INPUT = -1, CARACAL_OUT_OF_ORDER = -2
        enumerator :: CARACAL_OUT_OF_MEMORY = -3, CARACAL_STRUCTURALLY_SINGULAR = -4
        enumerator :: CARACAL_SINGULAR = -5, CARACAL_NOT_FINITE = -6, CARACAL_NO_GPU = -7
        enumerator :: CARACAL_GPU_ERROR = -8, CARACAL_UNSUPPORTED = -9, CARACAL_INTERNAL_ERROR = -10
        enumerator :: CARACAL_RANK_LOST = -11, CARACAL_CANCELLED = -12, CARACAL_NOT_DEFINITE = -13

        enumerator :: CARACAL_DOUBLE = 0, CARACAL_FLOAT, CARACAL_COMPLEX_DOUBLE, &
            CARACAL_COMPLEX_FLOAT
        enumerator :: CARACAL_MEMORY_AUTO = 0, CARACAL_MEMORY_HOST, CARACAL_MEMORY_DEVICE
        ! Fortran ignores case, so C's CARACAL_CSR would be the function caracal_csr.
        enumerator :: CARACAL_FORMAT_CSR = 0, CARACAL_FORMAT_CSC, CARACAL_FORMAT_COO
        enumerator :: CARACAL_INT32 = 0, CARACAL_INT64
        enumerator :: CARACAL_GENERAL = 0, CARACAL_SYMMETRIC, CARACAL_HERMITIAN, &
            CARACAL_SKEW_SYMMETRIC
        enumerator :: CARACAL_LOWER = 0, CARACAL_UPPER

        enumerator :: CARACAL_BACKEND_AUTO = 0, CARACAL_BACKEND_CPU, CARACAL_BACKEND_GPU
        enumerator :: CARACAL_ORDERING_AUTO = 0, CARACAL_ORDERING_AMD, CARACAL_ORDERING_COLAMD, &
            CARACAL_ORDERING_ND, CARACAL_ORDERING_NATURAL
        enumerator :: CARACAL_AUTO = 0, CARACAL_ON, CARACAL_OFF
        enumerator :: CARACAL_PRECISION_DOUBLE = 0, CARACAL_PRECISION_MIXED
        enumerator :: CARACAL_FACTORIZATION_AUTO = 0, CARACAL_FACTORIZATION_LU, &
            CARACAL_FACTORIZATION_LDL, CARACAL_FACTORIZATION_CHOLESKY
        enumerator :: CARACAL_LADDER_AUTO = 0, CARACAL_LADDER_REFINE, CARACAL_LADDER_GMRES, &
            CARACAL_LADDER_REPIVOT, CARACAL_LADDER_REPLAN, CARACAL_LADDER_HOST
        enumerator :: CARACAL_MOST_DEVICES = 16

        enumerator :: CARACAL_PLAIN = 0, CARACAL_TRANSPOSE, CARACAL_CONJUGATE_TRANSPOSE
        enumerator :: CARACAL_RESULT_INT = 0, CARACAL_RESULT_REAL, CARACAL_RESULT_TEXT
    end enum

    ! ---- Structs. Each starts as all zeros, which are the defaults. ----

    type, bind(c) :: caracal_matrix
        integer(c_int64_t) :: rows = 0, cols = 0, entries = 0
        type(c_ptr) :: start = c_null_ptr, row = c_null_ptr, col = c_null_ptr, values = c_null_ptr
        integer(c_int32_t) :: format = 0, type = 0, start_type = 0, index_type = 0
        integer(c_int32_t) :: base = 0, symmetry = 0, triangle = 0, memory = 0
        integer(c_int64_t) :: first_row = 0, local_rows = 0
        integer(c_int64_t) :: reserved(8) = 0
    end type

    type, bind(c) :: caracal_dense
        type(c_ptr) :: values = c_null_ptr
        integer(c_int64_t) :: rows = 0, cols = 0, row_stride = 0, col_stride = 0
        integer(c_int32_t) :: type = 0, memory = 0
        integer(c_int64_t) :: reserved(4) = 0
    end type

    type, bind(c) :: caracal_allocator
        type(c_funptr) :: allocate = c_null_funptr, release = c_null_funptr
        type(c_ptr) :: context = c_null_ptr
    end type

    type, bind(c) :: caracal_device_allocator
        type(c_funptr) :: allocate = c_null_funptr, release = c_null_funptr
        type(c_ptr) :: context = c_null_ptr
    end type

    type, bind(c) :: caracal_monitor
        type(c_funptr) :: log = c_null_funptr, progress = c_null_funptr
        type(c_ptr) :: context = c_null_ptr
    end type

    type, bind(c) :: caracal_options
        integer(c_int32_t) :: backend = 0, ordering = 0, matching = 0, threads = 0
        integer(c_int32_t) :: check = 0, asynchronous = 0, memory = 0, ladder = 0
        real(c_double) :: tolerance = 0
        type(c_ptr) :: stream = c_null_ptr, trace = c_null_ptr
        type(caracal_allocator) :: allocator
        type(caracal_device_allocator) :: device_allocator
        integer(c_int64_t) :: memory_limit = 0
        integer(c_int32_t) :: device_count = 0, devices(CARACAL_MOST_DEVICES) = 0
        integer(c_int32_t) :: precision = 0
        type(c_ptr) :: communicator = c_null_ptr
        real(c_double) :: timeout = 0
        type(caracal_monitor) :: monitor
        integer(c_int32_t) :: factorization = 0, reserved_word = 0
        integer(c_int64_t) :: reserved(31) = 0
    end type

    type, bind(c) :: caracal_factors
        type(caracal_matrix) :: L, U
        type(c_ptr) :: row_order = c_null_ptr, col_order = c_null_ptr
        type(c_ptr) :: row_scale = c_null_ptr, col_scale = c_null_ptr
        type(caracal_allocator) :: allocator
        integer(c_int64_t) :: reserved(8) = 0
    end type

    ! ---- Calls that go straight to C ----

    interface
        type(caracal_dense) function caracal_columns(type, rows, cols, values) bind(c)
            import
            integer(c_int), value :: type
            integer(c_int64_t), value :: rows, cols
            type(c_ptr), value :: values
        end function

        type(caracal_options) function caracal_defaults() bind(c)
            import
        end function

        integer(c_int) function caracal_spsolve(A, b, x) bind(c)
            import
            type(caracal_matrix), intent(in) :: A
            real(c_double), intent(in) :: b(*)
            real(c_double), intent(out) :: x(*)
        end function

        type(c_ptr) function caracal_create(options) bind(c)
            import
            type(caracal_options), intent(in), optional :: options
        end function

        type(c_ptr) function caracal_clone(s, options) bind(c)
            import
            type(c_ptr), value :: s
            type(caracal_options), intent(in), optional :: options
        end function

        subroutine caracal_destroy(s) bind(c)
            import
            type(c_ptr), value :: s
        end subroutine

        integer(c_int) function caracal_analyze(s, A) bind(c)
            import
            type(c_ptr), value :: s
            type(caracal_matrix), intent(in) :: A
        end function

        integer(c_int) function caracal_analyze_in_order(s, A, order) bind(c)
            import
            type(c_ptr), value :: s
            type(caracal_matrix), intent(in) :: A
            type(*), intent(in) :: order(*)
        end function

        integer(c_int) function caracal_factor(s, values) bind(c)
            import
            type(c_ptr), value :: s
            real(c_double), intent(in) :: values(*)
        end function

        integer(c_int) function caracal_factor_view(s, values) bind(c)
            import
            type(c_ptr), value :: s
            type(caracal_dense), intent(in) :: values
        end function

        integer(c_int) function caracal_solve(s, b, x) bind(c)
            import
            type(c_ptr), value :: s
            real(c_double), intent(in) :: b(*)
            real(c_double), intent(out) :: x(*)
        end function

        ! The views have no intent: `in` would let the compiler assume that x stays as it is.
        integer(c_int) function caracal_solve_view(s, op, B, X) bind(c)
            import
            type(c_ptr), value :: s
            integer(c_int), value :: op
            type(caracal_dense) :: B, X
        end function

        integer(c_int) function caracal_wait(s) bind(c)
            import
            type(c_ptr), value :: s
        end function

        integer(c_int) function caracal_condition(s, condition) bind(c)
            import
            type(c_ptr), value :: s
            real(c_double), intent(out) :: condition
        end function

        integer(c_int) function caracal_pivot_growth(s, growth) bind(c)
            import
            type(c_ptr), value :: s
            real(c_double), intent(out) :: growth
        end function

        integer(c_int) function caracal_determinant(s, sign, log_abs) bind(c)
            import
            type(c_ptr), value :: s
            real(c_double), intent(out) :: sign(2), log_abs
        end function

        integer(c_int) function caracal_export_factors(s, factors) bind(c)
            import
            type(c_ptr), value :: s
            type(caracal_factors), intent(out) :: factors
        end function

        subroutine caracal_free_factors(factors) bind(c)
            import
            type(caracal_factors), intent(inout) :: factors
        end subroutine

        type(c_ptr) function caracal_schur_create(options) bind(c)
            import
            type(caracal_options), intent(in), optional :: options
        end function

        subroutine caracal_schur_destroy(c) bind(c)
            import
            type(c_ptr), value :: c
        end subroutine

        integer(c_int) function caracal_schur_analyze(c, A, count, kept) bind(c)
            import
            type(c_ptr), value :: c
            type(caracal_matrix), intent(in) :: A
            integer(c_int64_t), value :: count
            type(*), intent(in) :: kept(*)
        end function

        integer(c_int) function caracal_schur_factor(c, values, S) bind(c)
            import
            type(c_ptr), value :: c
            type(caracal_dense) :: values
            type(caracal_dense), optional :: S
        end function

        integer(c_int) function caracal_schur_condense(c, B, G) bind(c)
            import
            type(c_ptr), value :: c
            type(caracal_dense) :: B, G
        end function

        integer(c_int) function caracal_schur_expand(c, X_kept, B, X) bind(c)
            import
            type(c_ptr), value :: c
            type(caracal_dense) :: X_kept, B, X
        end function

        type(c_ptr) function caracal_batch_create(options) bind(c)
            import
            type(caracal_options), intent(in), optional :: options
        end function

        subroutine caracal_batch_destroy(batch) bind(c)
            import
            type(c_ptr), value :: batch
        end subroutine

        integer(c_int) function caracal_batch_analyze(batch, A, members) bind(c)
            import
            type(c_ptr), value :: batch
            type(caracal_matrix), intent(in) :: A
            integer(c_int64_t), value :: members
        end function

        integer(c_int) function caracal_batch_factor(batch, values) bind(c)
            import
            type(c_ptr), value :: batch
            type(caracal_dense) :: values
        end function

        integer(c_int) function caracal_batch_solve(batch, op, B, X) bind(c)
            import
            type(c_ptr), value :: batch
            integer(c_int), value :: op
            type(caracal_dense) :: B, X
        end function

        integer(c_int) function caracal_batch_wait(batch) bind(c)
            import
            type(c_ptr), value :: batch
        end function

        integer(c_int) function caracal_batch_statuses(batch, statuses) bind(c)
            import
            type(c_ptr), value :: batch
            integer(c_int), intent(out) :: statuses(*)
        end function
    end interface

contains

    ! ---- Views with indices from 1 ----
    ! A view keeps addresses. Pointer arguments make the compiler insist on contiguous targets,
    ! where it might otherwise pass a copy that is gone when the function returns.

    type(caracal_matrix) function square_view(format, n, values) result(A)
        integer(c_int), intent(in) :: format, n
        real(c_double), pointer, contiguous, intent(in), optional :: values(:)
        A = caracal_matrix(rows=n, cols=n, format=format, base=1)
        if (present(values)) A%values = c_loc(values)
    end function

    type(caracal_matrix) function caracal_csr(n, row_start, col, values) result(A)
        integer(c_int), intent(in) :: n
        integer(c_int), pointer, contiguous, intent(in) :: row_start(:), col(:)
        real(c_double), pointer, contiguous, intent(in), optional :: values(:)
        A = square_view(CARACAL_FORMAT_CSR, n, values)
        A%start = c_loc(row_start)
        A%col = c_loc(col)
    end function

    type(caracal_matrix) function caracal_csc(n, col_start, row, values) result(A)
        integer(c_int), intent(in) :: n
        integer(c_int), pointer, contiguous, intent(in) :: col_start(:), row(:)
        real(c_double), pointer, contiguous, intent(in), optional :: values(:)
        A = square_view(CARACAL_FORMAT_CSC, n, values)
        A%start = c_loc(col_start)
        A%row = c_loc(row)
    end function

    type(caracal_matrix) function caracal_coo(n, entries, row, col, values) result(A)
        integer(c_int), intent(in) :: n, entries
        integer(c_int), pointer, contiguous, intent(in) :: row(:), col(:)
        real(c_double), pointer, contiguous, intent(in), optional :: values(:)
        A = square_view(CARACAL_FORMAT_COO, n, values)
        A%entries = entries
        A%row = c_loc(row)
        A%col = c_loc(col)
    end function

    ! ---- Calls that take or give text ----

    function c_text(text)
        character(*), intent(in) :: text
        character(len_trim(text) + 1, c_char) :: c_text
        c_text = trim(text) // c_null_char
    end function

    ! NULL gives an empty string.
    function fortran_text(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer :: letters(:)
        interface
            integer(c_size_t) function strlen(text) bind(c)
                import
                type(c_ptr), value :: text
            end function
        end interface
        text = ''
        if (c_associated(address)) then
            call c_f_pointer(address, letters, [strlen(address)])
            text = transfer(letters, repeat(' ', size(letters)))
        end if
    end function

    function caracal_status_name(status) result(name)
        integer(c_int), intent(in) :: status
        character(:), allocatable :: name
        interface
            type(c_ptr) function c_status_name(status) bind(c, name='caracal_status_name')
                import
                integer(c_int), value :: status
            end function
        end interface
        name = fortran_text(c_status_name(status))
    end function

    function caracal_message(s) result(message)
        type(c_ptr), intent(in) :: s
        character(:), allocatable :: message
        interface
            type(c_ptr) function c_message(s) bind(c, name='caracal_message')
                import
                type(c_ptr), value :: s
            end function
        end interface
        message = fortran_text(c_message(s))
    end function

    integer(c_int) function caracal_set(s, name, value)
        type(c_ptr), value :: s
        character(*), intent(in) :: name, value
        interface
            integer(c_int) function c_set(s, name, value) bind(c, name='caracal_set')
                import
                type(c_ptr), value :: s
                character(kind=c_char), intent(in) :: name(*), value(*)
            end function
        end interface
        caracal_set = c_set(s, c_text(name), c_text(value))
    end function

    integer(c_int64_t) function caracal_get_int(s, name)
        type(c_ptr), intent(in) :: s
        character(*), intent(in) :: name
        interface
            integer(c_int64_t) function c_get_int(s, name) bind(c, name='caracal_get_int')
                import
                type(c_ptr), value :: s
                character(kind=c_char), intent(in) :: name(*)
            end function
        end interface
        caracal_get_int = c_get_int(s, c_text(name))
    end function

    real(c_double) function caracal_get_real(s, name)
        type(c_ptr), intent(in) :: s
        character(*), intent(in) :: name
        interface
            real(c_double) function c_get_real(s, name) bind(c, name='caracal_get_real')
                import
                type(c_ptr), value :: s
                character(kind=c_char), intent(in) :: name(*)
            end function
        end interface
        caracal_get_real = c_get_real(s, c_text(name))
    end function

    function caracal_get_text(s, name) result(text)
        type(c_ptr), intent(in) :: s
        character(*), intent(in) :: name
        character(:), allocatable :: text
        interface
            type(c_ptr) function c_get_text(s, name) bind(c, name='caracal_get_text')
                import
                type(c_ptr), value :: s
                character(kind=c_char), intent(in) :: name(*)
            end function
        end interface
        text = fortran_text(c_get_text(s, c_text(name)))
    end function

    function caracal_schur_message(c) result(message)
        type(c_ptr), intent(in) :: c
        character(:), allocatable :: message
        interface
            type(c_ptr) function c_schur_message(c) bind(c, name='caracal_schur_message')
                import
                type(c_ptr), value :: c
            end function
        end interface
        message = fortran_text(c_schur_message(c))
    end function

    integer(c_int) function caracal_schur_set(c, name, value)
        type(c_ptr), value :: c
        character(*), intent(in) :: name, value
        interface
            integer(c_int) function c_schur_set(c, name, value) bind(c, name='caracal_schur_set')
                import
                type(c_ptr), value :: c
                character(kind=c_char), intent(in) :: name(*), value(*)
            end function
        end interface
        caracal_schur_set = c_schur_set(c, c_text(name), c_text(value))
    end function

    real(c_double) function caracal_schur_get(c, name)
        type(c_ptr), intent(in) :: c
        character(*), intent(in) :: name
        interface
            real(c_double) function c_schur_get(c, name) bind(c, name='caracal_schur_get')
                import
                type(c_ptr), value :: c
                character(kind=c_char), intent(in) :: name(*)
            end function
        end interface
        caracal_schur_get = c_schur_get(c, c_text(name))
    end function

    function caracal_batch_message(batch) result(message)
        type(c_ptr), intent(in) :: batch
        character(:), allocatable :: message
        interface
            type(c_ptr) function c_batch_message(batch) bind(c, name='caracal_batch_message')
                import
                type(c_ptr), value :: batch
            end function
        end interface
        message = fortran_text(c_batch_message(batch))
    end function

    integer(c_int) function caracal_batch_set(batch, name, value)
        type(c_ptr), value :: batch
        character(*), intent(in) :: name, value
        interface
            integer(c_int) function c_batch_set(batch, name, value) &
                bind(c, name='caracal_batch_set')
                import
                type(c_ptr), value :: batch
                character(kind=c_char), intent(in) :: name(*), value(*)
            end function
        end interface
        caracal_batch_set = c_batch_set(batch, c_text(name), c_text(value))
    end function

    integer(c_int) function caracal_batch_results(batch, name, results)
        type(c_ptr), value :: batch
        character(*), intent(in) :: name
        real(c_double), intent(out) :: results(*)
        interface
            integer(c_int) function c_batch_results(batch, name, results) &
                bind(c, name='caracal_batch_results')
                import
                type(c_ptr), value :: batch
                character(kind=c_char), intent(in) :: name(*)
                real(c_double), intent(out) :: results(*)
            end function
        end interface
        caracal_batch_results = c_batch_results(batch, c_text(name), results)
    end function

    real(c_double) function caracal_batch_get(batch, name)
        type(c_ptr), intent(in) :: batch
        character(*), intent(in) :: name
        interface
            real(c_double) function c_batch_get(batch, name) bind(c, name='caracal_batch_get')
                import
                type(c_ptr), value :: batch
                character(kind=c_char), intent(in) :: name(*)
            end function
        end interface
        caracal_batch_get = c_batch_get(batch, c_text(name))
    end function

    ! This and the next two count from 1.
    function caracal_batch_member_message(batch, member) result(message)
        type(c_ptr), intent(in) :: batch
        integer(c_int), intent(in) :: member
        character(:), allocatable :: message
        interface
            type(c_ptr) function c_member_message(batch, member) &
                bind(c, name='caracal_batch_member_message')
                import
                type(c_ptr), value :: batch
                integer(c_int64_t), value :: member
            end function
        end interface
        message = fortran_text(c_member_message(batch, member - 1_c_int64_t))
    end function

    function caracal_option_name(index) result(name)
        integer(c_int), intent(in) :: index
        character(:), allocatable :: name
        interface
            type(c_ptr) function c_option_name(index) bind(c, name='caracal_option_name')
                import
                integer(c_int), value :: index
            end function
        end interface
        name = fortran_text(c_option_name(index - 1))
    end function

    function caracal_result_name(index, kind) result(name)
        integer(c_int), intent(in) :: index
        integer(c_int), intent(out), optional :: kind
        character(:), allocatable :: name
        interface
            type(c_ptr) function c_result_name(index, kind) bind(c, name='caracal_result_name')
                import
                integer(c_int), value :: index
                integer(c_int), intent(out), optional :: kind
            end function
        end interface
        name = fortran_text(c_result_name(index - 1, kind))
    end function
end module
