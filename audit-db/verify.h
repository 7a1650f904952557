/* Checks the audit log against its hash chain and its head file. */
#pragma once

#include "common/base.h"

typedef struct {
    gint64 rows;
    char *last_hash;      /* NULL without rows */
    GPtrArray *findings;  /* sentences that name the damage; empty if intact */
    gint64 more_findings; /* those left out of a long list */
} AuditVerdict;

/* Fails only if the log cannot be read. */
AuditVerdict *audit_verify(const char *path, GError **error);
void audit_verdict_free(AuditVerdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuditVerdict, audit_verdict_free)
