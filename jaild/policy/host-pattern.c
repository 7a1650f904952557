#include "jaild/policy/host-pattern.h"

#include <arpa/inet.h>
#include <string.h>

#include "jaild/policy/config-value.h"

enum {
    MAX_NAME_BYTES = 253,
    MAX_LABEL_BYTES = 63,
};

struct HostPattern {
    char *host; /* a canonical name, "*." and one, or "*" */
    guint16 port;
    char *path;
    char *text;
};

static char *canonical_address(const char *text)
{
    struct in6_addr bytes;
    char written[INET6_ADDRSTRLEN];
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, text, &bytes) != 1)
        return NULL;
    return g_strdup(inet_ntop(family, &bytes, written, sizeof written));
}

static bool is_number(const char *label)
{
    if (g_str_has_prefix(label, "0x"))
        return !label[2 + strspn(label + 2, G_CSET_DIGITS "abcdef")];
    return !label[strspn(label, G_CSET_DIGITS)];
}

/* `name` is in lower case, and has lost its trailing dot. */
static const char *find_fault(const char *name)
{
    if (!g_str_is_ascii(name))
        return "it is not ASCII; write an international name in its xn-- form";
    if (strlen(name) > MAX_NAME_BYTES)
        return "it is longer than 253 characters";
    if (strchr(name, '*'))
        return "a * can only be the whole first label of a pattern, as in *.example.org";
    if (name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-_.")])
        return "a name has only letters, digits, dots, dashes and underscores";
    if (name[0] == '.' && name[1])
        return "it starts with a dot; a pattern for subdomains is written *.example.org";
    for (const char *label = name;;) {
        size_t length = strcspn(label, ".");
        if (length == 0 || length > MAX_LABEL_BYTES || *label == '-')
            return "each part between dots has 1 to 63 characters, and no dash first";
        if (!label[length])
            return is_number(label) ? "it ends in a number; write an IPv4 address as in 192.0.2.1" : NULL;
        label += length + 1;
    }
}

char *host_name_canonical(const char *untrusted_name, GError **error)
{
    char *address = canonical_address(untrusted_name);
    if (address)
        return address;
    g_autofree char *name = g_ascii_strdown(untrusted_name, -1);
    if (g_str_has_suffix(name, "."))
        name[strlen(name) - 1] = '\0';
    const char *fault = find_fault(name);
    if (!fault)
        return g_steal_pointer(&name);
    config_value_fail(error, untrusted_name, "is not a host name: %s", fault);
    return NULL;
}

/* Returns the host as it is written, without brackets. */
static char *take_port(const char *authority, guint16 *port, GError **error)
{
    *port = 0;
    const char *close = *authority == '[' ? strchr(authority, ']') : NULL;
    const char *rest = close ? close + 1 : authority + strcspn(authority, ":");
    g_autofree char *host = close ? g_strndup(authority + 1, (gsize)(close - authority - 1))
                                  : g_strndup(authority, (gsize)(rest - authority));
    guint64 number = 0;
    if (close ? !strchr(host, ':') : *rest && strchr(rest + 1, ':')) {
        config_value_fail(error, authority, "is not NAME, NAME:PORT or [IPv6 ADDRESS]:PORT");
        return NULL;
    }
    if (*rest && (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, G_MAXUINT16, &number, NULL))) {
        config_value_fail(error, authority, "does not end in a port from 1 to 65535");
        return NULL;
    }
    *port = (guint16)number;
    return g_steal_pointer(&host);
}

char *host_name_split(const char *untrusted_authority, guint16 *port, GError **error)
{
    g_autofree char *host = take_port(untrusted_authority, port, error);
    return host ? host_name_canonical(host, error) : NULL;
}

char *host_name_join(const char *host, guint16 port)
{
    GString *authority = g_string_new(NULL);
    g_string_printf(authority, strchr(host, ':') ? "[%s]" : "%s", host);
    if (port)
        g_string_append_printf(authority, ":%u", port);
    return g_string_free(authority, FALSE);
}

bool host_name_is_address(const char *host)
{
    struct in_addr bytes;
    return strchr(host, ':') || inet_pton(AF_INET, host, &bytes) == 1;
}

bool host_name_is_localhost(const char *host)
{
    return strcmp(host, "localhost") == 0 || g_str_has_suffix(host, ".localhost");
}

