/* Lists of the couplings of a block triangular form, so that a sweep reads no other entry of A. */
#include "parts.h"

/* Couplings have the last places among the scaled values, in the order of the rows' entries. */
static void crl_list_couplings(const crl_system *system, crl_lines *by_rows) {
    const crl_lines *rows = &system->lines[CRL_L];
    int32_t first_place = system->entries - system->couplings;
    int32_t count = 0;
    by_rows->start[0] = 0;
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            by_rows->index[count] = rows->index[p];
            count += system->arrowheads.of_entry[p] >= first_place;
        }
        by_rows->start[i + 1] = count;
    }
}

static void crl_transpose_couplings(const crl_system *system, const crl_lines *by_rows,
                                    crl_lines *by_columns) {
    int32_t *next = by_columns->start + 1;
    by_columns->start[0] = 0;
    crl_bucket_starts(system->n, system->couplings, by_rows->index, next);
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t k = by_rows->start[i]; k < by_rows->start[i + 1]; k++) {
            int32_t at = next[by_rows->index[k]]++;
            by_columns->index[at] = i;
            by_columns->entry[at] = k;
        }
    }
}

/* Only the lead has A's rows, and solves the small blocks. */
CRL_INTERNAL caracal_status crl_cpu_prepare_couplings(crl_cpu *cpu) {
    const crl_structure *structure = &cpu->resident->structure;
    const crl_system *system = &structure->system;
    if (!structure->level_start || !system->lines[CRL_L].start) {
        return CARACAL_OK;
    }
    int64_t starts = (int64_t)system->n + 2;
    int64_t room = (int64_t)system->couplings + 1;
    crl_lines *by_rows = &cpu->couplings[CRL_L];
    crl_lines *by_columns = &cpu->couplings[CRL_U];
    by_rows->start = CRL_NEW(cpu->mem, int32_t, 2 * starts + 3 * room);
    if (!by_rows->start) {
        return CARACAL_OUT_OF_MEMORY;
    }
    by_rows->index = by_rows->start + starts;
    by_columns->start = by_rows->index + room;
    by_columns->index = by_columns->start + starts;
    by_columns->entry = by_columns->index + room;
    crl_list_couplings(system, by_rows);
    cpu->has_couplings_by_columns = 0;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_cpu_need_couplings_by_columns(crl_cpu *cpu) {
    if (!cpu->has_couplings_by_columns) {
        crl_transpose_couplings(&cpu->resident->structure.system, &cpu->couplings[CRL_L],
                                &cpu->couplings[CRL_U]);
        cpu->has_couplings_by_columns = 1;
    }
}

CRL_INTERNAL void crl_cpu_free_couplings(crl_cpu *cpu) {
    crl_free(cpu->mem, cpu->couplings[CRL_L].start);
    memset(cpu->couplings, 0, sizeof cpu->couplings);
}
