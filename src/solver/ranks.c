/* The public calls among ranks. Each rank checks its own share of the arguments; the lead gathers
 * them in host memory, and makes the ordinary call, whose heavy work all ranks then do together. */
#include "crew.h"

#include "../input/given_order.h"
#include "../base/threads.h"

/* What must be the same on every rank. */
typedef struct crl_signature {
    int64_t word[6];
} crl_signature;

enum { CRL_CALL_ANALYZE, CRL_CALL_FACTOR, CRL_CALL_SOLVE };

static int crl_is_lead(const caracal_solver *s) {
    return s->member == 0;
}

/* `status` is that of this rank's own checks. `what` names the things that the signature holds. */
static caracal_status crl_agree_on_call(caracal_solver *s, caracal_status status, crl_signature own,
                                        const char *what) {
    crl_signature leads = own;
    if (status == CARACAL_OK && crl_is_asynchronous(s)) {
        status =
            crl_fail(&s->message, CARACAL_UNSUPPORTED, "calls among ranks cannot be asynchronous");
    }
    CRL_TRY(crl_team_broadcast(&s->team, 0, &leads, sizeof leads, &s->message));
    if (status == CARACAL_OK && memcmp(&leads, &own, sizeof own) != 0) {
        status = crl_fail(&s->message, CARACAL_INVALID_INPUT,
                          "all ranks must make the same call as rank 0, with the same %s", what);
    }
    return crl_agree(s, status);
}

/* Room on the lead for all ranks' items, and elsewhere for this rank's. Free it in any case. */
static caracal_status crl_make_room_for_all(caracal_solver *s, const int64_t *first, size_t size,
                                            void **room) {
    int64_t end = first[crl_is_lead(s) ? s->team.members : s->member + 1];
    *room = crl_alloc(&s->mem, end - first[s->member], size);
    return crl_agree(s, *room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY);
}

/* Moves the ranks' items to the lead, or back. Rank r has those from first[r] to first[r + 1], and
 * keeps them at the start of its room. */
static caracal_status crl_move_shares(caracal_solver *s, const int64_t *first, size_t size,
                                      void *room, int to_lead) {
    for (int32_t rank = 1; rank < s->team.members; rank++) {
        size_t bytes = (size_t)(first[rank + 1] - first[rank]) * size;
        if (!crl_is_lead(s) && rank != s->member) {
            continue;
        }
        void *items = (char *)room + (crl_is_lead(s) ? (size_t)first[rank] * size : 0);
        int32_t peer = crl_is_lead(s) ? rank : 0;
        CRL_TRY(crl_is_lead(s) == to_lead
                    ? crl_team_receive(&s->team, peer, items, bytes, &s->message)
                    : crl_team_send(&s->team, peer, items, bytes, &s->message));
    }
    return CARACAL_OK;
}

/* Replaces a view of this rank's rows by one of packed columns in host memory, which on the lead
 * has all ranks' rows. Free its values in any case. */
static caracal_status crl_gather_view(caracal_solver *s, const int64_t *first,
                                      caracal_dense *view) {
    caracal_dense own = *view;
    size_t size = crl_value_bytes(own.type);
    *view = crl_host_columns(own.type, crl_is_lead(s) ? first[s->team.members] : own.rows, own.cols,
                             NULL);
    CRL_TRY(crl_make_room_for_all(s, first, size * (size_t)CRL_MAX(own.cols, 1), &view->values));
    caracal_status status = CARACAL_OK;
    for (int64_t c = 0; status == CARACAL_OK && c < own.cols; c++) {
        caracal_dense from = crl_some_columns(&own, c, 1);
        caracal_dense to = crl_some_columns(view, c, 1);
        status = crl_collect_column(s, &to, &from);
    }
    CRL_TRY(crl_agree(s, status));
    for (int64_t c = 0; c < own.cols; c++) {
        CRL_TRY(crl_move_shares(s, first, size, crl_some_columns(view, c, 1).values, 1));
    }
    return CARACAL_OK;
}

/* ---- Analysis ---- */

static caracal_status crl_check_share(caracal_solver *s, const caracal_matrix *A) {
    CRL_TRY(crl_check_options(s));
    if (!A) {
        return crl_check_view(A, &s->message);
    }
    caracal_matrix whole = *A;
    whole.first_row = 0;
    whole.local_rows = 0;
    CRL_TRY(crl_check_view(&whole, &s->message));
    if (A->first_row < 0 || A->local_rows < 0 || A->local_rows > A->rows - A->first_row) {
        return crl_fail(&s->message, CARACAL_INVALID_INPUT,
                        "first_row is %lld and local_rows %lld, but the matrix has %lld rows",
                        (long long)A->first_row, (long long)A->local_rows, (long long)A->rows);
    }
    return CARACAL_OK;
}

