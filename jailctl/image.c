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
#include "jailctl/image-layer-build.h"
#include "jailctl/image-nix.h"
#include "jailctl/image-store.h"
#include "jailctl/table.h"

typedef struct {
    char *mirror, *image;
    GStrv allow;
    gboolean if_missing, if_stale, as_json;
} Options;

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

static bool is_called_for(const Options *options, const char *name)
{
    g_autoptr(Image) existing = image_open(name ? name : image_default(), NULL);
    return (!options->if_missing && !options->if_stale) || (options->if_missing && !existing) ||
           (options->if_stale && image_store_age(name ? name : IMAGE_DEBIAN) >= IMAGE_STALE_DAYS);
}

/* Built aside and swapped in whole, so that a failure leaves the old image and a jail never sees half of one.
 */
static bool build(const Options *options, const char *name, GError **error)
{
    if (!is_called_for(options, name))
        return true;
    autofd int lock = image_store_lock(LOCK_EX, error);
    if (lock < 0 || !is_called_for(options, name))
        return lock >= 0;
    if (name ? strcmp(name, IMAGE_NIXOS) == 0
             : !options->mirror && !options->if_stale && image_nix_is_possible())
        return image_nix_build(error);
    g_autofree char *place = image_folder(IMAGE_DEBIAN);
    g_autofree char *staging = image_folder(".building");
    if (!image_store_delete(staging, error) || !run_recipe(staging, options->mirror, error) ||
        !image_store_replace(IMAGE_DEBIAN, staging, error)) {
        image_store_delete(staging, NULL);
        return false;
    }
    cli_say("the image is ready in %s", place);
    /* They fit only the image that they were built on. */
    return image_store_delete_layers(IMAGE_DEBIAN, error);
}

/* A running jail keeps its files open, and goes on. */
static bool remove_images(char **names, GError **error)
{
    autofd int lock = image_store_lock(LOCK_EX, error);
    if (lock < 0)
        return false;
    for (size_t i = 0; names[i]; i++) {
        g_autofree char *path = dirs_cache("images", names[i], NULL);
        struct stat status;
        if (!names[i][0] || names[i][0] == '.' || strchr(names[i], '/') || lstat(path, &status) != 0)
            return fail(
                error,
                "there is no image \"%s\" in your cache, so nothing was removed; see `jailctl image ls`",
                names[i]);
    }
    for (size_t i = 0; names[i]; i++) {
        g_autofree char *path = dirs_cache("images", names[i], NULL);
        if (!image_store_delete_layers(names[i], error) || !image_store_delete(path, error))
            return false;
    }
    return true;
}

static int carry_out(const Options *options, char **words)
{
    g_autoptr(GError) error = NULL;
    bool for_base = options->mirror || options->if_stale;
    bool for_layer = options->image || options->allow;
    bool for_either = for_base || for_layer || options->if_missing;
    if (strcmp(words[0], "ls") == 0 && !words[1] && !for_either) {
        g_autoptr(JsonArray) rows = image_store_list();
        return table_print(rows, (const char *[]){"name", "state", "size", "built", "content", NULL},
                           options->as_json);
    }
    if (strcmp(words[0], "rm") == 0 && words[1] && !for_either && !options->as_json)
        return remove_images(words + 1, &error) ? EXIT_SUCCESS : cli_fail(error);
    if (strcmp(words[0], "layer") == 0 && !words[1] && !for_base && !options->as_json)
        return layer_build(options->image, options->allow, options->if_missing, &error) ? EXIT_SUCCESS
                                                                                        : cli_fail(error);
    bool is_ours = !words[1] || (!words[2] && (strcmp(words[1], IMAGE_DEBIAN) == 0 ||
                                               (strcmp(words[1], IMAGE_NIXOS) == 0 && !options->mirror)));
    if (strcmp(words[0], "build") == 0 && is_ours && !for_layer && !options->as_json &&
        (!options->mirror || g_uri_peek_scheme(options->mirror)))
        return build(options, words[1], &error) ? EXIT_SUCCESS : cli_fail(error);
    cli_say("usage: jailctl image build [debian [--mirror URL] | nixos] [--if-missing] [--if-stale]\n"
            "or: jailctl image layer [--image NAME] [--allow HOST]... [--if-missing]\n"
            "or: jailctl image ls [--json]\n"
            "or: jailctl image rm IMAGE...");
    return EXIT_USAGE;
}

int command_image(int argc, char **argv)
{
    Options given = {NULL};
    const GOptionEntry options[] = {
        {"mirror", 0, 0, G_OPTION_ARG_STRING, &given.mirror,
         "Take the image's packages from this Debian mirror", "URL"},
        {"if-missing", 0, 0, G_OPTION_ARG_NONE, &given.if_missing, "Build only if there is no usable one",
         NULL},
        {"if-stale", 0, 0, G_OPTION_ARG_NONE, &given.if_stale,
         "Build only if the image is " G_STRINGIFY(IMAGE_STALE_DAYS) " days old", NULL},
        {"image", 0, 0, G_OPTION_ARG_STRING, &given.image, "Build the layer on this image", "NAME"},
        {"allow", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.allow,
         "Let the layer's build reach a host or a @preset", "HOST[:PORT]"},
        CLI_JSON_OPTION(given.as_json),
        G_OPTION_ENTRY_NULL,
    };
    const CliSyntax syntax = {
        "image",
        "build [IMAGE] | layer | ls | rm IMAGE...",
        "Builds the image debian or, with Nix, nixos, or this project's layer; lists them, or deletes some.",
        options,
        1,
        -1,
        false};
    int status = cli_parse(&syntax, &argc, &argv) ? carry_out(&given, argv + 1) : EXIT_USAGE;
    g_free(given.mirror);
    g_free(given.image);
    g_strfreev(given.allow);
    return status;
}
