/* Prints one flat JSON object. */
#ifndef JSON_H
#define JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set the stream, and zero the rest. */
typedef struct json_object {
    FILE *stream;
    int members;
} json_object;

/* NULL becomes null, and each byte that is not part of valid UTF-8 becomes U+FFFD. */
void json_text(json_object *json, const char *key, const char *value);
void json_int(json_object *json, const char *key, int64_t value);
/* JSON has no NaN or infinity, so they become null. */
void json_real(json_object *json, const char *key, double value);
void json_bool(json_object *json, const char *key, bool value);
/* Ends an object that has at least one member. */
void json_end(json_object *json);

#endif
