/* Pivoting within a symmetric diagonal block, on one value type: rook pivoting (Ashcraft, Grimes
 * and Lewis, 1998), with a sum of two lines in place of a 2 x 2 pivot. One group of threads does
 * it. See search_lines.inc for how they share it. */

/* What a step adds of its partner's row. Columns take the mirror image of that. */
CRL_TEAMWORK CRL_T CRL_TYPED(partner_weight)(const crl_congruence *congruence, int32_t j) {
    return CRL_TYPED(make)(congruence->weight[j] == CRL_PLUS_PARTNER,
                           congruence->weight[j] == CRL_PLUS_I_PARTNER);
}

/* A block with both of its triangles, by columns, in the midst of its elimination. */
typedef struct {
    CRL_T *at;
    int32_t ld;
    int32_t order;
    uint32_t left; /* a bit for each line that has not been eliminated */
    int is_hermitian;
    double tiny_pivot;
} CRL_TYPED(rook_block);

/* The crl_slot_key of the largest entry in column p that is too large for its diagonal one. */
CRL_TEAMWORK uint32_t CRL_TYPED(rival_key)(const CRL_TYPED(rook_block) * block, int32_t p) {
    const CRL_T *column = block->at + p * block->ld;
    double pivot = CRL_TYPED(size)(column[p]);
    uint32_t key = 0;
    CRL_FOR_OWN_LINES(i, block->order) {
        double size = i != p && (block->left >> i & 1U) ? CRL_TYPED(size)(column[i]) : 0;
        double diagonal = CRL_TYPED(size)(block->at[i * (block->ld + 1)]);
        int outgrows = CRL_OUTGROWS(size, pivot, diagonal, block->tiny_pivot);
        key = CRL_MAX(key, crl_slot_key(outgrows ? (float)size : 0, i));
    }
    return CRL_GROUP_MAX(key);
}

/* Walks from column to column while the entries double. Returns the pivot's line, and its partner
 * or -1. A pair has two small diagonal entries, so their sum's is about twice the entry between. */
CRL_TEAMWORK int32_t CRL_TYPED(walk_to_pivot)(const CRL_TYPED(rook_block) * block, int32_t p,
                                              int32_t *partner) {
    const uint32_t doubling = 1U << (FLT_MANT_DIG - 1); /* one more in a key's exponent */
    uint32_t to_beat = 0;
    for (int32_t from = -1;;) {
        uint32_t key = CRL_TYPED(rival_key)(block, p);
        if (key <= to_beat) {
            *partner = key == 0 ? -1 : from;
            return p;
        }
        to_beat = key + doubling;
        from = p;
        p = crl_slot_of_key(key);
    }
}

/* Adds the partner to column p. Row p is of no further use. */
CRL_TEAMWORK void CRL_TYPED(add_partner)(const CRL_TYPED(rook_block) * block, int32_t p,
                                         int32_t partner, CRL_T weight) {
    CRL_T *column = block->at + p * block->ld;
    CRL_T mirrored = CRL_TYPED(mirror)(weight, block->is_hermitian);
    CRL_FOR_OWN_LINES(i, block->order) {
        CRL_T term = CRL_TYPED(mul)(mirrored, block->at[i + partner * block->ld]);
        column[i] = CRL_TYPED(add)(column[i], term);
    }
    CRL_AWAIT_GROUP();
    if (CRL_MEMBER == 0) {
        column[p] = CRL_TYPED(add)(column[p], CRL_TYPED(mul)(weight, column[partner]));
    }
    CRL_AWAIT_GROUP();
}

/* Runs of rows are loaded before any is stored. */
CRL_TEAMWORK void CRL_TYPED(subtract_run)(CRL_T *to, const CRL_T *from, CRL_T factor) {
    CRL_T rest[CRL_ROW_RUN(CRL_T)];
    for (int i = 0; i < CRL_ROW_RUN(CRL_T); i++) {
        rest[i] = CRL_TYPED(less)(to[i], from[i], factor);
    }
    for (int i = 0; i < CRL_ROW_RUN(CRL_T); i++) {
        to[i] = rest[i];
    }
}

/* A tiny pivot eliminates nothing. */
CRL_TEAMWORK void CRL_TYPED(eliminate_line)(const CRL_TYPED(rook_block) * block, int32_t p) {
    const CRL_T *CRL_RESTRICT pivot_column = block->at + p * block->ld;
    if (CRL_TYPED(size)(pivot_column[p]) < block->tiny_pivot) {
        return;
    }
    CRL_T reciprocal = CRL_TYPED(reciprocal)(pivot_column[p]);
    CRL_FOR_OWN_LINES(c, block->order) {
        CRL_T factor =
            CRL_TYPED(mul)(CRL_TYPED(mirror)(pivot_column[c], block->is_hermitian), reciprocal);
        uint32_t rows = block->left >> c & 1U ? block->left : 0;
        CRL_OVERLAP_LOADS
        for (int32_t first = 0; first < CRL_BLOCK; first += CRL_ROW_RUN(CRL_T)) {
            if (rows >> first & ((1U << CRL_ROW_RUN(CRL_T)) - 1)) {
                CRL_TYPED(subtract_run)
                (block->at + first + c * block->ld, pivot_column + first, factor);
            }
        }
    }
}

