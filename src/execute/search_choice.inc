/* Choosing one round's pivots, on one value type. See search_lines.inc for how threads share it.
 *
 * A pivot on the diagonal comes first. Next is a pair: the two entries of a 2 x 2 block that lie
 * off its diagonal, tested as a whole (Duff and Reid, 1983). Neither changes the pattern of the
 * fronts below, and a symmetric factorization needs no other. A cross pivot is any other entry. */

/* The round's candidates, and below them the sketch of the other rows. Slot s holds a row, and the
 * column that is paired with it. Rows change places, but columns stay where they are. */
typedef struct {
    CRL_T column[CRL_BLOCK][2 * CRL_BLOCK + 1];
    double largest[CRL_BLOCK]; /* of each column, in the rows that are left */
    crl_offer offer[CRL_BLOCK];
    int32_t column_in[CRL_BLOCK];
    int32_t from[CRL_SIDES][CRL_BLOCK]; /* each slot's row and column in the front */
    double best_size[CRL_BLOCK / 2][CRL_GROUP_SIZE];
    int32_t best_row[CRL_BLOCK / 2][CRL_GROUP_SIZE];
    int32_t tried;
    int32_t rows;
} CRL_TYPED(choice);

/* Each thread finds the largest entry among its share of the candidates' rows. */
CRL_TEAMWORK void CRL_TYPED(seek_partners)(const crl_search_batch *batch,
                                           const crl_search_front *front,
                                           CRL_TYPED(choice) * choice) {
    for (int32_t c = CRL_GROUP; c < crl_tried_count(front); c += CRL_GROUPS) {
        int32_t best = crl_first_tried(front) + c;
        const CRL_T *column = CRL_TYPED(front_values)(batch, front) + (int64_t)best * front->ld;
        double best_size = 0;
        CRL_OVERLAP_LOADS
        for (int32_t i = front->eliminated + CRL_MEMBER; i < front->candidates;
             i += CRL_GROUP_SIZE) {
            double size = CRL_TYPED(size)(column[i]);
            best = size > best_size ? i : best;
            best_size = size > best_size ? size : best_size;
        }
        choice->best_size[c][CRL_MEMBER] = best_size;
        choice->best_row[c][CRL_MEMBER] = best;
    }
}

/* For one thread. */
CRL_TEAMWORK void CRL_TYPED(list_tried)(const crl_search_front *front, CRL_TYPED(choice) * choice) {
    int32_t *line = choice->from[CRL_U];
    int32_t count = crl_tried_count(front);
    int32_t first = crl_first_tried(front);
    for (int32_t c = 0; c < count; c++) {
        line[c] = first + c;
    }
    int32_t tried = count;
    for (int32_t c = 0; crl_seeks_partners(front) && c < count; c++) {
        int32_t lane = 0;
        for (int32_t other = 1; other < CRL_GROUP_SIZE; other++) {
            lane = choice->best_size[c][other] > choice->best_size[c][lane] ? other : lane;
        }
        int32_t slot = 0;
        line[tried] = choice->best_row[c][lane];
        while (line[slot] != line[tried]) {
            slot++;
        }
        tried += slot == tried;
    }
    int32_t outside = front->order - front->eliminated - count;
    choice->tried = tried;
    choice->rows = tried + CRL_MIN(outside, CRL_BLOCK);
}

/* One sum of the sketch. It runs over the rows before and after the candidates that are in turn. A
 * long sum is damped, to lie between its largest term and its terms' 2-norm. */
