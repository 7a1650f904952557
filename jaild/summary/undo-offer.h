/* The desktop notification that tracked files are deleted, and its Undo button. It is no request: nothing
 * waits for it, and it may outlive its jail. */
#pragma once

#include "audit-db/audit.h"
#include "jaild/summary/deleted-files.h"

#define UNDO_OFFER_MINUTES 10

typedef struct UndoOffer UndoOffer;

/* Takes `files`. `environment` leads to the user's desktop. */
UndoOffer *undo_offer_show(const Journal *journal, Audit *audit, const char *const *environment,
                           GArray *files);

/* False once it is answered, dismissed or taken down, or if it could not be shown. */
bool undo_offer_is_up(const UndoOffer *offer);

void undo_offer_withdraw(UndoOffer *offer);

/* It stays up. */
void undo_offer_release(UndoOffer *offer);
