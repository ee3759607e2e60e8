/* The classes of op(A), whose lines tell whether they are held or float. That takes no symmetry and
 * no weights.
 *
 * A class is a strong component of the entries that are not negligible. So the classes are the
 * diagonal blocks of a triangular form, and A is singular if one of them is.
 *
 * - A class floats if all its rows sum to zero, or all its columns do. The entries that couple it
 *   to others do not count in those sums.
 * - It is held if each diagonal entry outweighs the rest of its row, and one clearly outweighs the
 *   rest within the class; or if the same is true of the columns (Shivakumar and Chew, 1974).
 *   Links with phases of their own outweigh their sum. But a complex symmetric matrix is regular
 *   if its real part is definite, after any turn of all entries. So that part may stand in for it.
 * - If it floats by its rows and its links are positive, it is a Markov chain's. All its weights
 *   then have one sign, however slight they are (Perron and Frobenius). Unless another class feeds
 *   it, loads of one sign on it have no solution. */
#include "links.h"

#include "../../ordering/components.h"
#include "../input/symmetry.h"
#include "../verdict/grounding.h"

/* A complex load has the sign of another if the cosine between them exceeds this. */
#define CRL_SAME_SIGN 0.1

static double crl_negligible_at_node(const crl_links *links, int32_t node) {
    crl_entry_range row = crl_row_of_node(links, node);
    return crl_negligible_in_line(row.end - row.first, links->row_size[node],
                                  crl_epsilon(links->type));
}

static void crl_list_strong_entries(const crl_links *links, crl_pattern *strong) {
    int64_t count = 0;
    for (int32_t node = 0; node < strong->n; node++) {
        crl_entry_range row = crl_row_of_node(links, node);
        double negligible = crl_negligible_at_node(links, node);
        strong->start[node] = count;
        for (int32_t p = row.first; p < row.end; p++) {
            if (crl_number_abs(crl_linking_entry(links, p)) > negligible) {
                strong->index[count++] = crl_far_node(links, p);
            }
        }
    }
    strong->start[strong->n] = count;
}

/* The lines of a node within its class. */
typedef struct crl_class_lines {
    crl_node_line line[CRL_NODE_LINES];
    double couplings[CRL_NODE_LINES]; /* the size of the entries that they leave out */
} crl_class_lines;

/* The factors may be LU even so, for the sake of earlier values. */
static int crl_has_symmetric_links(const crl_links *links) {
    uint64_t asymmetry = 0;
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_entry_range row = crl_row_of_node(links, node);
        for (int32_t p = row.first; p < row.end; p++) {
            asymmetry +=
                crl_asymmetry_of(node, crl_far_node(links, p), crl_linking_entry(links, p), 0);
        }
    }
    return asymmetry == 0;
}

/* A turn that leaves a clear real part in every entry, and a positive one on the diagonal; or 0. */
static crl_number crl_turn_to_real_part(const crl_links *links) {
    crl_number turn = crl_number_of(0, 0);
    for (int32_t node = 0; node < links->system->n; node++) {
        turn = crl_number_sum(turn, crl_number_sign(crl_unit_weight(links, node)));
    }
    turn = crl_number_sign(turn);
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_entry_range row = crl_row_of_node(links, node);
        for (int32_t p = row.first; p < row.end; p++) {
            crl_number entry = crl_number_product(crl_linking_entry(links, p), turn);
            double part = crl_far_node(links, p) == node ? entry.re : fabs(entry.re);
            if (part < CRL_SAME_SIGN * crl_number_abs(entry)) {
                return crl_number_of(0, 0);
            }
        }
    }
    return turn;
}

/* Adds the entries of the node's row to their rows and columns, but for the couplings. Unless
 * `turn` is NULL, their real parts after it make the surplus. */
static void crl_spread_row(const crl_links *links, int32_t node, const crl_number *turn,
                           crl_class_lines *lines) {
    crl_class *own = crl_class_of_node(links, node);
    crl_entry_range row = crl_row_of_node(links, node);
    crl_number weight = crl_unit_weight(links, node);
    double negligible = crl_negligible_at_node(links, node);
    for (int32_t p = row.first; p < row.end; p++) {
        crl_number entry = crl_linking_entry(links, p);
        int32_t other = crl_far_node(links, p);
        int leads_out = crl_class_of_node(links, other) != own;
        if (leads_out && crl_number_abs(entry) > negligible) {
            lines[node].couplings[CRL_ROW_OF_NODE] += crl_number_abs(entry);
            lines[other].couplings[CRL_COLUMN_OF_NODE] += crl_number_abs(entry);
        } else {
            double size = turn ? fabs(crl_number_product(entry, *turn).re) : crl_number_abs(entry);
            crl_add_to_node_line(&lines[node].line[CRL_ROW_OF_NODE], entry, size, other == node);
            crl_add_to_node_line(&lines[other].line[CRL_COLUMN_OF_NODE], entry, size,
                                 other == node);
        }
        if (crl_is_link(links, node, p)) {
            crl_number link = crl_number_product(entry, weight);
            int is_positive = fabs(link.im) < -4 * crl_epsilon(links->type) * link.re;
            own->is_no_chain |= leads_out || !is_positive;
        }
    }
}

