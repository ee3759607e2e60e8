/* The order among steps, and the shadow of the stores. */
#include "plan_check_shadow.h"

#include <stdio.h>

/* The streams of all devices are numbered together. */
static int32_t crl_shadow_streams(const crl_shadow *shadow) {
    return shadow->schedule->devices * CRL_DEVICE_STREAMS;
}

static int32_t crl_shadow_stream_of(const crl_shadow *shadow, int32_t s) {
    return shadow->schedule->step[s].device * CRL_DEVICE_STREAMS + shadow->schedule->step[s].stream;
}

static int32_t *crl_shadow_clock(const crl_shadow *shadow, int32_t s) {
    return shadow->ended + (int64_t)s * crl_shadow_streams(shadow);
}

static void crl_shadow_follow(const crl_shadow *shadow, int32_t s, int32_t earlier) {
    int32_t *clock = crl_shadow_clock(shadow, s);
    for (int32_t stream = 0; stream < crl_shadow_streams(shadow); stream++) {
        int32_t ended = stream == crl_shadow_stream_of(shadow, earlier)
                            ? earlier
                            : crl_shadow_clock(shadow, earlier)[stream];
        clock[stream] = CRL_MAX(clock[stream], ended);
    }
}

static caracal_status crl_shadow_follow_waits(const crl_shadow *shadow, int32_t s) {
    const crl_schedule *schedule = shadow->schedule;
    const crl_step *step = &schedule->step[s];
    for (int32_t w = 0; w < step->waits; w++) {
        int32_t earlier = schedule->wait[step->first_wait + w];
        int is_issued = earlier >= 0 && earlier < s;
        if (!is_issued || !schedule->step[earlier].is_awaited) {
            return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                            "%s %d waits for %s %d, which %s", shadow->noun, s, shadow->noun,
                            earlier,
                            is_issued ? "does not signal its end" : "is not issued before it");
        }
        crl_shadow_follow(shadow, s, earlier);
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_set_clocks(const crl_shadow *shadow) {
    const crl_schedule *schedule = shadow->schedule;
    int32_t *last = crl_shadow_clock(shadow, (int32_t)schedule->steps); /* a solve follows all */
    crl_fill(shadow->ended, (schedule->steps + 1) * crl_shadow_streams(shadow), -1);
    for (int32_t s = 0; s < schedule->steps; s++) {
        const crl_step *step = &schedule->step[s];
        int32_t streams =
            step->action == CRL_DO_WORK ? (int32_t)CRL_STREAMS : (int32_t)CRL_DEVICE_STREAMS;
        if (step->device < 0 || step->device >= schedule->devices || step->stream < 0 ||
            step->stream >= streams || step->first_wait < 0 ||
            step->waits > schedule->waits - step->first_wait) {
            return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                            "%s %d has a stream or waits that do not exist", shadow->noun, s);
        }
        CRL_TRY(crl_shadow_follow_waits(shadow, s));
        int32_t *before = &last[crl_shadow_stream_of(shadow, s)];
        if (*before >= 0) {
            crl_shadow_follow(shadow, s, *before);
        }
        *before = s;
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_append(crl_shadow *shadow, crl_history history) {
    void *grown = crl_grow(shadow->mem, shadow->history, &shadow->history_room,
                           shadow->histories + 1, sizeof history);
    if (!grown) {
        return CARACAL_OUT_OF_MEMORY;
    }
    shadow->history = (crl_history *)grown;
    shadow->history[shadow->histories++] = history;
    return shadow->histories < INT32_MAX ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_shadow_start(crl_shadow *shadow) {
    const crl_memory *mem = shadow->mem;
    int32_t devices = shadow->schedule->devices;
    crl_history unwritten = {{CRL_HOLDS_NOTHING, -1, 0}, -1, -1, -1, -1, 0};
    shadow->first_value = CRL_NEW_ZEROED(mem, int64_t, devices + 1);
    if (!shadow->first_value) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t d = 0; d < devices; d++) {
        const crl_device_usage *usage = &shadow->usage[d];
        shadow->first_value[d + 1] =
            shadow->first_value[d] + usage->store_values + usage->host_values;
    }
    shadow->ended =
        CRL_NEW(mem, int32_t, (shadow->schedule->steps + 1) * crl_shadow_streams(shadow));
    shadow->history_of_value = CRL_NEW_ZEROED(mem, int32_t, shadow->first_value[devices]);
    if (!shadow->ended || !shadow->history_of_value) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_shadow_append(shadow, unwritten));
    return crl_shadow_set_clocks(shadow);
}

CRL_INTERNAL void crl_shadow_free(crl_shadow *shadow) {
    crl_free(shadow->mem, shadow->ended);
    crl_free(shadow->mem, shadow->first_value);
    crl_free(shadow->mem, shadow->history_of_value);
    crl_free(shadow->mem, shadow->history);
}

typedef struct crl_shadow_words {
    char text[96];
} crl_shadow_words;

static crl_shadow_words crl_shadow_user(const crl_shadow *shadow) {
    crl_shadow_words words = {"a solve"};
    if (shadow->step < shadow->schedule->steps) {
        snprintf(words.text, sizeof words.text, "%s %d", shadow->noun, shadow->step);
    }
    return words;
}

static crl_shadow_words crl_shadow_describe(crl_content content) {
    static const char *const kinds[] = {"nothing", "unsolved panel", "factors", "update matrix"};
    crl_shadow_words words;
    snprintf(words.text, sizeof words.text, "front %d's %s at depth %d", content.front,
             kinds[content.kind], content.depth);
    return words;
}

/* `earlier` may be -1, for none. */
static caracal_status crl_shadow_check_order(const crl_shadow *shadow, int32_t earlier,
                                             const char *verb, int64_t offset) {
    if (earlier == shadow->step) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s %d conflicts with itself at offset %lld", shadow->noun, earlier,
                        (long long)offset);
    }
    if (earlier >= 0 &&
        crl_shadow_clock(shadow, shadow->step)[crl_shadow_stream_of(shadow, earlier)] < earlier) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s %d is not ordered after %s %d, which %s offset %lld", shadow->noun,
                        shadow->step, shadow->noun, earlier, verb, (long long)offset);
    }
    return CARACAL_OK;
}

