/* What kind of place an IP address is. Pure. An IPv4 address counts the same inside an IPv6 one. */
#pragma once

#include <gio/gio.h>

#include "common/base.h"

typedef enum {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE,
    ADDRESS_LOOPBACK,
    ADDRESS_FORBIDDEN, /* link-local, cloud metadata, multicast or unspecified */
} AddressClass;

AddressClass address_classify(GInetAddress *address);

/* For a canonical host. A name is public, but for localhost and the names of metadata services. */
AddressClass address_classify_host(const char *host);

/* The canonical text of the IPv4 address that `address` stands for, or else its own. */
char *address_unwrap(GInetAddress *address);
