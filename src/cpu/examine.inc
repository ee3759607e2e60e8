/* The examination of a doubtful x, on one value type. A saddle point's is in doubt after every
 * factorization, so the shared routines are compiled with the type as a constant. */

static void CRL_TYPED(examine_lines)(const crl_examiner *given) {
    crl_resident resident = *given->resident;
    resident.structure.type = CRL_TYPE;
    crl_vectors v = *given->v;
    crl_pass pass = *given->pass;
    pass.type = CRL_TYPE;
    crl_examiner examiner = {&resident, &v, &pass, given->half, given->column, given->needs};
    const int32_t *start = resident.structure.system.lines[v.side].start;
    double norm[CRL_NORMS] = {0};
    crl_examined_row blank;
    memset(&blank, 0, sizeof blank);
    for (int32_t line = 0; line < resident.structure.system.n; line++) {
        crl_examined_row row = blank; /* quicker than a memset of this size */
        crl_sum_examined_line(&examiner, start[line], start[line + 1], 1, &row);
        crl_examine_line(&examiner, line, &row, norm);
    }
    for (int i = 0; i < CRL_NORMS; i++) {
        crl_raise_norm(&resident.values.report->norm[i][examiner.column], norm[i]);
    }
}

CRL_INLINES_ALL CRL_WITH_AVX2 static void
CRL_TYPED(examine_with_fma)(const crl_examiner *examiner) {
    CRL_TYPED(examine_lines)(examiner);
}

static void CRL_TYPED(examine)(const crl_cpu *cpu, const crl_examiner *examiner) {
    if (CRL_IS_DOUBLE && cpu->isa >= CRL_ISA_AVX2) {
        CRL_TYPED(examine_with_fma)(examiner);
    } else {
        CRL_TYPED(examine_lines)(examiner);
    }
}
