/* The caller's proxy settings. Pure. */
#pragma once

#include "common/base.h"

/* The URL of the proxy for a host, by https_proxy, http_proxy, all_proxy and no_proxy in either case; or
 * NULL. */
char *proxy_choose(const char *const *environment, const char *host, guint16 port, bool is_plain_http);

/* The value of Proxy-Authorization for an http:// proxy's URL, or NULL if it has no user. */
char *proxy_authorization(const char *url);
