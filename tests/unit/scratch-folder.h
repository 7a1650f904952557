/* A fresh working folder for each test, which also holds the XDG state folder. */
#pragma once

#include "tests/unit/unit.h"

int scratch_folder_enter(void **state);
int scratch_folder_leave(void **state);

#define scratch_folder_test(test) \
    cmocka_unit_test_setup_teardown(test, scratch_folder_enter, scratch_folder_leave)
