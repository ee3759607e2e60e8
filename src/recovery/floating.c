/* Whether a part floats, where nothing but the probe speaks against an x. Gains that compound make
 * singular rows too, but only a floating part has a null vector. */
#include "links.h"

/* The weights are those of the other side, so their rows are the unknowns. A held class with a
 * drift is within rounding of a floating one in other units, but is taken as it stands.
 *
 * Gains amplify loads of one size, but not loads in proportion to the terms that they have made.
 * So a part that is still amplified by the last weighing has a null vector too, though the rounding
 * in rows without weight may have kept its columns from cancelling. */
static int crl_has_null_part(const crl_weights *w, const crl_links *links, int is_last) {
    for (int32_t row = 0; row < w->system->n; row++) {
        int32_t part = w->part_of_row[row];
        if (part >= 0 && (w->part[part].is_null || is_last) && w->part[part].is_amplified &&
            !crl_class_is_held(crl_class_of_node(links, w->callers_row[row]))) {
            return 1;
        }
    }
    return 0;
}

static int crl_have_weights_overflowed(const crl_weights *w) {
    for (int32_t row = 0; row < w->system->n; row++) {
        if (!crl_is_finite(crl_number_size(crl_weight_of_row(w, row)))) {
            return 1;
        }
    }
    return 0;
}

/* A null vector of ones shows in the classes. This finds it in any units. */
static caracal_status crl_seek_null_vector(crl_recovery *r, int side, int *is_found) {
    CRL_TRY(crl_start_weighing(r, !side, CRL_BY_ONE_SWEEP));
    caracal_status status = crl_weigh_rows(r, r->weights);
    for (int weighings = 1; status == CARACAL_OK; weighings++) {
        int is_last = !crl_may_weigh_again(r->weights, weighings);
        *is_found = crl_has_null_part(r->weights, r->links, is_last);
        if (*is_found || is_last) {
            break;
        }
        status = crl_weigh_rows_again(r, r->weights);
        /* Weights that overflow before they settle have not ruled out a floating part. */
        *is_found = status == CARACAL_INACCURATE && crl_have_weights_overflowed(r->weights);
    }
    r->weights->are_current = 0; /* they are too rough to clear a b of the other side */
    return crl_fatal_part(status);
}

CRL_INTERNAL caracal_status crl_settle_grounding(crl_recovery *r, int op) {
    crl_factors *f = r->factors;
    int side = crl_side_of_op(op);
    CRL_TRY(crl_need_links(r, side));
    const crl_links *links = r->links;
    int floats = links->floating_parts + links->floating_classes > 0;
    if (!floats && links->held_classes < links->class_count) {
        CRL_TRY(crl_seek_null_vector(r, side, &floats));
    }
    if (floats) {
        f->found.has_floating_part = 1;
        return CARACAL_OK;
    }
    crl_forget_weights(r);
    const int32_t clearance = CRL_CLEARED;
    crl_grounding *grounding = &f->shard.resident.values.report->grounding[side];
    return crl_memcpy(r->ctx, &grounding->clearance, &clearance, sizeof clearance);
}
