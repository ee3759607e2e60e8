/* Networks, whose structure shows whether b has a solution where no probe can.
 *
 * A long rod of floats is within a few roundings of a singular matrix, whether it is held or not.
 * But if each diagonal entry outweighs the rest of its line, the lines tell. Nodes that are linked
 * to one with a surplus make a regular matrix (Shivakumar and Chew, 1974). The other nodes float,
 * and each part of them needs loads that sum to zero.
 *
 * Nodes are numbered as the caller's rows and columns are. */
#include "weights.h"

/* A floating part's x is of use if rounding diverts no more than this share of its flow. */
#define CRL_MOST_LEAK 0.25

typedef struct crl_node_line {
    crl_line_total total; /* whose size adds moduli */
    double surplus;       /* of the diagonal entry over the others */
    int32_t node;         /* of the line that has this index in pivot order */
    int is_reached;
} crl_node_line;

typedef struct crl_network {
    int is_network;
    int32_t grounded;       /* nodes, which come first */
    int32_t floating_parts; /* which follow one after another, each in order of distance */
    int32_t *order;
    int32_t ordered;
    uint8_t *starts_part; /* by place in the order */
    crl_node_line *line[CRL_SIDES];
} crl_network;

/* ---- Finding the structure ---- */

static double crl_rounding_of_node(const crl_node_line *line, int type) {
    return CRL_ROUNDING_OF_PART * crl_epsilon(type) * line->total.size;
}

/* Whether a link or a surplus stands clear of the line's rounding. */
static int crl_counts_in_line(const crl_node_line *line, double size, int type) {
    return size * crl_swallowed_share(type) > crl_epsilon(type) * line->total.size;
}

/* Returns whether every diagonal entry outweighs the rest of its line, but for rounding. */
static int crl_measure_nodes(const crl_factors *f, const void *values, int side, crl_network *net) {
    const crl_lines *lines = &f->system.lines[side];
    int is_dominant = 1;
    for (int32_t node = 0; node < f->system.n; node++) {
        crl_node_line *line = &net->line[side][node];
        int32_t i = f->system.place[side][node];
        net->line[side][i].node = node;
        for (int32_t p = lines->start[i]; p < lines->start[i + 1]; p++) {
            crl_number entry = crl_entry_of_lines(lines, f->type, values, p);
            double size = crl_number_abs(entry);
            line->total.sum = crl_number_sum(line->total.sum, entry);
            line->total.size += size;
            line->surplus += lines->index[p] == f->system.place[!side][node] ? size : -size;
        }
        is_dominant &= line->surplus >= -crl_rounding_of_node(line, f->type);
    }
    return is_dominant;
}

static void crl_reach_node(crl_network *net, int side, int32_t node) {
    net->line[side][node].is_reached = 1;
    net->order[net->ordered++] = node;
}

/* Appends the nodes whose lines lead to those in the order from `first` on. */
static void crl_follow_links(const crl_factors *f, const void *values, int side, crl_network *net,
                             int32_t first) {
    const crl_lines *across = &f->system.lines[!side];
    for (int32_t next = first; next < net->ordered; next++) {
        int32_t j = f->system.place[!side][net->order[next]];
        for (int32_t p = across->start[j]; p < across->start[j + 1]; p++) {
            int32_t node = net->line[side][across->index[p]].node;
            const crl_node_line *line = &net->line[side][node];
            double size = crl_number_abs(crl_entry_of_lines(across, f->type, values, p));
            if (!line->is_reached && crl_counts_in_line(line, size, f->type)) {
                crl_reach_node(net, side, node);
            }
        }
    }
}

/* A deficit counts too, since only one side need be dominant. The other must just not float. */
static void crl_find_grounded(const crl_factors *f, const void *values, int side,
                              crl_network *net) {
    net->ordered = 0;
    for (int32_t node = 0; node < f->system.n; node++) {
        const crl_node_line *line = &net->line[side][node];
        if (crl_counts_in_line(line, fabs(line->surplus), f->type)) {
            crl_reach_node(net, side, node);
        }
    }
    crl_follow_links(f, values, side, net, 0);
    net->grounded = net->ordered;
}

static int crl_node_floats(const crl_node_line *line, int type) {
    return !line->is_reached && crl_number_abs(line->total.sum) <= crl_rounding_of_node(line, type);
}

