/* What becomes of one request. */
#pragma once

#include "jaild/explain/explain.h"

JsonObject *verdict_explain(const Explained *jail, const Question *question, GError **error);

/* Whether its URL and method can be read. */
bool verdict_check_question(const Question *question, GError **error);
