/* Puts a jail's deletes in the audit log. Each row there costs a sync, so a burst shares one. */
#pragma once

#include "audit-db/audit.h"
#include "jaild/journal/catalogue.h"

#define DELETE_LOG_ROW_PATHS 5000

typedef struct DeleteLog DeleteLog;

/* Both are borrowed. */
DeleteLog *delete_log_new(const Journal *journal, Audit *audit);
void delete_log_free(DeleteLog *log);

/* `before` is the BEFORE of a delete that succeeded. */
void delete_log_add(DeleteLog *log, const Record *before);

/* How many wait for a row. */
guint delete_log_count(const DeleteLog *log);

/* Whether the burst is over, or has waited long enough. */
bool delete_log_is_due(const DeleteLog *log);

/* Writes a row if any wait. After a failure they still do. */
bool delete_log_write(DeleteLog *log, GError **error);