/* Tells every rank where each one's rows and entries start. */
static caracal_status crl_learn_shares(caracal_solver *s, const caracal_matrix *A,
                                       int64_t entries) {
    int32_t ranks = s->team.members;
    s->first_row_of_rank = CRL_NEW_ZEROED(&s->mem, int64_t, 2 * ((int64_t)ranks + 1));
    CRL_TRY(crl_agree(s, s->first_row_of_rank ? CARACAL_OK : CARACAL_OUT_OF_MEMORY));
    int64_t *first_row = s->first_row_of_rank;
    int64_t *first_entry = s->first_entry_of_rank = first_row + ranks + 1;
    caracal_status status = CARACAL_OK;
    for (int32_t rank = 0; rank < ranks; rank++) {
        int64_t share[] = {A->first_row, A->local_rows, entries};
        CRL_TRY(crl_team_broadcast(&s->team, rank, share, sizeof share, &s->message));
        if (status == CARACAL_OK && share[0] != first_row[rank] && share[1] > 0) {
            status = crl_fail(&s->message, CARACAL_INVALID_INPUT,
                              "rank %d has first_row %lld, but the ranks before it have %lld rows",
                              rank, (long long)share[0], (long long)first_row[rank]);
        }
        first_row[rank + 1] = first_row[rank] + share[1];
        first_entry[rank + 1] = first_entry[rank] + share[2];
    }
    if (status == CARACAL_OK && first_row[ranks] != A->rows) {
        status = crl_fail(&s->message, CARACAL_INVALID_INPUT,
                          "the ranks' local_rows add up to %lld, but the matrix has %lld rows",
                          (long long)first_row[ranks], (long long)A->rows);
    }
    return status;
}

/* Makes `whole` the lead's view of all entries, as COO. `own` gets this rank's view on the host.
 * Free all of the six arrays in any case: three copies, then whole's rows, columns and values. */
static caracal_status crl_gather_matrix(caracal_solver *s, const caracal_matrix *A,
                                        caracal_matrix *whole, void **arrays) {
    caracal_matrix own = *A;
    int32_t entries = 0;
    own.rows = A->format == CARACAL_CSR ? A->local_rows : A->rows;
    CRL_TRY(crl_agree(s, crl_bring_pattern(s, &own, &entries, arrays)));
    CRL_TRY(crl_learn_shares(s, A, entries));
    const int64_t *first = s->first_entry_of_rank;
    CRL_TRY(crl_make_room_for_all(s, first, sizeof(int32_t), &arrays[3]));
    CRL_TRY(crl_make_room_for_all(s, first, sizeof(int32_t), &arrays[4]));
    own.rows = A->rows;
    CRL_TRY(crl_agree(
        s, crl_list_share(&own, entries, (int32_t *)arrays[3], (int32_t *)arrays[4], &s->message)));
    CRL_TRY(crl_move_shares(s, first, sizeof(int32_t), arrays[3], 1));
    CRL_TRY(crl_move_shares(s, first, sizeof(int32_t), arrays[4], 1));

    /* A rank without entries may well have NULL for its values. */
    caracal_status lacks_values = crl_team_agree(
        &s->team, !A->values && entries > 0 ? CARACAL_INACCURATE : CARACAL_OK, &s->message);
    caracal_dense values = crl_view_of_values(A, entries);
    values.row_stride = 1;
    caracal_status status = lacks_values ? CARACAL_OK : crl_gather_view(s, first, &values);
    arrays[5] = lacks_values ? NULL : values.values;
    *whole = caracal_coo((int)A->rows, first[s->team.members], (const int *)arrays[3],
                         (const int *)arrays[4], (const double *)arrays[5]);
    whole->type = A->type;
    whole->base = A->base;
    whole->symmetry = A->symmetry;
    whole->triangle = A->triangle;
    whole->memory = CARACAL_MEMORY_HOST;
    return status;
}

/* Only the lead's order is read. */
static caracal_status crl_analyze_gathered(caracal_solver *s, const caracal_matrix *A,
                                           const caracal_matrix *whole, int has_order,
                                           const void *order) {
    if (has_order) {
        CRL_TRY(crl_read_given_order(&s->mem, A, order, &s->request.given, &s->message));
    }
    return crl_analyze_whole(s, whole);
}

