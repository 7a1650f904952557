/* Patterns for the path of a URL. Pure. A pattern matches a path and all below it, on whole segments; `*`
 * stands for any part of one segment, and `**` for any number of segments. */
#pragma once

#include "common/base.h"

typedef enum {
    URL_PATH_DIFFERS,
    URL_PATH_UNCLEAR, /* it depends on how the server reads the path: enough to refuse, never to allow */
    URL_PATH_MATCHES,
} UrlPathMatch;

/* The canonical spelling of a pattern. */
char *url_path_pattern(const char *untrusted_pattern, GError **error);

/* `pattern` is canonical, or NULL for any. `untrusted_target` is a path and query as sent, or NULL. */
UrlPathMatch url_path_match(const char *pattern, const char *untrusted_target);