static caracal_status crl_shadow_check_content(const crl_shadow *shadow, const crl_history *old,
                                               int use, crl_content content, int64_t offset) {
    int is_expected = old->content.kind == content.kind && old->content.front == content.front &&
                      (use == CRL_USE_SUBTRACT || old->content.depth == content.depth);
    if (use == CRL_USE_WRITE || is_expected) {
        return CARACAL_OK;
    }
    crl_shadow_words user = crl_shadow_user(shadow);
    crl_shadow_words expected = crl_shadow_describe(content);
    crl_shadow_words found = crl_shadow_describe(old->content);
    if (old->writer < 0) {
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s expects %s at offset %lld, which nothing has written", user.text,
                        expected.text, (long long)offset);
    }
    return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                    "%s expects %s at offset %lld, where %s %d left %s", user.text, expected.text,
                    (long long)offset, shadow->noun, old->writer, found.text);
}

/* Checks the use in hand against a history that it has not met yet, and makes the successor. */
static caracal_status crl_shadow_advance(crl_shadow *shadow, int32_t index, int use,
                                         crl_content content, int64_t offset) {
    crl_history *old = &shadow->history[index];
    CRL_TRY(crl_shadow_check_order(shadow, old->writer, "writes", offset));
    CRL_TRY(crl_shadow_check_content(shadow, old, use, content, offset));
    for (int32_t h = index; use != CRL_USE_READ && h >= 0; h = shadow->history[h].before) {
        CRL_TRY(crl_shadow_check_order(shadow, shadow->history[h].reader, "reads", offset));
    }
    crl_history next = {content, shadow->step, -1, -1, -1, 0};
    if (use == CRL_USE_READ) {
        next.writer = old->writer;
        next.reader = shadow->step;
        next.before = index;
    } else if (use == CRL_USE_SUBTRACT) {
        next.content.depth += old->content.depth;
    } else if (use == CRL_USE_SOLVE) {
        next.content.kind = CRL_HOLDS_FACTORS;
        next.content.depth = 0;
    }
    old->seen_by = shadow->uses;
    /* A plain write forgets the past, so all of its values share one history. */
    if (use == CRL_USE_WRITE && shadow->written > 0) {
        old->successor = shadow->written;
        return CARACAL_OK;
    }
    old->successor = (int32_t)shadow->histories;
    shadow->written = old->successor;
    return crl_shadow_append(shadow, next);
}

