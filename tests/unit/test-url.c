#include "tests/unit/unit.h"

#include "jaild/git/url.h"

static void credentials_are_cut_from_urls(void **state)
{
    static const char *const cases[][2] = {
        {"https://me:hunter22@host/a.git", "https://host/a.git"},
        {"https://hunter22@host:8443/a.git", "https://host:8443/a.git"},
        {"https://me:a@hunter22@host/a.git", "https://host/a.git"},
        {"https://me:a/hunter22@host/a.git", "https://host/a.git"},
        {"https://host/a.git?token=hunter22", "https://host/a.git"},
        {"ssh://git:hunter22@host/a.git", "ssh://git@host/a.git"},
        {"ext::tunnel --key hunter22", "ext::hidden"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func(g_free);
        g_autofree char *clean = url_without_secrets(cases[i][0], secrets);
        g_autofree char *message = url_redact(cases[i][0], secrets);
        assert_string_equal(clean, cases[i][1]);
        assert_null(strstr(message, "hunter22"));
    }
}

static void other_urls_are_unchanged(void **state)
{
    static const struct {
        const char *url;
        UrlKind kind;
    } cases[] = {
        {"git@host:team/a.git", URL_SSH},
        {"ssh://git@host:22/a.git", URL_SSH},
        {"https://host:8443/@team/a.git", URL_OTHER},
        {"https://[::1]:8443/@team/a.git", URL_OTHER},
        {"/srv/a:b?.git", URL_LOCAL},
        {"file:///srv/a@b.git", URL_LOCAL},
        {"../a", URL_LOCAL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) secrets = g_ptr_array_new_with_free_func(g_free);
        g_autofree char *clean = url_without_secrets(cases[i].url, secrets);
        assert_string_equal(clean, cases[i].url);
        assert_int_equal(url_kind(cases[i].url), cases[i].kind);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_cut_from_urls),
        cmocka_unit_test(other_urls_are_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
