/* What the lead asks of its members. Every process carries a command out in the same way, and ranks
 * then agree on how it went, so that no failure leaves one of them waiting. */
#include "crew.h"

#include <stdio.h>

CRL_INTERNAL crl_command crl_command_to(int kind) {
    crl_command command;
    memset(&command, 0, sizeof command);
    command.kind = kind;
    return command;
}

/* The lead gets the least that any member has. */
static caracal_status crl_measure_members(caracal_solver *s, int64_t *available) {
    if (s->member > 0) {
        crl_forget_numeric(s);
    }
    s->machine.most_bytes = crl_available_bytes(s);
    *available = s->machine.most_bytes;
    if (s->member > 0) {
        return crl_team_send(&s->team, 0, available, sizeof *available, &s->message);
    }
    for (int32_t rank = 1; s->team.has_ranks && rank < s->team.members; rank++) {
        int64_t own = 0;
        CRL_TRY(crl_team_receive(&s->team, rank, &own, sizeof own, &s->message));
        *available = CRL_MIN(*available, own);
    }
    return CARACAL_OK;
}

/* Gives the other ranks what planning and factoring need of the lead's analysis. */
static caracal_status crl_broadcast_analysis(caracal_solver *s) {
    crl_tree *tree = &s->analysis.tree;
    crl_system *system = &s->analysis.system;
    int32_t sizes[] = {tree->count, s->member == 0 ? tree->first_row[tree->count] : 0, system->n,
                       system->entries};
    CRL_TRY(crl_team_broadcast(&s->team, 0, sizes, sizeof sizes, &s->message));
    const struct {
        int32_t **items;
        int64_t count;
    } arrays[] = {{&tree->first_pivot, sizes[0] + 1},
                  {&tree->parent, sizes[0]},
                  {&tree->first_row, sizes[0] + 1},
                  {&tree->row, sizes[1]},
                  {&tree->position_in_parent, sizes[1]},
                  {&tree->first_child, sizes[0] + 1},
                  {&tree->child, sizes[0]},
                  {&system->arrowheads.start, 2 * (int64_t)sizes[2] + 1},
                  {&system->arrowheads.target, sizes[3]}};
    caracal_status status = CARACAL_OK;
    if (s->member > 0) {
        crl_drop_analysis(s, &s->analysis, &s->analysis_share);
        status = crl_open_share(s, &s->analysis_share);
        tree->count = sizes[0];
        system->n = sizes[2];
        system->entries = sizes[3];
    }
    for (int i = 0; s->member > 0 && status == CARACAL_OK && i < CRL_COUNT_OF(arrays); i++) {
        *arrays[i].items = CRL_NEW(&s->mem, int32_t, arrays[i].count);
        status = *arrays[i].items ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_agree(s, status));
    for (int i = 0; i < CRL_COUNT_OF(arrays); i++) {
        CRL_TRY(crl_team_broadcast(&s->team, 0, *arrays[i].items,
                                   (size_t)arrays[i].count * sizeof(int32_t), &s->message));
    }
    return CARACAL_OK;
}

static caracal_status crl_carry_out(caracal_solver *s, crl_command *command) {
    switch (command->kind) {
    case CRL_COMMAND_MEASURE:
        return crl_measure_members(s, &command->request.store_bytes);
    case CRL_COMMAND_PREPARE:
        CRL_TRY(s->team.has_ranks ? crl_broadcast_analysis(s) : CARACAL_OK);
        s->is_mixed = command->is_mixed;
        command->request.target.threads = s->setup.threads;
        return crl_agree(s, crl_prepare_members(s, &command->request));
    case CRL_COMMAND_WIDEN:
        return crl_agree(s, crl_widen_members(s));
    case CRL_COMMAND_FACTOR:
        crl_run_factoring(s);
        break;
    default:
        crl_run_sweeping(s, command->width, command->side);
    }
    return s->team.has_ranks ? crl_agree(s, crl_finish_work(s, NULL)) : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_agree(caracal_solver *s, caracal_status status) {
    if (status == CARACAL_OUT_OF_MEMORY && !s->message.text[0]) {
        crl_fail(&s->message, status, "out of host memory");
    }
    return crl_team_agree(&s->team, status, &s->message);
}

CRL_INTERNAL caracal_status crl_give_command(caracal_solver *s, crl_command *command) {
    CRL_TRY(crl_team_broadcast(&s->team, 0, command, sizeof *command, &s->message));
    return crl_carry_out(s, command);
}

/* How a call ended on the lead. Its results' texts are copied, since their pointers are its own. */
typedef struct crl_ending {
    int32_t status;
    crl_message message;
    crl_results results;
    char text[CRL_LEADS_TEXTS][CRL_RESULT_TEXT_BYTES];
} crl_ending;

static caracal_status crl_share_ending(caracal_solver *s, caracal_status status) {
    crl_results own = s->results;
    const char **texts[CRL_LEADS_TEXTS] = {&s->results.ordering, &s->results.matching,
                                           &s->results.precision, &s->results.ladder_steps};
    crl_ending ending;
    memset(&ending, 0, sizeof ending);
    ending.status = status;
    ending.message = s->message;
    ending.results = s->results;
    for (int i = 0; i < CRL_LEADS_TEXTS; i++) {
        snprintf(ending.text[i], sizeof ending.text[i], "%s", *texts[i]);
    }
    CRL_TRY(crl_team_broadcast(&s->team, 0, &ending, sizeof ending, &s->message));
    s->message = ending.message;
    s->results = ending.results;
    s->results.status = own.status;
    s->results.backend = own.backend;
    s->results.device = own.device;
    s->results.peak_device_bytes = own.peak_device_bytes;
    s->results.predicted_device_bytes = own.predicted_device_bytes;
    s->results.pinned_host_bytes = own.pinned_host_bytes;
    memcpy(s->leads_text, ending.text, sizeof ending.text);
    for (int i = 0; i < CRL_LEADS_TEXTS; i++) {
        *texts[i] = s->leads_text[i];
    }
    return (caracal_status)ending.status;
}

/* A command's failure is the lead's to judge: it may well go on without. */
CRL_INTERNAL caracal_status crl_conclude_call(caracal_solver *s, caracal_status status) {
    for (;;) {
        crl_command command = crl_command_to(CRL_COMMAND_END);
        CRL_TRY(crl_team_broadcast(&s->team, 0, &command, sizeof command, &s->message));
        if (command.kind == CRL_COMMAND_END) {
            return crl_share_ending(s, status);
        }
        crl_begin_call(s);
        crl_watch_call(s, 0); /* only the lead may cancel */
        crl_carry_out(s, &command);
    }
}
