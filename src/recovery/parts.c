/* Finds the parts of A, and which of them are floating networks. */
#include "links.h"

/* A link and its mirror may differ by this many epsilons, once both have their weights. */
#define CRL_ROUNDING_OF_MIRROR 16

/* A part's first node has a stiffness near 1. Along a chain with a drift it can leave the range. */
#define CRL_MOST_STIFFNESS 1e100

/* A breadth-first search. Arrays go by node, unless they say otherwise. */
typedef struct crl_part_search {
    crl_links *links;
    int32_t *node_of_row; /* in pivot order */
    int32_t queued;       /* in `by_distance` */
    int32_t *stack;
    uint8_t *is_joined;   /* to its part's first node, by links that are not lost */
    int32_t *mirrored_by; /* the last node in whose column it has an entry */
    int32_t *mirror;      /* that entry, among the columns' */
    crl_number bias;      /* of the part in hand: the sum of its rows' sums, each over its size */
} crl_part_search;

static void crl_add_node(crl_part_search *s, int32_t node, crl_number weight) {
    s->links->part_of_node[node] = s->links->parts - 1;
    s->links->weight[node] = weight;
    s->links->by_distance[s->queued++] = node;
}

static crl_number crl_entry_of_column(const crl_links *links, int32_t p) {
    return crl_entry_of_lines(&links->system->lines[!links->side], links->type, links->values, p);
}

static crl_entry_range crl_column_of_node(const crl_links *links, int32_t node) {
    const int32_t *start = links->system->lines[!links->side].start;
    int32_t column = links->system->place[!links->side][node];
    crl_entry_range range = {start[column], start[column + 1]};
    return range;
}

static int32_t crl_node_in_column(const crl_part_search *s, int32_t p) {
    return s->node_of_row[s->links->system->lines[!s->links->side].index[p]];
}

/* Follows entry p of the node's row. Returns whether it has an equal mirror, and is a positive link
 * or else joins a source to a node. */
static int crl_follow_entry(crl_part_search *s, int32_t node, int32_t p) {
    const crl_links *links = s->links;
    int32_t other = crl_far_node(links, p);
    int has_mirror = s->mirrored_by[other] == node;
    crl_number mirror =
        has_mirror ? crl_entry_of_column(links, s->mirror[other]) : crl_number_of(1, 0);
    crl_number term = crl_number_product(links->weight[node], crl_linking_entry(links, p));
    if (links->part_of_node[other] < 0) {
        crl_number ratio = crl_number_quotient(crl_linking_entry(links, p), mirror);
        crl_add_node(s, other, crl_number_product(links->weight[node], ratio));
    }
    double asymmetry = crl_number_size(crl_number_less(term, links->weight[other], mirror));
    double rounding = CRL_ROUNDING_OF_MIRROR * crl_epsilon(links->type) * crl_number_size(term);
    int sources = links->is_source[node] + links->is_source[other];
    return has_mirror && asymmetry <= rounding && (sources == 0 ? term.re < 0 : sources == 1);
}

static void crl_follow_entries(crl_part_search *s, int32_t node) {
    const crl_links *links = s->links;
    crl_linked_part *part = crl_part_of_node(links, node);
    crl_entry_range row = crl_row_of_node(links, node);
    crl_entry_range column = crl_column_of_node(links, node);
    for (int32_t p = column.first; p < column.end; p++) {
        if (crl_number_size(crl_entry_of_column(links, p)) != 0) {
            s->mirrored_by[crl_node_in_column(s, p)] = node;
            s->mirror[crl_node_in_column(s, p)] = p;
        }
    }
    for (int32_t p = row.first; p < row.end; p++) {
        if (!crl_is_link(links, node, p)) {
            continue;
        }
        if (part->floats) {
            part->floats = crl_follow_entry(s, node, p);
        } else if (links->part_of_node[crl_far_node(links, p)] < 0) {
            crl_add_node(s, crl_far_node(links, p), crl_number_of(1, 0));
        }
    }
    /* These entries have no mirror, which their own rows will show. */
    for (int32_t p = column.first; p < column.end; p++) {
        int32_t other = crl_node_in_column(s, p);
        if (s->mirrored_by[other] == node && links->part_of_node[other] < 0) {
            crl_add_node(s, other, crl_number_of(1, 0));
        }
    }
}

