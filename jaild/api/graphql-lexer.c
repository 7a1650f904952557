#include "jaild/api/graphql-lexer.h"

#include <string.h>

#include "jaild/api/bounded-json.h"

#define BLOCK "\"\"\""
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* NULL at a comment with a lone carriage return in it, which ends it only for some servers. */
static const char *skip_ignored(const char *at)
{
    while (*(at += strspn(at, " \t\r\n,")) == '#') {
        for (; *at && *at != '\n'; at++)
            if ((g_ascii_iscntrl(*at) && *at != '\t' && strncmp(at, "\r\n", 2) != 0) ||
                strncmp(at, "\u2028", 3) == 0 || strncmp(at, "\u2029", 3) == 0)
                return NULL;
    }
    return at;
}

/* Servers disagree on an escaped or a fourth quote at the end. */
static const char *skip_block_string(const char *at)
{
    const char *close = strchr(at + strlen(BLOCK), '"');
    while (close && strncmp(close, BLOCK, strlen(BLOCK)) != 0)
        close = strchr(close + 1, '"');
    return close && close[-1] != '\\' && close[strlen(BLOCK)] != '"' ? close + strlen(BLOCK) : NULL;
}

static const char *skip_string(const char *at)
{
    if (strncmp(at, BLOCK, strlen(BLOCK)) == 0)
        return skip_block_string(at);
    for (at++; *at != '"'; at++) {
        if (!*at || *at == '\n' || *at == '\r')
            return NULL;
        if (*at == '\\' && (!*++at || !strchr("\"\\/bfnrtu", *at)))
            return NULL;
        /* Some servers undo \u escapes before they look for the closing quote. */
        if (at[-1] == '\\' && (strncmp(at, "u0022", 5) == 0 || g_ascii_strncasecmp(at, "u005c", 5) == 0))
            return NULL;
    }
    return at + 1;
}

void graphql_advance(Token *token)
{
    if (token->kind == TOKEN_BAD)
        return;
    const char *at = skip_ignored(token->end), *end = NULL;
    TokenKind kind = TOKEN_MARK;
    if (!at || !*at) {
        kind = TOKEN_END;
        end = at;
    } else if (*at == '"') {
        kind = TOKEN_STRING;
        end = skip_string(at);
    } else if (g_ascii_isalpha(*at) || *at == '_') {
        kind = TOKEN_NAME;
        end = at + strspn(at, NAME_BYTES);
    } else if (g_ascii_isdigit(*at) || *at == '-') {
        kind = TOKEN_NUMBER;
        end = at + strspn(at, "0123456789+-.eE");
    } else if (strncmp(at, "...", 3) == 0) {
        end = at + 3;
    } else if (strchr("!$():=@[]{}", *at)) {
        end = at + 1;
    }
    *token = end ? (Token){kind, at, end} : (Token){TOKEN_BAD, token->end, token->end};
}

Token graphql_first_token(const char *untrusted_document)
{
    Token token = {TOKEN_END, untrusted_document, untrusted_document};
    graphql_advance(&token);
    return token;
}

bool graphql_token_is(const Token *token, const char *text)
{
    return (size_t)(token->end - token->start) == strlen(text) &&
           memcmp(token->start, text, strlen(text)) == 0;
}

char *graphql_token_text(const Token *token)
{
    gsize length = (gsize)(token->end - token->start);
    if (token->kind != TOKEN_STRING)
        return g_strndup(token->start, length);
    if (strncmp(token->start, BLOCK, strlen(BLOCK)) == 0)
        return g_strndup(token->start + strlen(BLOCK), length - 2 * strlen(BLOCK));
    g_autofree char *as_json = g_strdup_printf("[%.*s]", (int)length, token->start);
    g_autoptr(JsonNode) array = bounded_json_parse(as_json, strlen(as_json));
    return array ? g_strdup(json_array_get_string_element(json_node_get_array(array), 0))
                 : g_strndup(token->start + 1, length - 2);
}
