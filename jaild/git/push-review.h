/* Says what a frozen push would do. It is worked out on the host, from quarantine and the remote's own
 * listing; of the guest's claims it uses only the ids that would be pushed. */
#pragma once

#include "jaild/git/request.h"
#include "jaild/git/stores.h"

/* All of it is safe to show. */
typedef struct {
    const char *operation; /* of the most harmful update */
    char *target;
    char *summary;
    char *detail;
    bool destructive;
} PushReview;

PushReview *push_review_new(const Stores *stores, const Request *request, Refs *listing, const char *identity,
                            GError **error);
void push_review_free(PushReview *review);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PushReview, push_review_free)
