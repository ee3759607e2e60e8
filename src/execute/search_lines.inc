/* Assembling a front of the search and moving its lines, on one value type.
 *
 * This file and search_choice.inc serve both executors. Beside CRL_T and its arithmetic, the
 * includer defines how a team of threads shares the work. On the CPU a team is one thread.
 *   CRL_TEAMWORK                what starts a function
 *   CRL_MEMBER, CRL_GROUP_SIZE  a thread's index in its group, and the size of that
 *   CRL_GROUP, CRL_GROUPS       the same for the group in its team
 *   CRL_GROUP_MAX(key)          the largest of the group's unsigned keys
 *   CRL_FOR_OWN_LINES(i, lines) heads the work on a member's share of up to CRL_BLOCK lines
 *   CRL_LOWEST_BIT(bits)        the index of the lowest one
 *   CRL_ANY_OF_TEAM(is_so)      a barrier, which tells whether that holds for any thread
 *   CRL_OVERLAP_LOADS           goes before a loop whose loads should be under way together
 *   CRL_AWAIT_GROUP(), CRL_AWAIT_TEAM()  barriers */

CRL_TEAMWORK CRL_T *CRL_TYPED(front_values)(const crl_search_batch *batch,
                                            const crl_search_front *front) {
    return (CRL_T *)batch->store + front->at;
}

/* The entry across the diagonal from this one. */
CRL_TEAMWORK CRL_T CRL_TYPED(mirror)(CRL_T entry, int is_hermitian) {
    return CRL_TYPED(scale_parts)(entry, 1, is_hermitian ? -1 : 1);
}

/* Sets A's entries from the arrowheads of one side, in the columns [first, end). */
CRL_TEAMWORK void CRL_TYPED(set_entries)(const crl_search_batch *batch,
                                         const crl_search_front *front, int side, int32_t first,
                                         int32_t end) {
    CRL_T *values = CRL_TYPED(front_values)(batch, front);
    int mirrors = side == CRL_U && batch->symmetry != CARACAL_GENERAL;
    const int32_t *start =
        batch->arrowheads.start + (side == CRL_L || mirrors ? 0 : batch->n) + front->first_pivot;
    int32_t pivot_end = CRL_MIN(end, front->own);
    for (int32_t tile = side == CRL_L ? first / CRL_TILE * CRL_TILE : 0; tile < pivot_end;
         tile += CRL_TILE) {
        int32_t stop = start[CRL_MIN(tile + CRL_TILE, front->own)];
        for (int32_t a = start[tile] + CRL_GROUP * CRL_GROUP_SIZE + CRL_MEMBER; a < stop;
             a += CRL_GROUPS * CRL_GROUP_SIZE) {
            int32_t along = crl_search_position(front, batch->arrowheads.target[a] / CRL_TILE);
            int32_t pivot = tile + batch->arrowheads.target[a] % CRL_TILE;
            int64_t col = side == CRL_L ? pivot : along;
            int is_on_side_l =
                mirrors && along < CRL_MIN(CRL_ROUND_UP(pivot + 1, CRL_BLOCK), front->own);
            if (col >= first && col < end && !is_on_side_l) {
                values[(side == CRL_L ? along : pivot) + col * front->ld] =
                    CRL_TYPED(mirror)(((const CRL_T *)batch->scaled)[a],
                                      mirrors && batch->symmetry == CARACAL_HERMITIAN);
            }
        }
    }
}

/* Adds the child's columns from `line` to below `line_end`, whose positions ascend, as far as they
 * fall in [first, end). */
CRL_TEAMWORK void CRL_TYPED(add_columns)(const crl_search_batch *batch,
                                         const crl_search_front *front,
                                         const crl_search_child *child, int32_t line,
                                         int32_t line_end, int32_t first, int32_t end) {
    for (int32_t high = line_end; first > 0 && line < high;) {
        int32_t middle = line + (high - line) / 2;
        int is_before = crl_position_above(batch, front, child, middle) < first;
        line = is_before ? middle + 1 : line;
        high = is_before ? high : middle;
    }
    const int32_t *position = batch->position_in_parent + child->first_row;
    const crl_search_front shape = *front; /* a copy, which no store can change */
    for (line += CRL_GROUP; line < line_end; line += CRL_GROUPS) {
        int64_t col = crl_position_above(batch, front, child, line);
        if (col >= end) {
            return;
        }
        const CRL_T *CRL_RESTRICT from =
            (const CRL_T *)batch->store + child->at + (int64_t)line * child->ld;
        CRL_T *CRL_RESTRICT to = CRL_TYPED(front_values)(batch, front) + col * shape.ld;
        for (int32_t i = CRL_MEMBER; i < child->delayed; i += CRL_GROUP_SIZE) {
            to[child->first_delayed + i] = CRL_TYPED(add)(to[child->first_delayed + i], from[i]);
        }
        from += child->delayed;
        CRL_OVERLAP_LOADS
        for (int32_t i = CRL_MEMBER; i < child->updates; i += CRL_GROUP_SIZE) {
            int32_t row = crl_search_position(&shape, position[i]);
            to[row] = CRL_TYPED(add)(to[row], from[i]);
        }
    }
}

/* The team is the only writer of the columns [first, end). */
CRL_TEAMWORK void CRL_TYPED(assemble_columns)(const crl_search_batch *batch,
                                              const crl_search_front *front, int32_t first,
                                              int32_t end) {
    CRL_T *values = CRL_TYPED(front_values)(batch, front);
    int64_t stop = (int64_t)end * front->ld;
    for (int64_t e = (int64_t)first * front->ld + CRL_GROUP * CRL_GROUP_SIZE + CRL_MEMBER; e < stop;
         e += CRL_GROUPS * CRL_GROUP_SIZE) {
        values[e] = CRL_TYPED(make)(0, 0);
    }
    CRL_AWAIT_TEAM();
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_TYPED(set_entries)(batch, front, side, first, end);
    }
    for (int32_t c = 0; c < front->children; c++) {
        const crl_search_child child = batch->child[front->first_child + c];
        int32_t lines = child.delayed + child.updates;
        CRL_AWAIT_TEAM();
        CRL_TYPED(add_columns)(batch, front, &child, 0, child.delayed, first, end);
        CRL_TYPED(add_columns)(batch, front, &child, child.delayed, lines, first, end);
    }
}

/* Makes the round's moves of one side within one line across them: rows move within a column. */
CRL_TEAMWORK void CRL_TYPED(move_within)(const crl_search_batch *batch,
                                         const crl_search_front *front, int side, int32_t line) {
    const crl_line_move *CRL_RESTRICT move = batch->move + front->first_candidate;
    int64_t step = side == CRL_L ? 1 : front->ld;
    CRL_T *values =
        CRL_TYPED(front_values)(batch, front) + line * (side == CRL_L ? (int64_t)front->ld : 1);
    CRL_T held[CRL_MOST_MOVES];
    int32_t moves = front->moves;
    CRL_OVERLAP_LOADS
    for (int32_t m = 0; m < moves; m++) {
        held[m] = values[move[m].from[side] * step];
    }
    CRL_OVERLAP_LOADS
    for (int32_t m = 0; m < moves; m++) {
        values[move[m].to * step] = held[m];
    }
}
