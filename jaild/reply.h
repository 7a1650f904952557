/* Answers to a client's call. Each consumes `call`, and takes a floating a{sv} or NULL. */
#pragma once

#include <gio/gio.h>

#include "common/base.h"

void reply(GDBusMethodInvocation *call, GVariant *values);
void reply_with_fds(GDBusMethodInvocation *call, GVariant *values, GUnixFDList *fds);
void reply_error(GDBusMethodInvocation *call, const char *message);

/* A floating `as` of sentences that are safe to show. */
GVariant *reply_notices(const GPtrArray *notices);
