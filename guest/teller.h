/* Writes what the host says about a connection to the standard error of the process that holds it. */
#pragma once

#include "common/mux.h"

bool teller_start(Mux *mux, GError **error);
