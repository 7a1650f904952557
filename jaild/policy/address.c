#include "jaild/policy/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "jaild/policy/host-pattern.h"

typedef struct {
    const char *start;
    unsigned bits;
} Range;

/* The first that holds an address counts. From IANA's special-purpose registries and the clouds' manuals. */
static const struct {
    Range range;
    AddressClass class;
} classes[] = {
    {{"0.0.0.0", 8}, ADDRESS_FORBIDDEN},
    {{"169.254.0.0", 16}, ADDRESS_FORBIDDEN},
    {{"100.100.100.200", 32}, ADDRESS_FORBIDDEN}, /* Alibaba */
    {{"100.96.0.96", 32}, ADDRESS_FORBIDDEN},     /* Volcengine */
    {{"168.63.129.16", 32}, ADDRESS_FORBIDDEN},   /* Azure */
    {{"192.0.0.192", 32}, ADDRESS_FORBIDDEN},     /* Oracle */
    {{"224.0.0.0", 4}, ADDRESS_FORBIDDEN},
    {{"255.255.255.255", 32}, ADDRESS_FORBIDDEN},
    {{"127.0.0.0", 8}, ADDRESS_LOOPBACK},
    {{"10.0.0.0", 8}, ADDRESS_PRIVATE},
    {{"100.64.0.0", 10}, ADDRESS_PRIVATE},
    {{"172.16.0.0", 12}, ADDRESS_PRIVATE},
    {{"192.0.0.0", 24}, ADDRESS_PRIVATE},
    {{"192.0.2.0", 24}, ADDRESS_PRIVATE},
    {{"192.88.99.0", 24}, ADDRESS_PRIVATE},
    {{"192.168.0.0", 16}, ADDRESS_PRIVATE},
    {{"198.18.0.0", 15}, ADDRESS_PRIVATE},
    {{"198.51.100.0", 24}, ADDRESS_PRIVATE},
    {{"203.0.113.0", 24}, ADDRESS_PRIVATE},
    {{"240.0.0.0", 4}, ADDRESS_PRIVATE},
    {{"0.0.0.0", 0}, ADDRESS_PUBLIC},

    {{"::", 128}, ADDRESS_FORBIDDEN},
    {{"fe80::", 10}, ADDRESS_FORBIDDEN},
    {{"ff00::", 8}, ADDRESS_FORBIDDEN},
    {{"fd00:ec2::", 32}, ADDRESS_FORBIDDEN},          /* AWS */
    {{"fd20:ce::254", 128}, ADDRESS_FORBIDDEN},       /* Google */
    {{"fd00:c1::a9fe:a9fe", 128}, ADDRESS_FORBIDDEN}, /* Oracle */
    {{"fd00:42::42", 128}, ADDRESS_FORBIDDEN},        /* Scaleway */
    {{"fd00:a9fe:a9fe::1", 128}, ADDRESS_FORBIDDEN},  /* Akamai */
    {{"fd00:100::100:200", 128}, ADDRESS_FORBIDDEN},  /* Alibaba */
    {{"::1", 128}, ADDRESS_LOOPBACK},
    {{"2001::", 23}, ADDRESS_PRIVATE},
    {{"2001:db8::", 32}, ADDRESS_PRIVATE},
    {{"3fff::", 20}, ADDRESS_PRIVATE},
    {{"2000::", 3}, ADDRESS_PUBLIC},
};

/* IPv6 addresses that stand for an IPv4 one, and the byte at which that starts. */
static const struct {
    Range range;
    size_t offset;
} wrappers[] = {
    {{"::ffff:0:0", 96}, 12}, {{"::ffff:0:0:0", 96}, 12}, {{"::", 96}, 12},
    {{"64:ff9b::", 96}, 12},  {{"64:ff9b:1::", 96}, 12},  {{"2002::", 16}, 2},
};

static const char *const metadata_names[] = {
    "metadata.google.internal",
    "metadata.goog",
    "metadata.tencentyun.com",
    "instance-data.ec2.internal",
    NULL,
};

typedef struct {
    int family;
    const guint8 *bytes;
} Bytes;

static bool is_in(const Range *range, Bytes address)
{
    guint8 start[16] = {0};
    if (inet_pton(address.family, range->start, start) != 1)
        return false;
    size_t whole = range->bits / 8;
    unsigned rest = range->bits % 8;
    return memcmp(start, address.bytes, whole) == 0 &&
           (rest == 0 || (start[whole] ^ address.bytes[whole]) >> (8 - rest) == 0);
}

static Bytes unwrap(GInetAddress *address)
{
    Bytes whole = {(int)g_inet_address_get_family(address), g_inet_address_to_bytes(address)};
    if (g_inet_address_get_is_any(address) || g_inet_address_get_is_loopback(address))
        return whole;
    for (size_t i = 0; i < G_N_ELEMENTS(wrappers); i++) {
        if (is_in(&wrappers[i].range, whole))
            return (Bytes){AF_INET, whole.bytes + wrappers[i].offset};
    }
    return whole;
}

AddressClass address_classify(GInetAddress *address)
{
    Bytes bytes = unwrap(address);
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if (is_in(&classes[i].range, bytes))
            return classes[i].class;
    }
    return ADDRESS_PRIVATE;
}

AddressClass address_classify_host(const char *host)
{
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(host);
    if (address)
        return address_classify(address);
    if (g_strv_contains(metadata_names, host))
        return ADDRESS_FORBIDDEN;
    return host_name_is_localhost(host) ? ADDRESS_LOOPBACK : ADDRESS_PUBLIC;
}

char *address_unwrap(GInetAddress *address)
{
    Bytes bytes = unwrap(address);
    char text[INET6_ADDRSTRLEN];
    return g_strdup(inet_ntop(bytes.family, bytes.bytes, text, sizeof text));
}
