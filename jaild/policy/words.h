/* The kinds of word that a setting may have. Each check returns the word's canonical spelling. */
#pragma once

#include "common/base.h"

typedef char *(*WordCheck)(const char *untrusted_word, GError **error);

char *word_name(const char *untrusted_word, GError **error); /* fit to be part of a path */
char *word_variable(const char *untrusted_word, GError **error);
char *word_file(const char *untrusted_word, GError **error); /* absolute, with ~/ spelled out */

char *word_pattern(const char *untrusted_word, GError **error); /* a HostPattern */
char *word_pattern_or_preset(const char *untrusted_word, GError **error);
char *word_hosts(const char *untrusted_word, GError **error);        /* a HostPattern with no path */
char *word_secret_hosts(const char *untrusted_word, GError **error); /* and not a lone `*` */
char *word_address(const char *untrusted_word, GError **error);      /* for host_name_split() */
char *word_method(const char *untrusted_word, GError **error);       /* or `*` */

char *word_header(const char *untrusted_word, GError **error);
char *word_prefix(const char *untrusted_word, GError **error);
char *word_aws_profile(const char *untrusted_word, GError **error);
char *word_package(const char *untrusted_word, GError **error); /* of Debian's */
char *word_api(const char *untrusted_word, GError **error);
char *word_agent(const char *untrusted_word, GError **error);