CRL_INTERNAL caracal_status crl_analyze_among_ranks(caracal_solver *s, const caracal_matrix *A,
                                                    int has_order, const void *order) {
    s->setup.threads = crl_thread_count(s->options.threads);
    s->backend = s->setup.hooks.rank_link ? CARACAL_BACKEND_CPU : CARACAL_BACKEND_GPU;
    CRL_TRY(crl_open_machine(s));
    caracal_status status = crl_check_share(s, A);
    crl_signature signature = {{CRL_CALL_ANALYZE}};
    if (status == CARACAL_OK) {
        crl_signature of_matrix = {
            {CRL_CALL_ANALYZE, A->rows, A->type, A->base, A->symmetry, A->triangle}};
        signature = of_matrix;
        status = crl_open_share(s, &s->input_share);
    }
    CRL_TRY(
        crl_agree_on_call(s, status, signature, "order, type, base and symmetry of the matrix"));
    caracal_matrix whole;
    void *arrays[6] = {NULL, NULL, NULL, NULL, NULL, NULL};
    status = crl_gather_matrix(s, A, &whole, arrays);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(
            s, crl_is_lead(s) ? crl_analyze_gathered(s, A, &whole, has_order, order) : CARACAL_OK);
    }
    for (int i = 0; i < CRL_COUNT_OF(arrays); i++) {
        crl_free(&s->mem, arrays[i]);
    }
    return status;
}

/* ---- Factoring and solving ---- */

CRL_INTERNAL int64_t crl_own_count(const caracal_solver *s, const int64_t *first, int64_t all) {
    return first ? first[s->member + 1] - first[s->member] : all;
}

CRL_INTERNAL caracal_status crl_factor_among_ranks(caracal_solver *s, const caracal_dense *view) {
    const int64_t *first = s->first_entry_of_rank;
    caracal_dense values = caracal_columns(CARACAL_DOUBLE, 0, 1, NULL);
    caracal_status status = crl_check_column(
        "the array of values", view, (int32_t)crl_own_count(s, first, 0), &values, &s->message);
    crl_signature signature = {{CRL_CALL_FACTOR, values.type}};
    CRL_TRY(crl_agree_on_call(s, status, signature, "value type"));

    status = crl_gather_view(s, first, &values);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(s, crl_is_lead(s) ? crl_factor(s, &values) : CARACAL_OK);
    }
    crl_free(&s->mem, values.values);
    return status;
}

static caracal_status crl_scatter_solution(caracal_solver *s, const caracal_dense *all,
                                           const caracal_dense *x) {
    caracal_status status = CARACAL_OK;
    for (int64_t c = 0; c < x->cols; c++) {
        caracal_dense from = crl_some_columns(all, c, 1);
        caracal_dense to = crl_some_columns(x, c, 1);
        CRL_TRY(crl_move_shares(s, s->first_row_of_rank, crl_value_bytes(x->type), from.values, 0));
        if (status == CARACAL_OK) {
            status = crl_deliver_column(s, &to, &from);
        }
    }
    return crl_team_agree(&s->team, status, &s->message);
}

CRL_INTERNAL caracal_status crl_solve_among_ranks(caracal_solver *s, int op, const caracal_dense *B,
                                                  const caracal_dense *X) {
    caracal_dense b = caracal_columns(CARACAL_DOUBLE, 0, 0, NULL);
    caracal_dense x = b;
    int64_t rows = crl_own_count(s, s->first_row_of_rank, 0);
    caracal_status status = crl_is_lead(s) && !s->numeric.is_factored
                                ? crl_no_factors(s)
                                : crl_check_operands(s, op, B, X, rows, &b, &x);
    crl_signature signature = {{CRL_CALL_SOLVE, op, b.type, b.cols}};
    CRL_TRY(crl_agree_on_call(s, status, signature, "operation, type and number of columns"));
    status = crl_gather_view(s, s->first_row_of_rank, &b);
    if (status == CARACAL_OK) {
        status = crl_conclude_call(s, crl_is_lead(s) ? crl_solve(s, op, &b, &b) : CARACAL_OK);
    }
    if (status >= CARACAL_OK) {
        crl_message verdict = s->message;
        caracal_status delivered = crl_scatter_solution(s, &b, &x);
        s->message = delivered == CARACAL_OK ? verdict : s->message;
        status = delivered == CARACAL_OK ? status : delivered;
    }
    crl_free(&s->mem, b.values);
    return status;
}
