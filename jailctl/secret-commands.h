/* As in commands.h. */
#pragma once

int command_login(int argc, char **argv);
int command_secret(int argc, char **argv);
