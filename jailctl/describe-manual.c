#include <stdio.h>

#include "jailctl/cli.h"
#include "jailctl/describe.h"

static void print_line(const char *font, const char *text)
{
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\\", "\\e", 0);
    g_string_replace(line, "-", "\\-", 0);
    g_auto(GStrv) parts = g_strsplit(line->str, "`", -1);
    fputs("\\&", stdout);
    for (size_t i = 0; parts[i]; i++)
        printf("\\f%s%s", i % 2 ? "B" : font, parts[i]);
    puts("\\fR");
}

static void print_command(const CliSyntax *syntax, gpointer data)
{
    g_autofree char *usage =
        g_strdup_printf("jailctl %s%s%s%s", syntax->name, syntax->options ? " [OPTION...]" : "",
                        syntax->arguments ? " " : "", syntax->arguments ? syntax->arguments : "");
    puts(".SS");
    print_line("B", usage);
    print_line("R", syntax->summary);
    for (const GOptionEntry *option = syntax->options; option && option->long_name; option++) {
        if (option->flags & G_OPTION_FLAG_HIDDEN)
            continue;
        g_autoptr(GString) forms = g_string_new(NULL);
        if (option->short_name)
            g_string_printf(forms, "`-%c`, ", option->short_name);
        g_string_append_printf(forms, "`--%s`", option->long_name);
        if (option->arg_description)
            g_string_append_printf(forms, " %s", option->arg_description);
        puts(".TP");
        print_line("R", forms->str);
        print_line("R", option->description);
    }
}

int describe_manual(const Command *commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cli_read_syntax(&commands[i], print_command, NULL);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
