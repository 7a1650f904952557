#include <gio/gio.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "common/dirs.h"
#include "common/host-tools.h"
#include "common/image.h"
#include "jailctl/cli.h"
#include "jailctl/commands.h"

/* An image is flat. */
static void delete_image(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        unlink(file);
    }
    rmdir(path);
}

static void outlast_signal(int number)
{
}

static bool run_recipe(const char *output, const char *mirror, GError **error)
{
    g_autofree char *recipe = dirs_data("debian/build");
    g_autofree char *mmdebstrap = host_tools_find("mmdebstrap", error);
    if (!mmdebstrap || !dirs_make(output, error))
        return false;
    cli_say("building the Debian 13 guest image; it takes a few minutes");
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_setenv(launcher, "PATH", HOST_TOOLS_PATH, TRUE);
    g_subprocess_launcher_take_stdout_fd(launcher, dup(STDERR_FILENO));
    /* Ctrl-C reaches the recipe too. We stay, to clear up after it. */
    signal(SIGINT, outlast_signal);
    g_autoptr(GSubprocess) build = g_subprocess_launcher_spawn(launcher, error, recipe, output, mirror, NULL);
    return build &&
           (g_subprocess_wait_check(build, NULL, NULL) ||
            fail(error, "the image was not built; the lines above say why, and `jailctl doctor` checks "
                        "what a build needs"));
}

/* Built aside and swapped in whole, so that a failure leaves the old image and a jail never sees half of one.
 */
static bool build(const char *mirror, bool only_if_missing, GError **error)
{
    g_autofree char *place = image_folder(IMAGE_DEFAULT);
    g_autofree char *staging = image_folder(".building");
    g_autofree char *parent = g_path_get_dirname(place);
    if (!dirs_make(parent, error))
        return false;
    autofd int lock = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0)
        cli_say("waiting for another image build to end");
    if (flock(lock, LOCK_EX) != 0)
        return fail_errno(error, "cannot lock %s", parent);
    g_autoptr(Image) existing = only_if_missing ? image_open(IMAGE_DEFAULT, NULL) : NULL;
    if (existing)
        return true;

    delete_image(staging);
    bool built = run_recipe(staging, mirror, error) &&
                 (renameat2(AT_FDCWD, staging, AT_FDCWD, place, RENAME_EXCHANGE) == 0 ||
                  rename(staging, place) == 0 || fail_errno(error, "cannot put the image in %s", place));
    if (unlink(staging) != 0) /* the old image may have been a link */
        delete_image(staging);
    if (built)
        cli_say("the image is ready in %s", place);
    return built;
}

int command_image(int argc, char **argv)
{
    g_autofree char *mirror = NULL;
    gboolean only_if_missing = FALSE;
    const GOptionEntry options[] = {
        {"mirror", 0, 0, G_OPTION_ARG_STRING, &mirror, "Take the packages from this Debian mirror", "URL"},
        {"if-missing", 0, 0, G_OPTION_ARG_NONE, &only_if_missing, "Do nothing if there is a usable image",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!cli_parse(&(CliSyntax){"image", "build", "Builds the Debian guest image.", options, 1, 1, false},
                   &argc, &argv))
        return EXIT_USAGE;
    if (strcmp(argv[1], "build") != 0 || (mirror && !g_uri_peek_scheme(mirror))) {
        cli_say("usage: jailctl image build [--mirror URL] [--if-missing]");
        return EXIT_USAGE;
    }
    g_autoptr(GError) error = NULL;
    return build(mirror, only_if_missing, &error) ? EXIT_SUCCESS : cli_fail(error);
}
