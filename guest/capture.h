/* Makes every TCP connection to another machine arrive at one socket of ours. It needs no module and no tool
 * in the image: a route makes all addresses local, and a socket-lookup program picks the listener. */
#pragma once

#include "common/base.h"

/* 198.18.0.1, which is kept for benchmarks and so is in nobody's way. Made-up addresses follow it. */
#define CAPTURE_OWN_ADDRESS 0xc6120001U
#define CAPTURE_OWN_ADDRESS_TEXT "198.18.0.1"

/* Returns the listener, or -1. getsockname() on a connection gives where it was meant to go. */
int capture_start(GError **error);
