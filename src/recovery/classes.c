/* The floating classes of op(A), which need no symmetry and no weights.
 *
 * A class is a strong component of the entries that are not negligible. It floats if none leads out
 * of it and all its rows sum to zero, since a vector of ones on it then shows that A is singular.
 * If its links are also positive it is a Markov chain's, and all its weights have one sign, however
 * slight they are (Perron and Frobenius). Loads of one sign on it have no solution. */
#include "links.h"

#include "../../ordering/components.h"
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

static void crl_add_to_class(const crl_links *links, int32_t node) {
    crl_class *own = &links->classes[links->class_of_node[node]];
    crl_entry_range row = crl_row_of_node(links, node);
    crl_number weight = crl_unit_weight(links, node);
    double negligible = crl_negligible_at_node(links, node);
    double epsilon = crl_epsilon(links->type);
    crl_line_product total = {{0, 0}, {0, 0}, 0};
    int32_t terms = 0;
    for (int32_t p = row.first; p < row.end; p++) {
        crl_number entry = crl_linking_entry(links, p);
        crl_add_twofold_term(&total, entry, crl_number_of(1, 0));
        terms += crl_number_size(entry) != 0;
        if (crl_is_link(links, node, p)) {
            crl_number link = crl_number_product(entry, weight);
            int leads_out = &links->classes[links->class_of_node[crl_far_node(links, p)]] != own;
            own->is_held |= leads_out && crl_number_abs(entry) > negligible;
            own->is_no_chain |= leads_out || !(fabs(link.im) < -4 * epsilon * link.re);
        }
    }
    crl_number sum = crl_remainder_of(crl_number_of(0, 0), &total, 1);
    own->is_held |= crl_number_abs(sum) > negligible;
    own->is_no_chain |= crl_number_size(sum) > epsilon * total.terms * crl_epsilons_of_sum(terms);
    own->bias += crl_number_product(sum, crl_number_sign(weight)).re / total.terms;
    own->nodes++;
}

static void crl_classify_nodes(crl_links *links) {
    for (int32_t node = 0; node < links->system->n; node++) {
        crl_add_to_class(links, node);
    }
    for (int32_t index = 0; index < links->class_count; index++) {
        crl_class *each = &links->classes[index];
        double most_bias = CRL_MOST_BIAS * crl_epsilon(links->type) * each->nodes;
        each->is_no_chain |= each->is_held || !(fabs(each->bias) < most_bias);
        links->floating_classes += !each->is_held;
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
        links->classes = CRL_NEW_ZEROED(mem, crl_class, links->class_count);
    }
    if (!links->classes) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_classify_nodes(links);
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
        crl_class *own = &links->classes[links->class_of_node[node]];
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
