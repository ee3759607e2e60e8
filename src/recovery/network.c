/* Networks, whose structure shows whether b has a solution where no probe can.
 *
 * A long rod of floats is within a few roundings of a singular matrix, whether it is held or not.
 * But its class tells. In a network each class is held, or else floats by itself with rows and
 * columns that sum to zero. The loads on each of those must sum to zero too. */
#include "links.h"

/* A floating class's x is of use if rounding diverts no more than this share of its flow. */
#define CRL_MOST_LEAK 0.25

static int crl_floats_evenly(const crl_class *each) {
    return !each->is_coupled && !each->has_sum[CRL_ROW_OF_NODE] &&
           !each->has_sum[CRL_COLUMN_OF_NODE];
}

/* Nodes come in order of distance. The loads on those so far flow on to the later ones, less what
 * leaks from rows that do not quite sum to zero. */
static void crl_follow_flows(const crl_links *links, const crl_climb *climb) {
    for (int32_t index = 0; index < links->class_count; index++) {
        memset(&links->classes[index].flow, 0, sizeof(crl_class_flow));
    }
    for (int32_t next = 0; next < links->system->n; next++) {
        int32_t node = links->by_distance[next];
        crl_class_flow *flow = &crl_class_of_node(links, node)->flow;
        crl_node_line row = crl_row_without_sources(links, node);
        crl_number x = crl_value_at_node(climb, &climb->candidate, node);
        crl_add_to_total(&flow->loads, crl_value_at_node(climb, &climb->b, node));
        flow->leak = crl_number_plus(flow->leak, crl_sum_of_line(&row), x);
        flow->most = fmax(flow->most, crl_number_size(flow->loads.sum));
        flow->most_leak = crl_larger_error(flow->most_leak, crl_number_size(flow->leak));
    }
}

static int crl_carries_loads(const crl_class_flow *flow, int type) {
    double imbalance = crl_number_size(flow->loads.sum);
    return imbalance <= crl_slight_imbalance(type) * flow->loads.size &&
           flow->most_leak + imbalance <= CRL_MOST_LEAK * flow->most;
}

/* The weights have no last word here, since they take a held class with a drift for a null part. */
CRL_INTERNAL int crl_may_be_network(const crl_factors *f, const crl_column_state *state) {
    int has_digits = crl_is_widened(f) || (!crl_is_single(f->factor_type) && state->is_moderate);
    return crl_doubts_b(state) && state->shortfall <= 1 && has_digits;
}

CRL_INTERNAL caracal_status crl_judge_network(crl_recovery *r, const crl_climb *climb,
                                              const crl_column_state *state, int *has_solution) {
    const crl_factors *f = r->factors;
    *has_solution = 0;
    if (!crl_may_be_network(f, state)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_links(r, crl_side_of_op(climb->op)));
    const crl_links *links = r->links;
    /* Any pin but a floating class's own would hold a node that is not free. The residual of a
     * moderate x would show that. */
    int has_right_pins = crl_replaced_pivots(f) == links->floating_classes &&
                         (links->class_count == 1 || state->is_moderate);
    if (!crl_is_dominant(links) || (f->reviewed.is_pinned && !has_right_pins)) {
        return CARACAL_OK;
    }
    *has_solution = 1;
    crl_follow_flows(links, climb);
    for (int32_t index = 0; index < links->class_count; index++) {
        const crl_class *each = &links->classes[index];
        *has_solution &= crl_class_is_held(each) ||
                         (crl_floats_evenly(each) && crl_carries_loads(&each->flow, links->type));
    }
    return CARACAL_OK;
}
