/* The host's own requests to a provider. */
#pragma once

#include "common/base.h"

typedef struct {
    long status;
    char *body;
    size_t length;
} HttpsAnswer;

static inline void https_answer_clear(HttpsAnswer *answer)
{
    g_clear_pointer(&answer->body, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpsAnswer, https_answer_clear)

/* Posts through the proxy and with the trust store that `environment` names, and by the [host] and ca-file
 * settings of the user and the team, never of a project. Follows no redirect. Any status is an answer. */
bool https_post(const char *url, const char *content_type, const char *body, const char *const *environment,
                HttpsAnswer *answer, GError **error);
