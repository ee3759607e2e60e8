/* The steps of a solve around its sweeps: loading b, correcting x, the residual, the examination
 * and the verdict. They also drive the pairing of sweeps: see pairing.h. */
#include "parts.h"

static void crl_cpu_run_patches(const crl_cpu *cpu, int kind, const crl_vectors *v,
                                const crl_pass *pass, crl_patch_job *job) {
    for (int c = 0; c < v->width; c++) {
        for (int i = 0; i < CRL_NORMS_A_STEP; i++) {
            job->norm.bits[i][c] = 0;
        }
        job->has_judged_unloaded[c] = 0;
    }
    job->kind = kind;
    job->resident = cpu->resident;
    job->v = v;
    job->pass = pass;
    cpu->value_routines->run_patches(cpu, job);
}

CRL_INTERNAL void crl_cpu_load(void *context, const crl_vectors *v, const caracal_dense *b) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_report *report = cpu->resident->values.report;
    crl_patch_job job;
    crl_unsettle(&report->outcome);
    cpu->value_routines->load(cpu->resident, v, b);
    crl_cpu_run_patches(cpu, CRL_LOADING, v, NULL, &job);
    crl_report_step_norms(report, CRL_NORM_B, v->width, &job.norm);
    if (crl_begin_pairing(&cpu->pairing, report, v, cpu->isa)) {
        cpu->value_routines->screen(cpu, &cpu->pairing.v, CRL_BEFORE_SWEEP);
    }
}

CRL_INTERNAL void crl_cpu_correct(void *context, const crl_vectors *v, const crl_pass *pass,
                                  const caracal_dense *x) {
    crl_cpu *cpu = (crl_cpu *)context;
    (void)x;
    crl_end_pairing(&cpu->pairing, pass);
    if (crl_iterates(&cpu->resident->values.report->outcome)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_CORRECTING, v, pass, &job);
        crl_report_step_norms(cpu->resident->values.report, CRL_NORM_X, v->width, &job.norm);
    }
}

CRL_INTERNAL void crl_cpu_residual(void *context, const crl_vectors *v, const crl_pass *pass) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    if (crl_iterates(&cpu->resident->values.report->outcome)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_CHECKING, v, pass, &job);
        crl_report_step_norms(cpu->resident->values.report, CRL_NORM_A, v->width, &job.norm);
    }
}

static void crl_cpu_examine_columns(const crl_cpu *cpu, const crl_vectors *v, const crl_pass *pass,
                                    int half) {
    const crl_report *report = cpu->resident->values.report;
    int is_like_screen = report->outcome.stage == CRL_STAGE_SCREEN ||
                         (half == CRL_BEFORE_SWEEP && crl_sweeps_for_first_loads(report, v->side));
    for (int column = 0; column < pass->columns; column++) {
        int needs = crl_examination_needs(report, v->side, half, column);
        crl_examiner examiner = {cpu->resident, v, pass, half, column, needs};
        if (needs && is_like_screen && column == 0) {
            cpu->value_routines->screen(cpu, v, half);
        } else if (needs) {
            cpu->value_routines->examine(cpu, &examiner);
        }
    }
}

CRL_INTERNAL void crl_cpu_examine(void *context, const crl_vectors *given, const crl_pass *pass,
                                  int half) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_pairing *pairing = &cpu->pairing;
    const crl_report *report = cpu->resident->values.report;
    if (crl_cpu_is_settled(cpu) ||
        (half == CRL_BEFORE_SWEEP && crl_recall_pairing(pairing, report))) {
        return;
    }
    crl_vectors v = *given;
    if (pairing->state == CRL_RECALLING) {
        v.z = pairing->v.z;
        pairing->state = CRL_PAIRED; /* the probe may follow the screen */
    }
    crl_cpu_examine_columns(cpu, &v, pass, half);
}

CRL_INTERNAL void crl_cpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                                const caracal_dense *x) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    if (crl_cpu_is_settled(cpu)) {
        return;
    }
    for (int column = 0; column < v->width; column++) {
        crl_judge_column(cpu->resident->values.report, column, pass);
    }
    crl_judge_pass(cpu->resident->values.report, pass);
    cpu->value_routines->store(cpu->resident, v, x);
    int refines = 0;
    for (int column = 0; column < pass->columns && !crl_cpu_is_settled(cpu); column++) {
        refines |= cpu->resident->values.report->column[column].phase == CRL_REFINING;
    }
    if (refines && crl_extends_residuals(&cpu->resident->structure)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_EXTENDING, v, pass, &job);
    }
}
