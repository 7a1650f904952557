/* From a [secret NAME] section to its rule. */
#pragma once

#include "jaild/policy/section.h"

SecretRule *secret_rule_new(const Section *section, GError **error);
void secret_rule_free(SecretRule *rule);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SecretRule, secret_rule_free)

/* Whether the section only adds to a secret of an agent that this jail does not run, and so is no mistake. */
bool secret_rule_awaits_agent(const Section *section);

/* Where its value comes from, safe to show: "the keyring", "your variable GH_TOKEN". */
char *secret_rule_source(const SecretRule *rule);
