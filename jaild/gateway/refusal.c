#include "jaild/gateway/refusal.h"

#include <json-glib/json-glib.h>
#include <string.h>

#include "common/text.h"

static bool has_word(const Head *request, const char *field, const char *word)
{
    const char *value = request ? head_get(request, field) : NULL;
    return value && strstr(value, word);
}

/* gh and AWS show "message", npm shows "error", and kubectl wants a Status. */
static char *as_json(int status, const char *message)
{
    g_autoptr(JsonObject) object = json_object_new();
    const char *const members[][2] = {{"message", message},           {"error", message},
                                      {"__type", "AgentJailRefusal"}, {"kind", "Status"},
                                      {"apiVersion", "v1"},           {"status", "Failure"}};
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_string_member(object, members[i][0], members[i][1]);
    json_object_set_int_member(object, "code", status);
    g_autoptr(JsonNode) node = json_node_init_object(json_node_alloc(), object);
    return json_to_string(node, FALSE);
}

static char *as_aws_xml(const Head *request, const char *message)
{
    bool is_s3 = has_word(request, "authorization", "/s3/aws4_request");
    return g_markup_printf_escaped(is_s3
                                       ? "<Error><Code>AgentJailRefusal</Code><Message>%s</Message></Error>\n"
                                       : "<ErrorResponse><Error><Code>AgentJailRefusal</Code><Message>%s</"
                                         "Message></Error></ErrorResponse>\n",
                                   message);
}

void refusal_send(Stream *stream, int status, const char *sentence)
{
    const Head *request = stream->head;
    g_autofree char *visible = text_visible_short(sentence, 3000);
    g_autofree char *message = g_strconcat("agent-jail: ", visible, NULL);
    bool is_s3 = has_word(request, "authorization", "/s3/aws4_request");
    bool wants_json =
        !is_s3 && (has_word(request, "accept", "json") || has_word(request, "content-type", "json") ||
                   has_word(request, "user-agent", "npm/"));
    bool wants_xml = !wants_json && has_word(request, "authorization", "AWS4-");
    g_autofree char *body = wants_json  ? as_json(status, message)
                            : wants_xml ? as_aws_xml(request, message)
                                        : g_strconcat(message, "\n", NULL);

    g_autoptr(Head) head = head_new();
    head->status = status;
    head->has_body = true;
    head->length = (gint64)strlen(body);
    head_add(head, "Content-Type",
             wants_json  ? "application/json"
             : wants_xml ? "application/xml"
                         : "text/plain; charset=utf-8");
    head_add(head, "Cache-Control", "no-store");
    head_add(head, "Agent-Jail", status >= 500 ? "failed" : "refused");
    stream_send_head(stream, head);
    stream_send_body(stream, (const guint8 *)body, strlen(body));
    stream_send_end(stream, NULL);
}
