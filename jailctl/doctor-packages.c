#include "jailctl/doctor-packages.h"

#include "common/dirs.h"

/* The closest first. */
static GStrv name_system(void)
{
    g_autofree char *id = g_get_os_info(G_OS_INFO_KEY_ID);
    g_autofree char *version = g_get_os_info(G_OS_INFO_KEY_VERSION_ID);
    g_autofree char *like = g_get_os_info("ID_LIKE");
    g_autofree char *names =
        g_strdup_printf("%s-%s %s %s", id ? id : "", version ? version : "", id ? id : "", like ? like : "");
    return g_strsplit(names, " ", -1);
}

static char *look_up(GKeyFile *file, GStrv sections, const char *key)
{
    char *value = NULL;
    for (size_t i = 0; !value && sections[i]; i++)
        value = g_key_file_get_string(file, sections[i], key, NULL);
    return value;
}

static void add_once(GPtrArray *list, const char *text)
{
    if (!g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        g_ptr_array_add(list, g_strdup(text));
}

char *packages_advice(const char *const *pieces)
{
    g_autofree char *path = dirs_data("packages.conf");
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL);
    g_auto(GStrv) system = name_system();
    g_autofree char *command = look_up(file, system, "install");
    g_autoptr(GPtrArray) packages = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    g_autoptr(GPtrArray) steps = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t i = 0; pieces[i]; i++) {
        g_autofree char *key = g_strconcat("advice.", pieces[i], NULL);
        g_autofree char *advice = look_up(file, system, key);
        g_autofree char *package = look_up(file, command ? system : (char *[]){"debian", NULL}, pieces[i]);
        if (advice)
            add_once(steps, advice);
        else
            add_once(packages, package ? package : pieces[i]);
    }
    if (packages->len > 0) {
        g_autofree char *list = g_strjoinv(" ", (GStrv)packages->pdata);
        GString *step = g_string_new(command ? command : "install what Debian calls PACKAGES");
        g_string_replace(step, "PACKAGES", list, 1);
        g_ptr_array_insert(steps, 0, g_string_free(step, FALSE));
    }
    return g_strjoinv(", and ", (GStrv)steps->pdata);
}