static void crl_measure_linked_row(crl_part_search *s, int32_t node) {
    const crl_links *links = s->links;
    crl_linked_part *part = crl_part_of_node(links, node);
    crl_node_line row = crl_row_without_sources(links, node);
    part->floats &= crl_line_floats(&row, links->type);
    part->has_sources |= links->is_source[node];
    if (links->is_source[node]) {
        return;
    }
    double stiffness = crl_number_size(links->weight[node]) * row.total.terms;
    crl_number sum = crl_number_product(links->weight[node], crl_sum_of_line(&row));
    links->stiffness[node] = stiffness;
    part->floats &= stiffness < CRL_MOST_STIFFNESS && stiffness > 1 / CRL_MOST_STIFFNESS;
    part->stiffest = stiffness > links->stiffness[part->stiffest] ? node : part->stiffest;
    s->bias = crl_number_sum(s->bias, crl_number_scaled(sum, 1 / stiffness));
}

static void crl_classify_row(const crl_links *links, int32_t node) {
    crl_entry_range row = crl_row_of_node(links, node);
    int32_t entries = 0;
    int32_t off_diagonal = 0;
    links->row_size[node] = 0;
    for (int32_t p = row.first; p < row.end; p++) {
        double size = crl_number_abs(crl_linking_entry(links, p));
        links->row_size[node] += size;
        entries += size != 0;
        off_diagonal += size != 0 && crl_far_node(links, p) != node;
    }
    links->is_source[node] = entries == 2 && off_diagonal == 2;
}

/* Counts the nodes that the first reaches without a link that is lost in the rounding of both its
 * rows. */
static int32_t crl_count_joined_nodes(const crl_part_search *s, int32_t first) {
    const crl_links *links = s->links;
    int32_t joined = 0;
    int32_t stacked = 0;
    s->stack[stacked++] = first;
    s->is_joined[first] = 1;
    for (; stacked > 0; joined++) {
        int32_t node = s->stack[--stacked];
        crl_entry_range row = crl_row_of_node(links, node);
        for (int32_t p = row.first; p < row.end; p++) {
            int32_t other = crl_far_node(links, p);
            crl_number link = crl_number_product(links->weight[node], crl_linking_entry(links, p));
            double stiffness = fmin(links->stiffness[node], links->stiffness[other]);
            if (!s->is_joined[other] &&
                crl_number_size(link) > crl_epsilon(links->type) * stiffness) {
                s->is_joined[other] = 1;
                s->stack[stacked++] = other;
            }
        }
    }
    return joined;
}

static void crl_trace_part(crl_part_search *s, int32_t first) {
    crl_links *links = s->links;
    crl_linked_part *part = &links->part[links->parts++];
    int32_t start = s->queued;
    s->bias = crl_number_of(0, 0);
    memset(part, 0, sizeof *part);
    part->floats = !links->is_source[first];
    part->stiffest = first;
    crl_add_node(s, first, crl_unit_weight(links, first));
    for (int32_t next = start; next < s->queued; next++) {
        if (part->floats) {
            crl_measure_linked_row(s, links->by_distance[next]);
        }
        crl_follow_entries(s, links->by_distance[next]);
    }
    double bias = crl_number_size(s->bias) / (s->queued - start);
    part->floats &= bias < CRL_MOST_BIAS * crl_epsilon(links->type);
    part->hangs_by_lost_links =
        part->floats && crl_count_joined_nodes(s, first) < s->queued - start;
    links->floating_parts += part->floats;
}

