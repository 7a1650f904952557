#pragma once

#include "common/base.h"

/* The only variables that a command inherits from the host: terminal, locale and time zone. */
GStrv inherited_variables(void);
