/* Makes the guest's programs trust the jail's certificate authority. */
#pragma once

#include "common/base.h"

bool certificates_install(const char *pem, GError **error);

/* Adds the variables for programs that have a trust store of their own. Takes `environment`. */
GStrv certificates_add_variables(GStrv environment);
