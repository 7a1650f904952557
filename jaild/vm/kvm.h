#pragma once

#include "common/base.h"

/* Whether a guest can really run under KVM. If not, `error` says why. */
bool kvm_works(GError **error);
