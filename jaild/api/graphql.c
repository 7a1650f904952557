/* Decodes a GraphQL request into `:query /`, or a `:mutation /FIELD` for each field of each mutation, or
 * `:unreadable /`. Every operation in a document counts, whichever operationName picks, and so does a field
 * that a directive would skip. */
#include <string.h>

#include "jaild/api/call.h"
#include "jaild/api/graphql-lexer.h"
#include "jaild/api/wildcard.h"

#define MAX_DEPTH 32
#define MAX_CALLS 200
#define MAX_ARGUMENT_VALUES 10000
#define MAX_VARIABLE_USES 400

typedef struct {
    GPtrArray *calls;
    JsonObject *variables; /* or NULL */
    GHashTable *fragments; /* name to its selection in the document; NULL once it has been spread */
    guint values, variable_uses;
} Decoder;

static bool take(Token *token, const char *text)
{
    if (!graphql_token_is(token, text))
        return false;
    graphql_advance(token);
    return true;
}

static char *take_name(Token *token)
{
    if (token->kind != TOKEN_NAME)
        return NULL;
    char *name = graphql_token_text(token);
    graphql_advance(token);
    return name;
}

/* Skips from `open`, if that comes next, to the bracket that closes it. */
static bool skip_group(Token *token, const char *open)
{
    if (!graphql_token_is(token, open))
        return true;
    char closers[4 * MAX_DEPTH];
    size_t depth = 0;
    do {
        if (token->kind == TOKEN_END || token->kind == TOKEN_BAD || depth == sizeof closers)
            return false;
        const char *bracket = token->kind == TOKEN_MARK ? strchr("{}()[]", *token->start) : NULL;
        if (bracket && strchr("{([", *bracket))
            closers[depth++] = bracket[1];
        else if (bracket && (!depth || closers[--depth] != *bracket))
            return false;
        graphql_advance(token);
    } while (depth);
    return true;
}

static bool skip_directives(Token *token)
{
    while (take(token, "@")) {
        g_autofree char *name = take_name(token);
        if (!name || !skip_group(token, "("))
            return false;
    }
    return true;
}

static JsonNode *read_value(Decoder *decoder, Token *token, int depth);

static JsonNode *read_members(Decoder *decoder, Token *token, const char *close, int depth)
{
    g_autoptr(JsonObject) object = json_object_new();
    while (!take(token, close)) {
        g_autofree char *name = take_name(token);
        if (!name || json_object_has_member(object, name) || !take(token, ":"))
            return NULL;
        JsonNode *value = read_value(decoder, token, depth + 1);
        if (!value)
            return NULL;
        json_object_set_member(object, name, value);
    }
    return json_node_init_object(json_node_alloc(), object);
}

static JsonNode *read_variable(Decoder *decoder, Token *token)
{
    g_autofree char *name = take_name(token);
    if (!name || ++decoder->variable_uses > MAX_VARIABLE_USES)
        return NULL;
    JsonNode *value = decoder->variables ? json_object_get_member(decoder->variables, name) : NULL;
    return value ? json_node_ref(value) : json_node_new(JSON_NODE_NULL);
}

static JsonNode *read_value(Decoder *decoder, Token *token, int depth)
{
    if (depth > MAX_DEPTH || ++decoder->values > MAX_ARGUMENT_VALUES)
        return NULL;
    if (take(token, "$"))
        return read_variable(decoder, token);
    if (take(token, "{"))
        return read_members(decoder, token, "}", depth);
    if (take(token, "[")) {
        g_autoptr(JsonArray) array = json_array_new();
        while (!take(token, "]")) {
            JsonNode *element = read_value(decoder, token, depth + 1);
            if (!element)
                return NULL;
            json_array_add_element(array, element);
        }
        return json_node_init_array(json_node_alloc(), array);
    }
    if (token->kind != TOKEN_NAME && token->kind != TOKEN_NUMBER && token->kind != TOKEN_STRING)
        return NULL;
    g_autofree char *text = graphql_token_text(token);
    graphql_advance(token);
    return json_node_init_string(json_node_alloc(), text);
}

static bool read_field(Decoder *decoder, Token *token)
{
    g_autofree char *name = take_name(token);
    if (name && take(token, ":")) {
        g_free(name); /* it was an alias */
        name = take_name(token);
    }
    if (!name || decoder->calls->len >= MAX_CALLS)
        return false;
    g_autofree char *path = g_strconcat("/", name, NULL);
    Call *call = calls_add(decoder->calls, ":mutation", path);
    call->role = CALL_STEP;
    call->arguments = take(token, "(") ? read_members(decoder, token, ")", 0) : json_node_new(JSON_NODE_NULL);
    return call->arguments && skip_directives(token) && skip_group(token, "{");
}

static bool read_selection(Decoder *decoder, Token *token, int depth);

