#include "jaild/policy/ca-file.h"

#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "jaild/policy/config-file.h"
#include "jaild/policy/links.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

static bool is_certificate(const char *pem, size_t size)
{
    gnutls_x509_crt_t certificate = NULL;
    if (gnutls_x509_crt_init(&certificate) != 0)
        return false;
    gnutls_datum_t data = {(unsigned char *)pem, (unsigned)size};
    bool is_read = gnutls_x509_crt_import(certificate, &data, GNUTLS_X509_FMT_PEM) == 0;
    gnutls_x509_crt_deinit(certificate);
    return is_read;
}

static bool extract(const char *text, GString *certificates)
{
    for (const char *begin; (begin = strstr(text, BEGIN));) {
        const char *body = begin + strlen(BEGIN);
        const char *end = body + strspn(body, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/= \t\r\n");
        if (!g_str_has_prefix(end, END))
            return false;
        text = end + strlen(END);
        if (!is_certificate(begin, (size_t)(text - begin)))
            return false;
        g_string_append_len(certificates, begin, text - begin);
        g_string_append_c(certificates, '\n');
    }
    return certificates->len > 0;
}

static bool read_into(GString *certificates, const char *path, size_t max_kib, const char *worktree,
                      GError **error)
{
    g_autofree char *name = text_visible(path);
    if (strcmp(name, path) != 0)
        return fail(error, "the name of the ca-file %s has a character that cannot be shown", name);
    g_autofree char *real_worktree = worktree ? realpath(worktree, NULL) : NULL;
    if (real_worktree && links_pass_through(real_worktree, path))
        return fail(error,
                    "the ca-file %s is inside the worktree, where a jail could change it; keep it elsewhere",
                    name);
    g_autoptr(GBytes) content = NULL;
    if (!config_file_read(path, CONFIG_FOLLOW_LINK, &content, error))
        return false;
    if (!content)
        return fail(error, "the ca-file %s does not exist", name);
    gsize size = g_bytes_get_size(content);
    if (size > max_kib * 1024)
        return fail(error, "the ca-file %s is larger than %zu KiB", name, max_kib);
    g_autofree char *text = g_strndup(size ? g_bytes_get_data(content, NULL) : "", size);
    return extract(text, certificates) ||
           fail(error, "the ca-file %s does not hold whole certificates in PEM form", name);
}

char *ca_file_read(const char *path, size_t max_kib, const char *worktree, GError **error)
{
    GString *certificates = g_string_new(NULL);
    return g_string_free(certificates, !read_into(certificates, path, max_kib, worktree, error));
}