static char *canonical_wildcard(const char *written, GError **error)
{
    if (strcmp(written, "*") == 0)
        return g_strdup(written);
    if (!g_str_has_prefix(written, "*."))
        return host_name_canonical(written, error);
    g_autofree char *domain = host_name_canonical(written + 2, error);
    if (domain && host_name_is_address(domain)) {
        config_value_fail(error, written, "puts a wildcard before an IP address");
        return NULL;
    }
    return domain ? g_strconcat("*.", domain, NULL) : NULL;
}

static bool take_scheme(const char **text, guint16 *port, GError **error)
{
    const char *end = *text + strcspn(*text, ":/");
    if (!g_str_has_prefix(end, "://"))
        return true;
    if (g_ascii_strncasecmp(*text, "https:", 6) == 0)
        *port = 443;
    else if (g_ascii_strncasecmp(*text, "http:", 5) == 0)
        *port = 80;
    else
        return config_value_fail(error, *text, "has a scheme other than http or https; write HOST:PORT");
    *text = end + 3;
    return true;
}

HostPattern *host_pattern_parse(const char *untrusted_text, GError **error)
{
    const char *rest = untrusted_text;
    guint16 scheme_port = 0;
    if (!take_scheme(&rest, &scheme_port, error))
        return NULL;
    const char *path = rest + strcspn(rest, "/");
    g_autofree char *authority = g_strndup(rest, (gsize)(path - rest));
    if (strchr(authority, '@')) {
        /* Not quoted, as it may hold a password. */
        fail(error, "a host is written without a user name or password, and only allow takes a @preset");
        return NULL;
    }
    g_autoptr(HostPattern) pattern = g_new0(HostPattern, 1);
    g_autofree char *written = take_port(authority, &pattern->port, error);
    pattern->host = written ? canonical_wildcard(written, error) : NULL;
    if (!pattern->host)
        return NULL;
    if (*path && path[1]) {
        if (rest == untrusted_text && !pattern->port && host_name_is_address(pattern->host) &&
            !path[1 + strspn(path + 1, G_CSET_DIGITS)]) {
            config_value_fail(error, untrusted_text, "looks like a range of addresses; name each address");
            return NULL;
        }
        pattern->path = url_path_pattern(path, error);
        if (!pattern->path)
            return NULL;
    }
    if (!pattern->port)
        pattern->port = scheme_port;
    g_autofree char *joined = host_name_join(pattern->host, pattern->port);
    pattern->text = g_strconcat(joined, pattern->path, NULL);
    return g_steal_pointer(&pattern);
}

HostPattern *host_pattern_copy(const HostPattern *pattern)
{
    HostPattern *copy = g_new(HostPattern, 1);
    *copy = (HostPattern){g_strdup(pattern->host), pattern->port, g_strdup(pattern->path),
                          g_strdup(pattern->text)};
    return copy;
}

void host_pattern_free(HostPattern *pattern)
{
    if (!pattern)
        return;
    g_free(pattern->host);
    g_free(pattern->path);
    g_free(pattern->text);
    g_free(pattern);
}

const char *host_pattern_text(const HostPattern *pattern)
{
    return pattern->text;
}

const char *host_pattern_host(const HostPattern *pattern)
{
    return pattern->host;
}

guint16 host_pattern_port(const HostPattern *pattern)
{
    return pattern->port;
}

const char *host_pattern_path(const HostPattern *pattern)
{
    return pattern->path;
}

bool host_pattern_names(const HostPattern *pattern, const char *host)
{
    if (*pattern->host != '*')
        return strcmp(pattern->host, host) == 0;
    if (pattern->host[1])
        return g_str_has_suffix(host, pattern->host + 1);
    return !host_name_is_address(host) && !host_name_is_localhost(host);
}

bool host_pattern_covers(const HostPattern *pattern, const char *host, guint16 port)
{
    return (pattern->port ? port == pattern->port : port == 80 || port == 443) &&
           host_pattern_names(pattern, host);
}

bool host_pattern_bars(const HostPattern *pattern, const char *host, guint16 port)
{
    return (!pattern->port || pattern->port == port) &&
           (strcmp(pattern->host, "*") == 0 || host_pattern_names(pattern, host));
}

size_t host_pattern_precision(const HostPattern *pattern)
{
    size_t of_host = *pattern->host == '*' ? strlen(pattern->host) : 2 * (size_t)MAX_NAME_BYTES;
    return 2 * of_host + (pattern->port != 0);
}