static void crl_trace_network(const crl_factors *f, const void *values, crl_network *net) {
    const crl_node_line *row = net->line[CRL_L];
    const crl_node_line *column = net->line[CRL_U];
    for (int side = 0; side < CRL_SIDES; side++) {
        net->is_network |= crl_measure_nodes(f, values, side, net);
    }
    crl_find_grounded(f, values, CRL_U, net);
    crl_find_grounded(f, values, CRL_L, net);
    for (int32_t node = 0; node < f->system.n; node++) {
        net->is_network &=
            (row[node].is_reached && column[node].is_reached) ||
            (crl_node_floats(&row[node], f->type) && crl_node_floats(&column[node], f->type));
    }
    for (int32_t node = 0; node < f->system.n; node++) {
        if (!row[node].is_reached) {
            int32_t first = net->ordered;
            net->starts_part[first] = 1;
            net->floating_parts++;
            crl_reach_node(net, CRL_L, node);
            crl_follow_links(f, values, CRL_L, net, first);
        }
    }
}

CRL_INTERNAL void crl_forget_network(crl_recovery *r) {
    const crl_memory *mem = &r->ctx->mem;
    if (r->network) {
        crl_free(mem, r->network->order);
        crl_free(mem, r->network->starts_part);
        crl_free(mem, r->network->line[CRL_L]);
        crl_free(mem, r->network->line[CRL_U]);
    }
    crl_free(mem, r->network);
    r->network = NULL;
}

static caracal_status crl_need_network(crl_recovery *r) {
    const crl_memory *mem = &r->ctx->mem;
    crl_factors *f = r->factors;
    if (r->network) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_columns(r->ctx, f));
    crl_network *net = CRL_NEW_ZEROED(mem, crl_network, 1);
    if (!net) {
        return CARACAL_OUT_OF_MEMORY;
    }
    r->network = net;
    net->order = CRL_NEW(mem, int32_t, f->system.n);
    net->starts_part = CRL_NEW_ZEROED(mem, uint8_t, f->system.n);
    net->line[CRL_L] = CRL_NEW_ZEROED(mem, crl_node_line, f->system.n);
    net->line[CRL_U] = CRL_NEW_ZEROED(mem, crl_node_line, f->system.n);
    void *values = NULL;
    caracal_status status = net->order && net->starts_part && net->line[CRL_L] && net->line[CRL_U]
                                ? crl_read_matrix(r->ctx, f, 0, &values)
                                : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_trace_network(f, values, net);
    } else {
        crl_forget_network(r);
    }
    crl_free(mem, values);
    return status;
}

/* ---- Judging a right-hand side ---- */

/* For the part that starts at that place in the order. The loads on the nodes so far flow on to the
 * later ones, less what leaks from rows that do not quite sum to zero. */
static int crl_part_carries_loads(const crl_network *net, const crl_climb *climb, int32_t first) {
    int type = climb->b.type;
    const crl_node_line *rows = net->line[climb->op == CARACAL_PLAIN ? CRL_L : CRL_U];
    crl_line_total loads = {crl_number_of(0, 0), 0};
    crl_number leak = crl_number_of(0, 0);
    double most_flow = 0;
    double most_leak = 0;
    for (int32_t k = first; k < net->ordered && (k == first || !net->starts_part[k]); k++) {
        int32_t node = net->order[k];
        crl_number sum = rows[node].total.sum;
        sum = climb->op == CARACAL_CONJUGATE_TRANSPOSE ? crl_number_conjugate(sum) : sum;
        crl_add_to_total(&loads, crl_number_at(type, climb->b.values, node));
        leak = crl_number_plus(leak, sum, crl_number_at(type, climb->candidate.values, node));
        most_flow = fmax(most_flow, crl_number_size(loads.sum));
        most_leak = crl_larger_error(most_leak, crl_number_size(leak));
    }
    return crl_number_size(loads.sum) <= crl_slight_imbalance(type) * loads.size &&
           most_leak + crl_number_size(loads.sum) <= CRL_MOST_LEAK * most_flow;
}

CRL_INTERNAL int crl_may_be_network(const crl_factors *f, const crl_column_state *state) {
    int has_digits = crl_is_widened(f) || (!crl_is_single(f->factor_type) && state->is_moderate);
    return crl_doubts_b(state) && state->shortfall <= 1 && !state->is_final && has_digits;
}

CRL_INTERNAL caracal_status crl_judge_network(crl_recovery *r, const crl_climb *climb,
                                              const crl_column_state *state, int *has_solution) {
    const crl_factors *f = r->factors;
    *has_solution = 0;
    if (!crl_may_be_network(f, state)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_need_network(r));
    const crl_network *net = r->network;
    /* Any pin but a floating part's own would hold a node that is not free. The residual
     * of a moderate x would show that. */
    int is_one_part = net->grounded == 0 && net->floating_parts == 1;
    int has_right_pins =
        crl_replaced_pivots(f) == net->floating_parts && (is_one_part || state->is_moderate);
    *has_solution = net->is_network && (!f->reviewed.is_pinned || has_right_pins);
    for (int32_t k = net->grounded; k < net->ordered && *has_solution; k++) {
        *has_solution = !net->starts_part[k] || crl_part_carries_loads(net, climb, k);
    }
    return CARACAL_OK;
}
