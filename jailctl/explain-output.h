/* The answers of jaild/explain, for people. */
#pragma once

#include "jaild/explain/explain.h"

void explain_output_print(const Question *question, JsonArray *rows);
