/* Makes the guest's own git directory, before the guest runs anything. */
#pragma once

#include "jaild/git/stores.h"

typedef struct {
    Refs *refs;       /* the host's, as the guest starts with them */
    char *index_tree; /* what the guest's index starts as */
} Seed;

/* Fills `seed`, whose members the caller frees. Sentences for the user are added to `notices`. */
bool seed_guest(Stores *stores, const PathRules *rules, Seed *seed, GPtrArray *notices, GError **error);

/* The user's own ignore file and the repository's, as one. */
char *seed_read_excludes(const Stores *stores);