CRL_TEAMWORK CRL_T CRL_TYPED(sketch)(const crl_search_front *front, const CRL_T *column,
                                     int32_t index) {
    int32_t first = crl_first_tried(front);
    int32_t count = crl_tried_count(front);
    int32_t end = front->order - count;
    int32_t i = front->eliminated + index;
    CRL_T sum = column[i < first ? i : i + count];
    if (end - front->eliminated <= CRL_BLOCK) {
        return sum;
    }
    CRL_OVERLAP_LOADS
    for (i += CRL_BLOCK; i < end; i += CRL_BLOCK) {
        CRL_T term = column[i < first ? i : i + count];
        sum = CRL_TYPED(add)(sum, CRL_TYPED(scale)(term, crl_sketch_weight(i)));
    }
    return CRL_TYPED(scale)(sum, sqrtf(sqrtf((float)CRL_BLOCK / (float)(end - front->eliminated))));
}

/* For the whole team. It ends with a barrier. */
CRL_TEAMWORK void CRL_TYPED(gather_choice)(const crl_search_batch *batch,
                                           const crl_search_front *front,
                                           CRL_TYPED(choice) * choice) {
    if (crl_seeks_partners(front)) {
        CRL_TYPED(seek_partners)(batch, front, choice);
        CRL_AWAIT_TEAM();
    }
    if (CRL_GROUP == 0 && CRL_MEMBER == 0) {
        CRL_TYPED(list_tried)(front, choice);
    }
    CRL_AWAIT_TEAM();
    const int32_t *line = choice->from[CRL_U];
    int32_t tried = choice->tried;
    for (int32_t c = CRL_GROUP; c < tried; c += CRL_GROUPS) {
        const CRL_T *column = CRL_TYPED(front_values)(batch, front) + (int64_t)line[c] * front->ld;
        for (int32_t i = CRL_MEMBER; i < tried; i += CRL_GROUP_SIZE) {
            choice->column[c][i] = column[line[i]];
        }
        for (int32_t i = CRL_MEMBER; i < choice->rows - tried; i += CRL_GROUP_SIZE) {
            choice->column[c][tried + i] = CRL_TYPED(sketch)(front, column, i);
        }
    }
    CRL_AWAIT_TEAM();
}

/* ---- The rest is for one group, whose threads each have a column or a slot ---- */

CRL_TEAMWORK CRL_T CRL_TYPED(slot_entry)(const CRL_TYPED(choice) * choice, int32_t row,
                                         int32_t col) {
    return choice->column[choice->column_in[col]][row];
}

CRL_TEAMWORK double CRL_TYPED(slot_largest)(const CRL_TYPED(choice) * choice, int32_t slot) {
    return choice->largest[choice->column_in[slot]];
}

/* Exchanges the rows of two slots, and for a symmetric exchange their columns too. */
CRL_TEAMWORK void CRL_TYPED(exchange_slots)(CRL_TYPED(choice) * choice, int32_t a, int32_t b,
                                            int is_symmetric) {
    if (a == b) {
        return;
    }
    CRL_AWAIT_GROUP();
    for (int32_t c = CRL_MEMBER; c < choice->tried; c += CRL_GROUP_SIZE) {
        CRL_T held = choice->column[c][a];
        choice->column[c][a] = choice->column[c][b];
        choice->column[c][b] = held;
    }
    for (int32_t list = CRL_MEMBER; list < (is_symmetric ? 3 : 1); list += CRL_GROUP_SIZE) {
        int32_t *items = list < CRL_SIDES ? choice->from[list] : choice->column_in;
        int32_t held = items[a];
        items[a] = items[b];
        items[b] = held;
    }
    CRL_AWAIT_GROUP();
}

CRL_TEAMWORK CRL_T CRL_TYPED(pivot_reciprocal)(const crl_search_batch *batch, CRL_T pivot) {
    int is_zero = CRL_TYPED(size)(pivot) < batch->least_pivot;
    return is_zero ? CRL_TYPED(make)(0, 0) : CRL_TYPED(reciprocal)(pivot);
}

