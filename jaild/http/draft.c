#include "jaild/http/draft.h"

#include <string.h>

void draft_begin(Draft *draft)
{
    draft_clear(draft);
    draft->head = head_new();
}

void draft_clear(Draft *draft)
{
    g_clear_pointer(&draft->head, head_free);
    *draft = (Draft){.head = NULL};
}

bool draft_fail(Draft *draft, int status, const char *fault)
{
    if (!draft->fault) {
        draft->fault = fault;
        draft->fault_status = status;
    }
    return false;
}

bool draft_count(Draft *draft, size_t length)
{
    draft->bytes += length;
    return draft->bytes <= HEAD_MAX_BYTES ? !draft->fault
                                          : draft_fail(draft, 431, "its headers pass the limit of 64 KiB");
}

static bool is_token(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!g_ascii_isalnum(text[i]) && !(text[i] && strchr("!#$%&'*+-.^_`|~", text[i])))
            return false;
    return length > 0;
}

bool draft_add_field(Draft *draft, const char *untrusted_name, size_t name_length,
                     const char *untrusted_value, size_t value_length)
{
    if (draft->head->fields->len >= HEAD_MAX_FIELDS)
        return draft_fail(draft, 431, "it has more than " G_STRINGIFY(HEAD_MAX_FIELDS) " headers");
    bool is_clean = is_token(untrusted_name, name_length);
    for (size_t i = 0; is_clean && i < value_length; i++)
        is_clean = !g_ascii_iscntrl(untrusted_value[i]) || untrusted_value[i] == '\t';
    if (!is_clean || draft->fault)
        return draft_fail(draft, 400, "a header has a character that HTTP does not allow");
    Field field = {g_strndup(untrusted_name, name_length),
                   g_strstrip(g_strndup(untrusted_value, value_length))};
    g_array_append_val(draft->head->fields, field);
    return true;
}

bool draft_set_method(Draft *draft, const char *untrusted_method, size_t length)
{
    g_autofree char *method = g_strndup(untrusted_method, length);
    /* Some servers read "delete" as DELETE. */
    if (draft->head->method || length == 0 || length > 24 || strspn(method, G_CSET_A_2_Z "-") != length)
        return draft_fail(draft, 400, "its method is not a word in capitals");
    if (strcmp(method, "CONNECT") == 0 || strcmp(method, "TRACE") == 0)
        return draft_fail(draft, 405, "CONNECT and TRACE are never sent; a jail needs no proxy settings");
    draft->head->method = g_steal_pointer(&method);
    return true;
}

bool draft_set_target(Draft *draft, const char *untrusted_target, size_t length)
{
    g_autoptr(GString) target = g_string_sized_new(length);
    for (size_t i = 0; i < length; i++) {
        guint8 byte = (guint8)untrusted_target[i];
        if (byte <= ' ' || byte == 0x7f || byte == '#')
            return draft_fail(draft, 400, "its URL has a character that HTTP does not allow");
        if (byte < 0x80)
            g_string_append_c(target, (char)byte);
        else
            g_string_append_printf(target, "%%%02X", byte);
    }
    if (target->len > DRAFT_MAX_TARGET_BYTES)
        return draft_fail(draft, 414, "its URL passes the limit of 16 KiB");
    if (target->str[0] != '/' || draft->head->target)
        return draft_fail(draft, 400, "it does not ask for a path; a jail needs no proxy settings");
    draft->head->target = g_strdup(target->str);
    return true;
}

static bool take_host(Draft *draft)
{
    Head *head = draft->head;
    const char *host = head_get(head, "host");
    if (head_count(head, "host") > 1 ||
        (host && head->authority && g_ascii_strcasecmp(host, head->authority)))
        return draft_fail(draft, 400, "it names two hosts");
    if (!head->authority)
        head->authority = g_strdup(host);
    return true;
}

static bool take_framing(Draft *draft)
{
    Head *head = draft->head;
    const char *length = head_get(head, "content-length");
    const char *coding = head_get(head, "transfer-encoding");
    if (head_count(head, "content-length") + head_count(head, "transfer-encoding") > 1 ||
        (coding && g_ascii_strcasecmp(coding, "chunked") != 0) ||
        (length && (!g_ascii_isdigit(length[0]) ||
                    !g_ascii_string_to_signed(length, 10, 0, G_MAXINT64, &head->length, NULL))))
        return draft_fail(draft, 400, "the length of its body can be read in more than one way");
    head->has_body = coding || head->length > 0;
    return true;
}

/* HTTP/2 in the clear would carry requests past every check. */
static void take_upgrade(Head *head)
{
    const char *protocol = head_get(head, "upgrade");
    if (protocol && (g_ascii_strcasecmp(protocol, "websocket") == 0 || strcmp(protocol, "SPDY/3.1") == 0))
        head->upgrade = g_strdup(protocol);
}

static void drop_hop_fields(Head *head)
{
    static const char *const names[] = {
        "connection",       "content-length",    "host",    "http2-settings", "alt-svc", "keep-alive",
        "proxy-connection", "transfer-encoding", "upgrade",
    };
    g_autofree char *nominated = g_strdup(head_get(head, "connection"));
    for (char *rest = nominated, *name; (name = strsep(&rest, ", \t"));)
        if (name[0] && g_ascii_strcasecmp(name, "te") != 0)
            head_remove(head, name);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        head_remove(head, names[i]);
    /* gRPC servers want to see this one value. */
    bool takes_trailers = g_strcmp0(head_get(head, "te"), "trailers") == 0;
    head_remove(head, "te");
    if (takes_trailers)
        head_add(head, "te", "trailers");
}

Head *draft_finish(Draft *draft)
{
    if (draft->fault || !take_host(draft) || !take_framing(draft))
        return NULL;
    take_upgrade(draft->head);
    drop_hop_fields(draft->head);
    return g_steal_pointer(&draft->head);
}