static bool read_spread(Decoder *decoder, Token *token, int depth)
{
    bool has_type = take(token, "on");
    g_autofree char *name = take_name(token);
    if (!skip_directives(token))
        return false;
    if (has_type || !name)
        return read_selection(decoder, token, depth + 1);
    gpointer selection = NULL;
    if (!g_hash_table_lookup_extended(decoder->fragments, name, NULL, &selection))
        return false;
    if (!selection)
        return true;
    g_hash_table_insert(decoder->fragments, g_steal_pointer(&name), NULL);
    Token inner = graphql_first_token(selection);
    return read_selection(decoder, &inner, depth + 1);
}

static bool read_selection(Decoder *decoder, Token *token, int depth)
{
    if (depth > MAX_DEPTH || !take(token, "{"))
        return false;
    do {
        if (!(take(token, "...") ? read_spread(decoder, token, depth) : read_field(decoder, token)))
            return false;
    } while (!take(token, "}"));
    return true;
}

/* Notes where the selection of a fragment, a mutation or a subscription starts. */
static bool read_definition(Decoder *decoder, Token *token, GPtrArray *mutations)
{
    if (graphql_token_is(token, "{"))
        return skip_group(token, "{");
    g_autofree char *keyword = take_name(token);
    g_autofree char *name = take_name(token);
    if (!keyword || !wildcard_matches("query|mutation|subscription|fragment", keyword))
        return false;
    bool is_fragment = g_str_equal(keyword, "fragment");
    g_autofree char *type = is_fragment && take(token, "on") ? take_name(token) : NULL;
    if ((is_fragment && !type) || !skip_group(token, "(") || !skip_directives(token) ||
        !graphql_token_is(token, "{"))
        return false;
    if (is_fragment && !g_hash_table_insert(decoder->fragments, g_steal_pointer(&name), (char *)token->start))
        return false;
    if (!is_fragment && !g_str_equal(keyword, "query"))
        g_ptr_array_add(mutations, (char *)token->start);
    return skip_group(token, "{");
}

static bool read_document(Decoder *decoder, const char *untrusted_document)
{
    g_autoptr(GHashTable) fragments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) mutations = g_ptr_array_new();
    decoder->fragments = fragments;
    Token token = graphql_first_token(untrusted_document);
    do {
        if (!read_definition(decoder, &token, mutations))
            return false;
    } while (token.kind != TOKEN_END);

    for (guint i = 0; i < mutations->len; i++) {
        token = graphql_first_token(mutations->pdata[i]);
        if (!read_selection(decoder, &token, 0))
            return false;
    }
    if (decoder->calls->len >= MAX_CALLS)
        return false;
    Call *query = calls_add(decoder->calls, ":query", "/");
    query->role = CALL_FLOOR;
    call_set_fact(query, "document", untrusted_document);
    return true;
}

static bool read_envelope(Decoder *decoder, JsonNode *node)
{
    if (!JSON_NODE_HOLDS_OBJECT(node))
        return false;
    JsonObject *object = json_node_get_object(node);
    JsonNode *query = json_object_get_member(object, "query");
    JsonNode *variables = json_object_get_member(object, "variables");
    decoder->variables =
        variables && JSON_NODE_HOLDS_OBJECT(variables) ? json_node_get_object(variables) : NULL;
    if (!query || json_node_get_value_type(query) != G_TYPE_STRING ||
        !read_document(decoder, json_node_get_string(query)))
        return false;
    /* Any other member could name a stored document, which would run instead. */
    return json_object_get_size(object) ==
           1U + (variables != NULL) + (guint)json_object_has_member(object, "operationName");
}

static bool read_body(Decoder *decoder, Body *body)
{
    if (body_has_type(body, "application/graphql|application/graphql;*")) {
        g_autofree char *document = body_text(body);
        return document && read_document(decoder, document);
    }
    JsonNode *root = body_json(body);
    if (!root || !JSON_NODE_HOLDS_ARRAY(root))
        return root && read_envelope(decoder, root);
    JsonArray *batch = json_node_get_array(root);
    for (guint i = 0; i < json_array_get_length(batch); i++)
        if (!read_envelope(decoder, json_array_get_element(batch, i)))
            return false;
    return json_array_get_length(batch) > 0;
}

void graphql_decode(const ApiRequest *request, Body *body, GPtrArray *calls)
{
    const Head *head = request->head;
    bool is_get = wildcard_matches("GET|HEAD", head->method), has_query = strchr(head->target, '?') != NULL;
    if (is_get ? !has_query && !head->has_body : !g_str_equal(head->method, "POST"))
        return;

    Decoder decoder = {.calls = calls};
    g_auto(Values) documents = values_none(), known = values_none(), all = values_none();
    values_add_query(&documents, head->target, "query");
    values_add_query(&known, head->target, "query|variables|operationName");
    values_add_query(&all, head->target, "*");
    bool readable =
        known.count == all.count && !known.unsure && (documents.count || head->has_body || !is_get);
    for (guint i = 0; i < documents.items->len; i++)
        readable &= read_document(&decoder, documents.items->pdata[i]);
    if (!is_get || head->has_body)
        readable &= read_body(&decoder, body) && !known.count;
    if (!readable)
        calls_add(calls, ":unreadable", "/")->role = CALL_STEP;
}
