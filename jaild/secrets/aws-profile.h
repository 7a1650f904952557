/* Reads one profile from the files of the AWS tools. */
#pragma once

#include "common/base.h"

/* Adds the profile's settings to `settings` (of char * to char *), replacing those that are there, and sets
 * `*is_found` if the file has the profile. A file that does not exist has none. In the config file a
 * section is [profile NAME], and in the credentials file [NAME]. */
bool aws_profile_read(const char *path, bool is_config, const char *profile, GHashTable *settings,
                      bool *is_found, GError **error);