/* to -= from * factor, in the rows [first, end). Returns the largest entry that is left there. */
CRL_TEAMWORK double CRL_TYPED(subtract_column)(CRL_T *CRL_RESTRICT to,
                                               const CRL_T *CRL_RESTRICT from, CRL_T factor,
                                               int32_t first, int32_t end) {
    enum { RUN = 8 }; /* rows whose loads are under way together */
    double largest[RUN] = {0};
    for (; first + RUN <= end; first += RUN) {
        CRL_T rest[RUN];
        for (int i = 0; i < RUN; i++) {
            rest[i] = CRL_TYPED(less)(to[first + i], from[first + i], factor);
        }
        for (int i = 0; i < RUN; i++) {
            to[first + i] = rest[i];
            largest[i] = CRL_MAX(CRL_TYPED(size)(rest[i]), largest[i]);
        }
    }
    for (; first < end; first++) {
        to[first] = CRL_TYPED(less)(to[first], from[first], factor);
        largest[0] = CRL_MAX(CRL_TYPED(size)(to[first]), largest[0]);
    }
    for (int i = 1; i < RUN; i++) {
        largest[0] = CRL_MAX(largest[i], largest[0]);
    }
    return largest[0];
}

/* The pivot's own column is left undivided. */
CRL_TEAMWORK void CRL_TYPED(eliminate_slot)(const crl_search_batch *batch,
                                            CRL_TYPED(choice) * choice, int32_t j) {
    const CRL_T *pivot_column = choice->column[choice->column_in[j]];
    CRL_T reciprocal = CRL_TYPED(pivot_reciprocal)(batch, pivot_column[j]);
    CRL_AWAIT_GROUP();
    for (int32_t slot = j + 1 + CRL_MEMBER; slot < choice->tried; slot += CRL_GROUP_SIZE) {
        int32_t c = choice->column_in[slot];
        CRL_T factor = CRL_TYPED(mul)(choice->column[c][j], reciprocal);
        choice->largest[c] = CRL_TYPED(subtract_column)(choice->column[c], pivot_column, factor,
                                                        j + 1, choice->rows);
    }
    CRL_AWAIT_GROUP();
}

/* The score of the 2 x 2 block of two slots. Columns are measured in their largest entries. */
CRL_TEAMWORK double CRL_TYPED(score_of_pair)(const CRL_TYPED(choice) * choice, int32_t s,
                                             int32_t t) {
    double unit_s = 1 / CRL_TYPED(slot_largest)(choice, s);
    double unit_t = 1 / CRL_TYPED(slot_largest)(choice, t);
    CRL_T ss = CRL_TYPED(scale)(CRL_TYPED(slot_entry)(choice, s, s), unit_s);
    CRL_T ts = CRL_TYPED(scale)(CRL_TYPED(slot_entry)(choice, t, s), unit_s);
    CRL_T st = CRL_TYPED(scale)(CRL_TYPED(slot_entry)(choice, s, t), unit_t);
    CRL_T tt = CRL_TYPED(scale)(CRL_TYPED(slot_entry)(choice, t, t), unit_t);
    double determinant = CRL_TYPED(size)(CRL_TYPED(less)(CRL_TYPED(mul)(ss, tt), ts, st));
    double of_s = CRL_TYPED(size)(ss) + CRL_TYPED(size)(st);
    double of_t = CRL_TYPED(size)(ts) + CRL_TYPED(size)(tt);
    return determinant / CRL_MAX(of_s, of_t);
}

