/* Host names, and patterns of them. Pure. Every name goes through host_name_canonical() once, and is compared
 * only in that form. */
#pragma once

#include "jaild/policy/url-path.h"

/* Lower case with no trailing dot, or an IP address as inet_ntop() writes it, without brackets. Fails for
 * anything else, and for numeric forms such as 0x7f.1 that a resolver would read as an address. */
char *host_name_canonical(const char *untrusted_name, GError **error);

/* Splits NAME, NAME:PORT or [ADDRESS]:PORT, and returns the canonical name. `*port` is 0 if there is none. */
char *host_name_split(const char *untrusted_authority, guint16 *port, GError **error);

/* The reverse of host_name_split(). A port of 0 is left out. */
char *host_name_join(const char *host, guint16 port);

/* These two take a canonical name. */
bool host_name_is_address(const char *host);
bool host_name_is_localhost(const char *host);

/* [SCHEME://]HOST[:PORT][/PATH]. HOST may have a wildcard; with no port it means 80 and 443. */
typedef struct HostPattern HostPattern;

HostPattern *host_pattern_parse(const char *untrusted_text, GError **error);
HostPattern *host_pattern_copy(const HostPattern *pattern);
void host_pattern_free(HostPattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostPattern, host_pattern_free)

/* Its canonical spelling. */
const char *host_pattern_text(const HostPattern *pattern);

/* Whether it names this host and port, whatever its path. */
bool host_pattern_covers(const HostPattern *pattern, const char *host, guint16 port);

/* As host_pattern_covers(), for a pattern that refuses. It reaches as far as it can be read to: every port
 * unless it names one, and with a lone `*` every host. */
bool host_pattern_bars(const HostPattern *pattern, const char *host, guint16 port);

/* Whether it names this host, whatever the port. A lone `*` names neither an IP address nor localhost. */
bool host_pattern_names(const HostPattern *pattern, const char *host);

/* Its parts: the host with any wildcard; the port or 0; the path or NULL. */
const char *host_pattern_host(const HostPattern *pattern);
guint16 host_pattern_port(const HostPattern *pattern);
const char *host_pattern_path(const HostPattern *pattern);

/* Of two patterns that cover a host, the one that names it more closely has the higher number. */
size_t host_pattern_precision(const HostPattern *pattern);