/* Points `first` at the history of an area's first value, if all of it lies in its store. */
static caracal_status crl_shadow_locate(const crl_shadow *shadow, crl_area area, int32_t **first) {
    const crl_device_usage *usage = &shadow->usage[area.device];
    int is_on_host = crl_is_on_host(area.offset);
    int64_t offset = is_on_host ? area.offset - CRL_ON_HOST : area.offset;
    int64_t values = is_on_host ? usage->host_values : usage->store_values;
    int64_t span = (int64_t)(area.cols - 1) * area.ld + area.rows;
    *first = shadow->history_of_value + shadow->first_value[area.device];
    if (area.rows < 0 || area.cols < 0 || area.rows > area.ld || offset < 0 ||
        offset > values - span) {
        crl_shadow_words user = crl_shadow_user(shadow);
        return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR,
                        "%s uses %d x %d values with leading dimension %d at offset %lld, which "
                        "is no matrix in the %s of %lld",
                        user.text, area.rows, area.cols, area.ld, (long long)offset,
                        is_on_host ? "host store" : "store", (long long)values);
    }
    *first += (is_on_host ? usage->store_values : 0) + offset;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_shadow_use(crl_shadow *shadow, int use, crl_area area,
                                           crl_content content) {
    int32_t *history = NULL;
    if (area.rows == 0 || area.cols == 0) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_shadow_locate(shadow, area, &history));
    shadow->uses++;
    shadow->written = 0;
    for (int32_t col = 0; col < area.cols; col++) {
        int64_t first = (int64_t)col * area.ld;
        for (int64_t i = first; i < first + area.rows; i++) {
            if (shadow->history[history[i]].seen_by != shadow->uses) {
                CRL_TRY(crl_shadow_advance(shadow, history[i], use, content,
                                           (area.offset + i) % CRL_ON_HOST));
            }
            history[i] = shadow->history[history[i]].successor;
        }
    }
    return CARACAL_OK;
}

/* Each run of values with one content is a read and a write. */
CRL_INTERNAL caracal_status crl_shadow_copy(crl_shadow *shadow, crl_area to, crl_area from) {
    int32_t *history = NULL;
    CRL_TRY(crl_shadow_locate(shadow, from, &history));
    for (int64_t col = 0; col < from.cols; col++) {
        const int32_t *column = history + col * from.ld;
        for (int32_t row = 0, end = 0; row < from.rows; row = end) {
            crl_content content = shadow->history[column[row]].content;
            while (end < from.rows &&
                   memcmp(&shadow->history[column[end]].content, &content, sizeof content) == 0) {
                end++;
            }
            crl_area source = {from.device, from.offset + col * from.ld + row, from.ld, end - row,
                               1};
            crl_area target = {to.device, to.offset + col * to.ld + row, to.ld, end - row, 1};
            CRL_TRY(crl_shadow_use(shadow, CRL_USE_READ, source, content));
            CRL_TRY(crl_shadow_use(shadow, CRL_USE_WRITE, target, content));
        }
    }
    return CARACAL_OK;
}
