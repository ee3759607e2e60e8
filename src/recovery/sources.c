/* Voltage sources in a floating network. A source fixes the difference of two nodes. So the nodes
 * that sources tie together are eliminated as one, their leader, from which each has an offset. */
#include "links.h"

/* The entry of the row in that node's column, which the row must have. */
static crl_number crl_entry_between(const crl_links *links, int32_t row, int32_t column) {
    int32_t p = crl_row_of_node(links, row).first;
    while (crl_far_node(links, p) != column) {
        p++;
    }
    return crl_linking_entry(links, p);
}

static int32_t crl_other_end(const crl_links *links, int32_t source, int32_t end) {
    int32_t p = crl_row_of_node(links, source).first;
    while (!crl_is_link(links, source, p) || crl_far_node(links, p) == end) {
        p++;
    }
    return crl_far_node(links, p);
}

/* ---- The order of the elimination ---- */

/* Lists the leader at that place, and then each source with the end that it leads to. Returns the
 * place after them all, or -1 if the sources form a loop. */
static int32_t crl_list_tied_nodes(const crl_links *links, int32_t leader, int32_t first) {
    int32_t end = first;
    links->order[end++] = leader;
    links->place[leader] = first;
    for (int32_t next = first; next < end; next += 2) {
        int32_t node = links->order[next];
        crl_entry_range row = crl_row_of_node(links, node);
        for (int32_t p = row.first; p < row.end && crl_part_of_node(links, node)->floats; p++) {
            int32_t source = crl_far_node(links, p);
            if (!crl_is_link(links, node, p) || !links->is_source[source] ||
                links->place[source] >= 0) {
                continue;
            }
            int32_t other = crl_other_end(links, source, node);
            if (links->place[other] >= 0) {
                return -1;
            }
            links->order[end++] = source;
            links->order[end++] = other;
            links->place[source] = first;
            links->place[other] = first;
        }
    }
    return end;
}

/* Returns the stiffest of the nodes that are listed there, and takes them off the list. Offsets
 * then drive no currents through its links, which would drown the others. */
static int32_t crl_choose_leader(const crl_links *links, int32_t first, int32_t end) {
    int32_t leader = links->order[first];
    for (int32_t next = first; next < end; next++) {
        int32_t node = links->order[next];
        leader = links->stiffness[node] > links->stiffness[leader] ? node : leader;
        links->place[node] = -1;
    }
    return leader;
}

CRL_INTERNAL int crl_order_nodes(const crl_links *links) {
    int32_t head = 0;
    int32_t tail = links->system->n;
    crl_fill(links->place, tail, -1);
    for (int32_t index = 0; index < links->parts; index++) {
        int32_t size = crl_list_tied_nodes(links, links->part[index].stiffest, 0);
        if (size < 0) {
            return 0;
        }
        tail -= size;
        crl_list_tied_nodes(links, crl_choose_leader(links, 0, size), tail);
    }
    for (int32_t column = 0; column < links->system->n; column++) {
        int32_t node = links->node_of_column[column];
        if (links->place[node] >= 0 || crl_is_floating_source(links, node)) {
            continue;
        }
        int32_t end = crl_list_tied_nodes(links, node, head);
        if (end < 0) {
            return 0;
        }
        head = crl_list_tied_nodes(links, crl_choose_leader(links, head, end), head);
    }
    return 1;
}

/* ---- A right-hand side ---- */

CRL_INTERNAL void crl_find_offsets(const crl_links *links) {
    memset(links->x, 0, (size_t)links->system->n * sizeof *links->x);
    for (int32_t next = 0; next < links->system->n; next++) {
        int32_t source = links->order[next];
        if (crl_is_floating_source(links, source)) {
            int32_t to = links->order[next + 1];
            int32_t from = crl_other_end(links, source, to);
            crl_number voltage =
                crl_number_quotient(links->b[source], crl_entry_between(links, source, to));
            links->x[to] = crl_number_sum(links->x[from], voltage);
        }
    }
}

CRL_INTERNAL crl_number crl_current_left(const crl_links *links, int32_t node, crl_number load) {
    crl_entry_range row = crl_row_of_node(links, node);
    for (int32_t p = row.first; p < row.end; p++) {
        int32_t other = crl_far_node(links, p);
        crl_number own = crl_number_scaled(links->x[node], links->is_source[other] ? 0 : -1);
        load = crl_number_less(load, crl_linking_entry(links, p),
                               crl_number_sum(links->x[other], own));
    }
    return load;
}

/* A source takes what is left at the end that it leads to, once the later ones have theirs. */
CRL_INTERNAL void crl_find_currents(const crl_links *links) {
    for (int32_t next = links->system->n - 1; next >= 0; next--) {
        int32_t source = links->order[next];
        if (crl_is_floating_source(links, source)) {
            int32_t to = links->order[next + 1];
            links->x[source] = crl_number_quotient(crl_current_left(links, to, links->b[to]),
                                                   crl_entry_between(links, to, source));
        }
    }
}
