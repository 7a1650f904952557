#include "jaild/reply.h"

#include "common/bus.h"
#include "common/text.h"

void reply(GDBusMethodInvocation *call, GVariant *values)
{
    reply_with_fds(call, values, NULL);
}

void reply_with_fds(GDBusMethodInvocation *call, GVariant *values, GUnixFDList *fds)
{
    g_dbus_method_invocation_return_value_with_unix_fd_list(
        call, g_variant_new("(@a{sv})", values ? values : g_variant_new("a{sv}", NULL)), fds);
}

void reply_error(GDBusMethodInvocation *call, const char *message)
{
    g_autofree char *visible = text_visible_lines(message);
    g_dbus_method_invocation_return_dbus_error(call, BUS_INTERFACE ".Failed", visible);
}

GVariant *reply_notices(const GPtrArray *notices)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    for (guint i = 0; i < notices->len; i++)
        g_variant_builder_add_value(&list, g_variant_new_take_string(text_visible_lines(notices->pdata[i])));
    return g_variant_builder_end(&list);
}