/* Overwrites the block. */
CRL_TEAMWORK void CRL_TYPED(choose_congruence)(CRL_TYPED(rook_block) block,
                                               crl_congruence *congruence) {
    block.left = 0xffffffffU >> (CRL_BLOCK - block.order);
    for (int32_t j = 0; j < block.order; j++) {
        int32_t first = CRL_LOWEST_BIT(block.left);
        int32_t partner = -1;
        int32_t p = CRL_TYPED(walk_to_pivot)(&block, first, &partner);
        CRL_T between = block.at[CRL_MAX(partner, 0) + p * block.ld];
        int turns =
            block.is_hermitian && fabs(CRL_TYPED(im)(between)) > fabs(CRL_TYPED(re)(between));
        if (CRL_MEMBER == 0) {
            congruence->line[j] = (uint8_t)p;
            congruence->partner[j] = (uint8_t)(partner < 0 ? p : partner);
            congruence->weight[j] = (uint8_t)(partner < 0 ? CRL_ALONE : CRL_PLUS_PARTNER + turns);
        }
        if (partner >= 0) {
            CRL_AWAIT_GROUP();
            CRL_TYPED(add_partner)(&block, p, partner, CRL_TYPED(make)(!turns, turns));
        }
        block.left &= ~(1U << p);
        CRL_TYPED(eliminate_line)(&block, p);
        CRL_AWAIT_GROUP();
    }
}

/* A block of which only the lower triangle is stored, as crl_update_offset says for a mask of 0 or
 * -1. */
typedef struct {
    const CRL_T *at;
    int32_t ld;
    int32_t mask;
    int is_hermitian;
    double shift; /* is added to the diagonal */
} CRL_TYPED(triangle);

CRL_TEAMWORK CRL_T CRL_TYPED(triangle_entry)(const CRL_TYPED(triangle) * block, int32_t row,
                                             int32_t col) {
    int32_t left = CRL_MIN(row, col);
    CRL_T entry =
        block->at[CRL_MAX(row, col) + left * block->ld - (left * (left + 1) / 2 & block->mask)];
    return row == col ? CRL_TYPED(add)(entry, CRL_TYPED(make)(block->shift, 0))
                      : CRL_TYPED(mirror)(entry, block->is_hermitian && row < col);
}

/* An entry of the block after the congruence has changed its columns. */
CRL_TEAMWORK CRL_T CRL_TYPED(entry_in_step)(const CRL_TYPED(triangle) * block,
                                            const crl_congruence *congruence, int32_t row,
                                            int32_t j) {
    CRL_T entry = CRL_TYPED(triangle_entry)(block, row, congruence->line[j]);
    CRL_T weight = CRL_TYPED(mirror)(CRL_TYPED(partner_weight)(congruence, j), block->is_hermitian);
    CRL_T other = CRL_TYPED(triangle_entry)(block, row, congruence->partner[j]);
    return CRL_TYPED(add)(entry, CRL_TYPED(mul)(weight, other));
}

/* Chooses the congruence, and leaves in `to` the block that it gives. */
CRL_TEAMWORK void CRL_TYPED(pivot_symmetric_block)(CRL_TYPED(triangle) from, int32_t order,
                                                   double tiny_pivot, CRL_T *to, int32_t ld,
                                                   crl_congruence *congruence) {
    CRL_AWAIT_GROUP();
    CRL_FOR_OWN_LINES(i, order) {
        CRL_OVERLAP_LOADS
        for (int32_t j = 0; j < order; j++) {
            to[i + j * ld] = CRL_TYPED(triangle_entry)(&from, i, j);
        }
    }
    CRL_AWAIT_GROUP();
    CRL_TYPED(rook_block) block = {to, ld, order, 0, from.is_hermitian, tiny_pivot};
    CRL_TYPED(choose_congruence)(block, congruence);
    CRL_FOR_OWN_LINES(i, order) {
        CRL_T weight = CRL_TYPED(partner_weight)(congruence, i);
        CRL_OVERLAP_LOADS
        for (int32_t j = 0; j < order; j++) {
            CRL_T own = CRL_TYPED(entry_in_step)(&from, congruence, congruence->line[i], j);
            CRL_T other = CRL_TYPED(entry_in_step)(&from, congruence, congruence->partner[i], j);
            to[i + j * ld] = CRL_TYPED(add)(own, CRL_TYPED(mul)(weight, other));
        }
    }
    CRL_AWAIT_GROUP();
}
