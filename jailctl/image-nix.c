#include "jailctl/image-nix.h"

#include <gio/gio.h>
#include <string.h>

#include "common/dirs.h"
#include "common/host-tools.h"
#include "common/image.h"
#include "jailctl/cli.h"

#define OLDEST_NIX "2.18"
#define OR_DEBIAN "`jailctl image build " IMAGE_DEBIAN "` makes a guest without Nix"

/* Where Nix's installers put it. Without /nix/store it would build in a folder that no link can name. */
static char *find_nix(void)
{
    if (!g_file_test("/nix/store", G_FILE_TEST_IS_DIR))
        return NULL;
    g_autofree char *own = g_build_filename(g_get_home_dir(), ".nix-profile/bin/nix", NULL);
    g_autofree char *newer = g_build_filename(g_get_home_dir(), ".local/state/nix/profile/bin/nix", NULL);
    const char *const places[] = {own, newer, "/nix/var/nix/profiles/default/bin/nix"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (access(places[i], X_OK) == 0)
            return g_strdup(places[i]);
    return host_tools_find("nix", NULL);
}

bool image_nix_is_possible(void)
{
    g_autofree char *nix = find_nix();
    g_autofree char *words = NULL;
    if (!nix || !g_spawn_sync("/", (char *[]){nix, "--version", NULL}, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                              NULL, &words, NULL, NULL, NULL))
        return false;
    /* "nix (Nix) 2.26.3". Its variants have more in the brackets. */
    const char *version = strstr(words, ") ");
    return version && strverscmp(version + 2, OLDEST_NIX) >= 0;
}

/* No jail can be started on the folder of settings, but one can on what a link there leads to. */
static bool check_modules(const char *folder, GError **error)
{
    g_autofree char *file = g_build_filename(folder, "configuration.nix", NULL);
    if (g_file_test(folder, G_FILE_TEST_IS_SYMLINK) || g_file_test(file, G_FILE_TEST_IS_SYMLINK))
        return fail(error,
                    "%s is reached by a symbolic link, which could lead to what a jail wrote; copy it there",
                    file);
    return access(file, R_OK) == 0 || fail_errno(error, "cannot read %s", file);
}

bool image_nix_build(GError **error)
{
    g_autofree char *nix = find_nix();
    g_autofree char *recipe = dirs_data("flake/guest/nixos/build");
    g_autofree char *place = image_folder(IMAGE_NIXOS);
    g_autofree char *modules = dirs_config(IMAGE_NIXOS, NULL);
    struct stat status;
    bool has_modules = lstat(modules, &status) == 0;
    if (!nix)
        return fail(error, "the NixOS guest needs Nix " OLDEST_NIX
                           " or later, with its store in /nix/store; " OR_DEBIAN);
    if (has_modules && !check_modules(modules, error))
        return false;

    cli_say("building the NixOS guest image%s%s; it takes a few minutes", has_modules ? " with " : "",
            has_modules ? modules : "");
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_setenv(launcher, "PATH", HOST_TOOLS_PATH, TRUE);
    g_subprocess_launcher_set_cwd(launcher, "/");
    g_autoptr(GSubprocess) build =
        g_subprocess_launcher_spawn(launcher, error, recipe, nix, place, has_modules ? modules : NULL, NULL);
    if (!build)
        return false;
    if (!g_subprocess_wait_check(build, NULL, NULL))
        return fail(error, "the image was not built; the lines above say why, and " OR_DEBIAN);
    cli_say("the image is ready in %s", place);
    return true;
}
