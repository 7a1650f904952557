/* The daemon's end of the control stream. Messages wait until the guest has opened it. */
#pragma once

#include "common/base.h"

typedef struct Control Control;

Control *control_new(void);
void control_free(Control *control);

/* Takes `fd`. Only the first call has an effect. */
void control_connect(Control *control, int fd);

/* `arguments` is a floating a{sv}. Never blocks: for a guest that does not read, messages past a limit are
 * dropped. */
void control_send(Control *control, const char *verb, GVariant *arguments);
