/* The user's word on versions of protected files, and the versions that the jail's commits are waiting on.
 * Safe to use from any thread. */
#pragma once

#include "jaild/git/changes.h"

typedef struct Consent Consent;

typedef enum {
    CONSENT_UNASKED,
    CONSENT_GIVEN,
    CONSENT_WITHHELD,
} ConsentState;

typedef struct {
    char *path;
    Change change;
} WantedChange;

Consent *consent_new(void);
void consent_free(Consent *consent);

ConsentState consent_get(Consent *consent, const char *path, const Entry *version);
void consent_set(Consent *consent, const char *path, const Entry *version, ConsentState state);

/* What one round of bringing commits home wants is listed once that round has ended. */
void consent_want(Consent *consent, const char *path, const Change *change);
void consent_end_round(Consent *consent);

/* Of WantedChange: those that the user has not been asked about. */
GArray *consent_list_wanted(Consent *consent);
