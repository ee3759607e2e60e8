#include "json.h"

#include <inttypes.h>
#include <math.h>

/* The bytes of the well-formed UTF-8 character that starts here, or 0 (RFC 3629). */
static int character_length(const unsigned char *text) {
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) {
        return 1;
    }
    if (text[0] < 0xC0 || text[0] >= 0xF8) {
        return 0;
    }
    int length = 2 + (text[0] >= 0xE0) + (text[0] >= 0xF0);
    uint32_t code = text[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_code[length] || code > 0x10FFFF || is_surrogate ? 0 : length;
}

static void print_string(FILE *stream, const char *string) {
    fputc('"', stream);
    for (const unsigned char *text = (const unsigned char *)string; *text;) {
        int length = character_length(text);
        if (length == 0) {
            fputs("\\ufffd", stream);
            length = 1;
        } else if (*text < ' ') {
            fprintf(stream, "\\u%04x", *text);
        } else if (*text == '"' || *text == '\\') {
            fprintf(stream, "\\%c", *text);
        } else {
            fwrite(text, 1, (size_t)length, stream);
        }
        text += length;
    }
    fputc('"', stream);
}

static void print_key(json_object *json, const char *key) {
    fputs(json->members++ ? ",\n  " : "{\n  ", json->stream);
    print_string(json->stream, key);
    fputs(": ", json->stream);
}

void json_text(json_object *json, const char *key, const char *value) {
    print_key(json, key);
    if (value) {
        print_string(json->stream, value);
    } else {
        fputs("null", json->stream);
    }
}

void json_int(json_object *json, const char *key, int64_t value) {
    print_key(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_real(json_object *json, const char *key, double value) {
    print_key(json, key);
    if (isfinite(value)) {
        fprintf(json->stream, "%.17g", value);
    } else {
        fputs("null", json->stream);
    }
}

void json_bool(json_object *json, const char *key, bool value) {
    print_key(json, key);
    fputs(value ? "true" : "false", json->stream);
}

void json_end(json_object *json) {
    fputs("\n}\n", json->stream);
}
