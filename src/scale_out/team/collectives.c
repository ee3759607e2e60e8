/* What all ranks do together in host memory, along a binomial tree of sends. */
#include "transport.h"

#include "../../verdict/verdict.h"

/* Counted from the root, the rank at `place` has its parent this far before it, and a child at each
 * smaller power of two after it. */
static int32_t crl_tree_span(int32_t place, int32_t ranks) {
    int32_t span = 1;
    while (span < ranks && (place & span) == 0) {
        span *= 2;
    }
    return span;
}

CRL_INTERNAL caracal_status crl_team_broadcast(const crl_team *team, int32_t root, void *bytes,
                                               size_t count, crl_message *message) {
    if (!team->has_ranks) {
        return CARACAL_OK;
    }
    int32_t ranks = team->members;
    int32_t place = (team->first_local - root + ranks) % ranks;
    int32_t span = crl_tree_span(place, ranks);
    if (place > 0) {
        CRL_TRY(crl_team_receive(team, (root + place - span) % ranks, bytes, count, message));
    }
    for (int32_t reach = span / 2; reach > 0; reach /= 2) {
        if (place + reach < ranks) {
            CRL_TRY(crl_team_send(team, (root + place + reach) % ranks, bytes, count, message));
        }
    }
    return CARACAL_OK;
}

/* A failure that was agreed on before names its rank already. */
static void crl_make_vote(crl_failure *vote, int32_t rank, caracal_status status,
                          const crl_message *message) {
    memset(vote, 0, sizeof *vote);
    vote->status = status;
    if (status == CARACAL_OK) {
        return;
    }
    vote->message.index = message->index;
    if (status > 0 || strncmp(message->text, "rank ", strlen("rank ")) == 0) {
        crl_fail(&vote->message, status, "%s", message->text);
    } else {
        crl_fail(&vote->message, status, "rank %d: %s", (int)rank, message->text);
    }
}

CRL_INTERNAL caracal_status crl_team_agree(const crl_team *team, caracal_status status,
                                           crl_message *message) {
    if (!team->has_ranks) {
        return status;
    }
    int32_t rank = team->first_local;
    int32_t span = crl_tree_span(rank, team->members);
    crl_failure vote;
    crl_make_vote(&vote, rank, status, message);
    for (int32_t reach = 1; reach < span && rank + reach < team->members; reach *= 2) {
        crl_failure later;
        CRL_TRY(crl_team_receive(team, rank + reach, &later, sizeof later, message));
        if (crl_is_worse(later.status, vote.status)) {
            vote = later;
        }
    }
    if (rank > 0) {
        CRL_TRY(crl_team_send(team, rank - span, &vote, sizeof vote, message));
    }
    CRL_TRY(crl_team_broadcast(team, 0, &vote, sizeof vote, message));
    if (vote.status != CARACAL_OK) {
        *message = vote.message;
    }
    return vote.status;
}