/* What slot s offers at step j. Columns below `negligible` offer nothing. */
CRL_TEAMWORK crl_offer CRL_TYPED(offer_of)(const crl_search_batch *batch,
                                           const CRL_TYPED(choice) * choice, int32_t j, int32_t s,
                                           double negligible, int may_cross, int shuns_pairs) {
    crl_offer offer = {0, CRL_SINGLE_PIVOT, s};
    double largest = CRL_TYPED(slot_largest)(choice, s);
    double least = CRL_MAX(negligible, batch->least_pivot);
    if (largest < least) {
        offer.score = largest < negligible ? 0.0F : 1.0F;
        return offer;
    }
    double best = CRL_TYPED(size)(CRL_TYPED(slot_entry)(choice, s, s));
    offer.score = (float)(best / largest);
    for (int32_t t = j; t < choice->tried; t++) {
        double size = CRL_TYPED(size)(CRL_TYPED(slot_entry)(choice, t, s));
        offer.partner = size > best ? t : offer.partner;
        best = size > best ? size : best;
    }
    int may_pair = !batch->is_strict && !(shuns_pairs && offer.score >= batch->threshold);
    if (may_pair && offer.partner != s && CRL_TYPED(slot_largest)(choice, offer.partner) >= least) {
        float score = (float)CRL_TYPED(score_of_pair)(choice, s, offer.partner);
        offer.kind = score > offer.score ? CRL_PIVOT_PAIR : CRL_SINGLE_PIVOT;
        offer.score = score > offer.score ? score : offer.score;
    }
    if (may_cross && offer.partner != s && offer.score < batch->threshold) {
        offer.kind = CRL_CROSS_PIVOT;
        offer.score = (float)(best / largest);
    }
    return offer;
}

/* The slot of a diagonal entry that is good enough at step j, or -1. */
CRL_TEAMWORK int32_t CRL_TYPED(fair_slot)(const crl_search_batch *batch,
                                          const CRL_TYPED(choice) * choice, int32_t j) {
    const float ample = CRL_AMPLE_PIVOT;
    const float fair =
        batch->is_symmetric ? CRL_MAX(CRL_FAIR_PIVOT, (float)batch->threshold) : CRL_FAIR_PIVOT;
    uint32_t key = 0;
    for (int32_t s = j + CRL_MEMBER; s < choice->tried; s += CRL_GROUP_SIZE) {
        double largest = CRL_TYPED(slot_largest)(choice, s);
        float share = (float)CRL_TYPED(size)(CRL_TYPED(slot_entry)(choice, s, s)) / (float)largest;
        uint32_t own = crl_slot_key(CRL_MIN(share, ample), s);
        key = largest >= batch->weak && share >= fair && own > key ? own : key;
        if (key == own && share >= ample) {
            break;
        }
    }
    return crl_slot_of_key(CRL_GROUP_MAX(key));
}

/* The slot with the best offer at step j, or -1. */
CRL_TEAMWORK int32_t CRL_TYPED(best_slot)(const crl_search_batch *batch,
                                          const crl_search_front *front, CRL_TYPED(choice) * choice,
                                          int32_t j) {
    int32_t weak_columns = 0;
    for (int32_t s = j; s < choice->tried; s++) {
        weak_columns += CRL_TYPED(slot_largest)(choice, s) < batch->weak;
    }
    int takes_weak = front->is_root && front->freedom == CRL_IN_WEAK_COLUMN;
    double least = takes_weak ? batch->negligible : batch->weak;
    int takes_any =
        front->is_root ? front->freedom == CRL_IN_ANY_COLUMN : weak_columns >= batch->many_weak;
    /* A root's first column has its largest entry in the block, whatever the sketch says. */
    int is_forced = j == 0 && front->is_root && front->freedom > CRL_ON_DIAGONAL &&
                    (front->passes > 0 || crl_fits_one_round(front));
    int may_cross = front->freedom > CRL_ON_DIAGONAL && !batch->is_symmetric;
    int shuns_pairs = batch->is_symmetric && crl_ends_block(front, j);
    uint32_t key = 0;
    for (int32_t s = j + CRL_MEMBER; s < choice->tried; s += CRL_GROUP_SIZE) {
        crl_offer offer =
            CRL_TYPED(offer_of)(batch, choice, j, s, takes_any ? 0 : least, may_cross, shuns_pairs);
        int passes = offer.score >= batch->threshold;
        float rank =
            offer.score +
            (passes && offer.kind < (shuns_pairs ? CRL_PIVOT_PAIR : CRL_CROSS_PIVOT) ? 2.0F : 0.0F);
        if ((batch->is_strict || takes_weak) && passes) {
            rank = CRL_MAX((float)CRL_TYPED(slot_largest)(choice, s), FLT_MIN);
        }
        uint32_t own = crl_slot_key(rank, s);
        key = (passes || is_forced) && own > key ? own : key;
        choice->offer[s] = offer;
    }
    CRL_AWAIT_GROUP();
    return crl_slot_of_key(CRL_GROUP_MAX(key));
}