static void crl_search_parts(crl_part_search *s) {
    crl_links *links = s->links;
    int32_t n = links->system->n;
    for (int32_t node = 0; node < n; node++) {
        s->node_of_row[links->system->place[links->side][node]] = node;
        links->node_of_column[links->system->place[!links->side][node]] = node;
    }
    for (int32_t node = 0; node < n; node++) {
        crl_classify_row(links, node);
    }
    crl_fill(links->part_of_node, n, -1);
    crl_fill(s->mirrored_by, n, -1);
    /* A source has no diagonal entry to take the first weight from. */
    for (int takes_sources = 0; takes_sources <= 1; takes_sources++) {
        for (int32_t node = 0; node < n; node++) {
            if (links->part_of_node[node] < 0 && links->is_source[node] == takes_sources) {
                crl_trace_part(s, node);
            }
        }
    }
}

static caracal_status crl_find_parts(const crl_memory *mem, crl_links *links) {
    int32_t n = links->system->n;
    crl_part_search s = {links, NULL, 0, NULL, NULL, NULL, NULL, {0, 0}};
    s.node_of_row = CRL_NEW(mem, int32_t, n);
    s.stack = CRL_NEW(mem, int32_t, n);
    s.is_joined = CRL_NEW_ZEROED(mem, uint8_t, n);
    s.mirrored_by = CRL_NEW(mem, int32_t, n);
    s.mirror = CRL_NEW(mem, int32_t, n);
    links->node_of_column = CRL_NEW(mem, int32_t, n);
    links->part_of_node = CRL_NEW(mem, int32_t, n);
    links->by_distance = CRL_NEW(mem, int32_t, n);
    links->weight = CRL_NEW(mem, crl_number, n);
    links->row_size = CRL_NEW(mem, double, n);
    links->stiffness = CRL_NEW_ZEROED(mem, double, n);
    links->is_source = CRL_NEW(mem, uint8_t, n);
    links->part = CRL_NEW(mem, crl_linked_part, n);
    int has_memory = s.node_of_row && s.stack && s.is_joined && links->by_distance &&
                     s.mirrored_by && s.mirror && links->node_of_column && links->part_of_node &&
                     links->weight && links->row_size && links->stiffness && links->is_source &&
                     links->part;
    if (has_memory) {
        crl_search_parts(&s);
    }
    crl_free(mem, s.node_of_row);
    crl_free(mem, s.stack);
    crl_free(mem, s.is_joined);
    crl_free(mem, s.mirrored_by);
    crl_free(mem, s.mirror);
    return has_memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_forget_links(crl_recovery *r) {
    const crl_memory *mem = &r->ctx->mem;
    crl_links *links = r->links;
    if (!links) {
        return;
    }
    crl_free_stars(mem, links);
    crl_free(mem, links->values);
    crl_free(mem, links->node_of_column);
    crl_free(mem, links->part_of_node);
    crl_free(mem, links->by_distance);
    crl_free(mem, links->weight);
    crl_free(mem, links->row_size);
    crl_free(mem, links->stiffness);
    crl_free(mem, links->is_source);
    crl_free(mem, links->part);
    crl_free(mem, links->class_of_node);
    crl_free(mem, links->classes);
    crl_free(mem, links);
    r->links = NULL;
}

CRL_INTERNAL caracal_status crl_need_links(crl_recovery *r, int side) {
    crl_factors *f = r->factors;
    if (r->links && r->links->side == side) {
        return CARACAL_OK;
    }
    crl_forget_links(r);
    CRL_TRY(crl_need_columns(r->ctx, f));
    crl_links *links = CRL_NEW_ZEROED(&r->ctx->mem, crl_links, 1);
    if (!links) {
        return CARACAL_OUT_OF_MEMORY;
    }
    r->links = links;
    links->system = &f->system;
    links->side = side;
    links->type = f->type;
    caracal_status status = crl_read_matrix(r->ctx, f, 0, &links->values);
    status = status == CARACAL_OK ? crl_find_parts(&r->ctx->mem, links) : status;
    status = status == CARACAL_OK ? crl_find_classes(&r->ctx->mem, links) : status;
    if (status != CARACAL_OK) {
        crl_forget_links(r);
    }
    return status;
}
