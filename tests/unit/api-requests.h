/* Requests written as text, for the tests of jaild/api. */
#pragma once

#include "jaild/api/operation.h"

/* "METHOD HOST/TARGET", a line for each header, and after an empty line the body. `*body` is never NULL. */
Head *request_from_text(const char *text, GBytes **body);

const ApiRules *shipped_rules(void);
Operation *classify_text(const char *api, const char *text, bool with_body);

/* A case leaves out what it does not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
typedef struct {
    const char *request;
    Effect effect;
    const char *summary; /* NULL: any */
    const char *prefix;  /* NULL: none */
} OperationCase;

/* Also checks that the head alone gives the same answer or none. */
void check_operations(const char *api, const OperationCase *cases, size_t count);
#define CHECK_OPERATIONS(api, ...)                          \
    do {                                                    \
        static const OperationCase cases[] = {__VA_ARGS__}; \
        check_operations(api, cases, G_N_ELEMENTS(cases));  \
    } while (0)
