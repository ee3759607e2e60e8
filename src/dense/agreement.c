/* Keeping ranks in step: whatever decides what a rank does next, all of them know. */
#include "dense.h"

enum { CRL_MOST_MATCHED = 8 };

CRL_INTERNAL caracal_status crl_dense_agree(caracal_dense_lu *lu, caracal_status status) {
    if (status != CARACAL_OK) {
        crl_end_call(&lu->context, status); /* gives it words, if it has none */
    }
    return crl_team_agree(&lu->team, status, &lu->context.message);
}

CRL_INTERNAL caracal_status crl_dense_settle(caracal_dense_lu *lu, caracal_status status) {
    crl_message later;
    crl_message *message = &lu->context.message;
    for (int32_t local = 0; local < lu->team.locals; local++) {
        caracal_status enqueued =
            lu->kernels->finish(lu->kernel_state[local], status == CARACAL_OK ? message : &later);
        status = status == CARACAL_OK ? enqueued : status;
    }
    caracal_status ran = crl_team_wait(&lu->team, 1, status == CARACAL_OK ? message : &later);
    return crl_dense_agree(lu, status == CARACAL_OK ? ran : status);
}

CRL_INTERNAL caracal_status crl_match_ranks(caracal_dense_lu *lu, const double *numbers, int count,
                                            const char *what) {
    crl_message *message = &lu->context.message;
    double first[CRL_MOST_MATCHED];
    size_t bytes = (size_t)count * sizeof *numbers;
    memcpy(first, numbers, bytes);
    caracal_status status = crl_team_broadcast(&lu->team, 0, first, bytes, message);
    for (int i = 0; status == CARACAL_OK && i < count; i++) {
        if (first[i] != numbers[i]) {
            status = crl_fail(message, CARACAL_INVALID_INPUT, "%s differs from rank 0's", what);
        }
    }
    return crl_dense_agree(lu, status);
}

CRL_INTERNAL caracal_status crl_share_entries(caracal_dense_lu *lu, int32_t member,
                                              crl_local_array from, int32_t count, void *entries) {
    int is_local = crl_is_local(&lu->team, member);
    CRL_TRY(crl_dense_agree(lu, is_local ? crl_read_entries(lu, member, from, count, entries)
                                         : CARACAL_OK));
    return crl_team_broadcast(&lu->team, member, entries,
                              (size_t)count * crl_value_bytes(lu->layout.type),
                              &lu->context.message);
}

static void crl_merge_maxima(void *words, const void *more, int count) {
    uint64_t *largest = (uint64_t *)words;
    for (int i = 0; i < count; i++) {
        largest[i] = CRL_MAX(largest[i], ((const uint64_t *)more)[i]);
    }
}

CRL_INTERNAL caracal_status crl_gather_maxima(caracal_dense_lu *lu, crl_maxima_reader *read,
                                              void *words, int count) {
    const crl_team *team = &lu->team;
    crl_message *message = &lu->context.message;
    size_t bytes = (size_t)count * sizeof(uint64_t);
    uint64_t more[CRL_MOST_MAXIMA];
    caracal_status status = CARACAL_OK;
    for (int32_t local = 0; status == CARACAL_OK && local < team->locals; local++) {
        memset(more, 0, bytes);
        status = read(lu, team->first_local + local, more, bytes);
        crl_merge_maxima(words, more, count);
    }
    CRL_TRY(crl_dense_agree(lu, status));
    if (team->has_ranks && team->first_local > 0) {
        CRL_TRY(crl_team_send(team, 0, words, bytes, message));
    }
    for (int32_t rank = team->locals; team->first_local == 0 && rank < team->members; rank++) {
        CRL_TRY(crl_team_receive(team, rank, more, bytes, message));
        crl_merge_maxima(words, more, count);
    }
    return crl_team_broadcast(team, 0, words, bytes, message);
}