/* Eliminates pivots while any passes the test, and returns how many. */
CRL_TEAMWORK int32_t CRL_TYPED(eliminate_choice)(const crl_search_batch *batch,
                                                 crl_search_front *front,
                                                 CRL_TYPED(choice) * choice) {
    for (int32_t c = CRL_MEMBER; c < choice->tried; c += CRL_GROUP_SIZE) {
        double largest = 0;
        for (int32_t i = 0; i < choice->rows; i++) {
            double size = CRL_TYPED(size)(choice->column[c][i]);
            largest = size > largest ? size : largest;
        }
        choice->largest[c] = largest;
        choice->column_in[c] = c;
        choice->from[CRL_L][c] = choice->from[CRL_U][c];
    }
    CRL_AWAIT_GROUP();
    for (int32_t j = 0; j < choice->tried; j++) {
        crl_offer offer = {0, CRL_SINGLE_PIVOT, 0};
        int32_t slot = batch->is_strict ? -1 : CRL_TYPED(fair_slot)(batch, choice, j);
        if (slot < 0) {
            slot = CRL_TYPED(best_slot)(batch, front, choice, j);
            if (slot < 0) {
                return j;
            }
            offer = choice->offer[slot];
        }
        front->negligible += CRL_TYPED(slot_largest)(choice, slot) < batch->negligible;
        int32_t partner = offer.partner == j ? slot : offer.partner;
        CRL_TYPED(exchange_slots)(choice, j, slot, 1);
        if (offer.kind == CRL_PIVOT_PAIR) {
            front->block_start =
                crl_ends_block(front, j) ? front->eliminated + j : front->block_start;
            CRL_TYPED(exchange_slots)(choice, j + 1, partner, 1);
            CRL_TYPED(exchange_slots)(choice, j, j + 1, 0);
            CRL_TYPED(eliminate_slot)(batch, choice, j++);
        } else if (offer.kind == CRL_CROSS_PIVOT) {
            CRL_TYPED(exchange_slots)(choice, j, partner, 0);
        }
        CRL_TYPED(eliminate_slot)(batch, choice, j);
    }
    return choice->tried;
}

/* Follows gather_choice. `front` is a copy of `record`, which this brings up to date. */
CRL_TEAMWORK void CRL_TYPED(choose_pivots)(const crl_search_batch *batch, crl_search_front *front,
                                           crl_search_front *record, CRL_TYPED(choice) * choice) {
    int32_t accepted = CRL_TYPED(eliminate_choice)(batch, front, choice);
    CRL_T *block = (CRL_T *)batch->store + front->block;
    for (int32_t j = CRL_MEMBER; j < accepted; j += CRL_GROUP_SIZE) {
        const CRL_T *column = choice->column[choice->column_in[j]];
        CRL_T reciprocal = CRL_TYPED(pivot_reciprocal)(batch, column[j]);
        for (int32_t i = 0; i < accepted; i++) {
            block[i + j * accepted] = i < j ? column[i] : CRL_TYPED(mul)(column[i], reciprocal);
        }
        block[j + j * accepted] = reciprocal;
    }
    if (CRL_MEMBER == 0) {
        front->moves = crl_list_moves(front->eliminated, accepted, choice->tried,
                                      (const int32_t(*)[CRL_BLOCK])choice->from,
                                      batch->move + front->first_candidate);
        crl_end_round(front, accepted);
        *record = *front;
    }
}
