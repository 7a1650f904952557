/* The FUSE side of the guard. */
#pragma once

#include "jaild/guard/view.h"

/* Answers requests from the FUSE descriptor `fd` until the filesystem is unmounted. */
bool requests_serve(View *view, int fd, GError **error);
