#pragma once

#include "jaild/http/wire.h"

/* Copies each way, unread, until both have ended or one is cut. Blocks. */
void tunnel_run(Wire *first, Wire *second);