static void crl_add_to_class(const crl_links *links, int32_t node, const crl_class_lines *lines) {
    crl_class *own = crl_class_of_node(links, node);
    double epsilon = crl_epsilon(links->type);
    for (int kind = 0; kind < CRL_NODE_LINES; kind++) {
        const crl_node_line *line = &lines->line[kind];
        double couplings = lines->couplings[kind];
        double size = line->total.terms + couplings;
        double negligible = crl_negligible_in_line(line->entries, line->total.terms, epsilon);
        own->is_coupled |= couplings != 0;
        own->has_sum[kind] |= !(crl_number_abs(crl_sum_of_line(line)) <= negligible);
        own->has_surplus[kind] |=
            line->surplus > crl_negligible_in_line(line->entries, size, epsilon);
        own->has_deficit[kind] |=
            !(line->surplus - couplings >= -CRL_ROUNDING_OF_PART * epsilon * size);
    }
    const crl_node_line *row = &lines->line[CRL_ROW_OF_NODE];
    crl_number sign = crl_number_sign(crl_unit_weight(links, node));
    own->is_no_chain |= !crl_line_floats(row, links->type);
    own->bias += crl_number_product(crl_sum_of_line(row), sign).re / row->total.terms;
    own->nodes++;
}

static void crl_classify_nodes(crl_links *links, const crl_number *turn, crl_class_lines *lines) {
    memset(lines, 0, (size_t)links->system->n * sizeof *lines);
    memset(links->classes, 0, (size_t)links->class_count * sizeof *links->classes);
    memset(links->has_deficit, 0, sizeof links->has_deficit);
    links->floating_classes = 0;
    links->held_classes = 0;
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_spread_row(links, node, turn, lines);
    }
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_add_to_class(links, node, &lines[node]);
    }
    for (int32_t index = 0; index < links->class_count; index++) {
        crl_class *each = &links->classes[index];
        double most_bias = CRL_MOST_BIAS * crl_epsilon(links->type) * each->nodes;
        each->is_no_chain |= !(fabs(each->bias) < most_bias);
        links->floating_classes += crl_class_floats(each);
        links->held_classes += crl_class_is_held(each);
        links->has_deficit[CRL_ROW_OF_NODE] |= each->has_deficit[CRL_ROW_OF_NODE];
        links->has_deficit[CRL_COLUMN_OF_NODE] |= each->has_deficit[CRL_COLUMN_OF_NODE];
    }
}

CRL_INTERNAL caracal_status crl_find_classes(const crl_memory *mem, crl_links *links) {
    int32_t n = links->system->n;
    crl_pattern strong = {n, CRL_NEW(mem, int64_t, n + (int64_t)1),
                          CRL_NEW(mem, int32_t, links->system->entries)};
    int32_t *own_row = CRL_NEW(mem, int32_t, n);
    links->class_of_node = CRL_NEW(mem, int32_t, n);
    links->class_count = -1;
    if (strong.start && strong.index && own_row && links->class_of_node) {
        for (int32_t node = 0; node < n; node++) {
            own_row[node] = node;
        }
        crl_list_strong_entries(links, &strong);
        links->class_count = crl_strong_components(mem, &strong, own_row, links->class_of_node);
    }
    crl_free(mem, strong.start);
    crl_free(mem, strong.index);
    crl_free(mem, own_row);
    if (links->class_count >= 0) {
        links->classes = CRL_NEW(mem, crl_class, links->class_count);
    }
    crl_class_lines *lines = links->classes ? CRL_NEW(mem, crl_class_lines, n) : NULL;
    if (!lines) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_classify_nodes(links, NULL, lines);
    if (crl_is_complex(links->type) && !crl_is_dominant(links) && crl_has_symmetric_links(links)) {
        crl_number turn = crl_turn_to_real_part(links);
        if (crl_number_size(turn) != 0) {
            crl_classify_nodes(links, &turn, lines);
        }
    }
    crl_free(mem, lines);
    return CARACAL_OK;
}

CRL_INTERNAL int crl_has_one_signed_class(const crl_links *links, const crl_climb *climb,
                                          double faint) {
    for (int32_t index = 0; index < links->class_count; index++) {
        links->classes[index].sign = crl_number_of(0, 0);
        links->classes[index].has_both_signs = 0;
        links->classes[index].has_clear_load = 0;
    }
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_class *own = crl_class_of_node(links, node);
        crl_number load = crl_value_at_node(climb, &climb->b, node);
        if (own->is_no_chain || crl_number_size(load) == 0) {
            continue;
        }
        crl_number sign = crl_number_product(crl_number_sign(load),
                                             crl_number_sign(crl_unit_weight(links, node)));
        own->sign = crl_number_size(own->sign) == 0 ? crl_number_conjugate(sign) : own->sign;
        own->has_both_signs |= !(crl_number_product(sign, own->sign).re > CRL_SAME_SIGN);
        own->has_clear_load |= crl_number_abs(load) > faint * links->row_size[node];
    }
    for (int32_t index = 0; index < links->class_count; index++) {
        if (links->classes[index].has_clear_load && !links->classes[index].has_both_signs) {
            return 1;
        }
    }
    return 0;
}
