/* GraphQL's tokens. What servers are known to split in different ways is TOKEN_BAD, which is never left. */
#pragma once

#include "common/base.h"

typedef enum {
    TOKEN_END,
    TOKEN_BAD,
    TOKEN_MARK,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *start, *end; /* in the document */
} Token;

Token graphql_first_token(const char *untrusted_document);
void graphql_advance(Token *token);

/* Whether it is this mark or name. */
bool graphql_token_is(const Token *token, const char *text);

/* A string's value, or any other token as it is written. */
char *graphql_token_text(const Token *token);
