#include "jaild/gateway/authority.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#define DAY ((time_t)86400)

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_crt_t, gnutls_x509_crt_deinit, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gnutls_x509_privkey_t, gnutls_x509_privkey_deinit, NULL)

struct Authority {
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t key;
    gnutls_x509_privkey_t server_key;
};

static bool make_key(gnutls_x509_privkey_t *key)
{
    return gnutls_x509_privkey_init(key) == 0 &&
           gnutls_x509_privkey_generate(*key, GNUTLS_PK_ECDSA,
                                        GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) == 0;
}

/* Strict verifiers, such as Python 3.13's, want the key identifiers and usages. */
static bool begin_certificate(gnutls_x509_crt_t *made, gnutls_x509_privkey_t key, const char *name, int days)
{
    guint8 serial[16];
    guint8 id[64];
    size_t id_size = sizeof id;
    if (gnutls_rnd(GNUTLS_RND_NONCE, serial, sizeof serial) != 0 || gnutls_x509_crt_init(made) != 0)
        return false;
    serial[0] = (serial[0] & 0x3f) | 0x40;
    gnutls_x509_crt_t certificate = *made;
    return gnutls_x509_crt_set_version(certificate, 3) == 0 &&
           gnutls_x509_crt_set_key(certificate, key) == 0 &&
           gnutls_x509_crt_set_serial(certificate, serial, sizeof serial) == 0 &&
           gnutls_x509_crt_set_activation_time(certificate, time(NULL) - DAY) == 0 &&
           gnutls_x509_crt_set_expiration_time(certificate, time(NULL) + days * DAY) == 0 &&
           gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, name,
                                         (unsigned)strlen(name)) == 0 &&
           gnutls_x509_crt_get_key_id(certificate, 0, id, &id_size) == 0 &&
           gnutls_x509_crt_set_subject_key_id(certificate, id, id_size) == 0;
}

bool authority_create(const char *jail, char **certificate, char **whole, GError **error)
{
    g_auto(gnutls_x509_privkey_t) key = NULL;
    g_auto(gnutls_x509_crt_t) made = NULL;
    g_autofree char *name = g_strconcat("agent-jail ", jail, NULL);
    char key_text[2048];
    char text[2048];
    if (!make_key(&key) || !begin_certificate(&made, key, name, 730) ||
        gnutls_x509_crt_set_basic_constraints(made, 1, 0) != 0 ||
        gnutls_x509_crt_set_key_usage(made, GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN) != 0 ||
        gnutls_x509_crt_sign2(made, made, key, GNUTLS_DIG_SHA256, 0) != 0 ||
        gnutls_x509_crt_export(made, GNUTLS_X509_FMT_PEM, text, &(size_t){sizeof text}) != 0 ||
        gnutls_x509_privkey_export(key, GNUTLS_X509_FMT_PEM, key_text, &(size_t){sizeof key_text}) != 0)
        return fail(error, "cannot make the jail's certificate authority");
    *certificate = g_strdup(text);
    *whole = g_strconcat(text, key_text, NULL);
    return true;
}

void authority_free(Authority *authority)
{
    gnutls_x509_crt_deinit(authority->certificate);
    gnutls_x509_privkey_deinit(authority->key);
    gnutls_x509_privkey_deinit(authority->server_key);
    g_free(authority);
}

Authority *authority_load(const char *whole, GError **error)
{
    const gnutls_datum_t text = {(guint8 *)whole, (unsigned)strlen(whole)};
    Authority *authority = g_new0(Authority, 1);
    if (gnutls_x509_crt_init(&authority->certificate) == 0 &&
        gnutls_x509_privkey_init(&authority->key) == 0 &&
        gnutls_x509_crt_import(authority->certificate, &text, GNUTLS_X509_FMT_PEM) == 0 &&
        gnutls_x509_privkey_import(authority->key, &text, GNUTLS_X509_FMT_PEM) == 0 &&
        make_key(&authority->server_key))
        return authority;
    authority_free(authority);
    fail(error, "cannot load the jail's certificate authority");
    return NULL;
}

static int name_host(gnutls_x509_crt_t certificate, const char *host)
{
    guint8 address[sizeof(struct in6_addr)];
    unsigned size = inet_pton(AF_INET, host, address) == 1    ? sizeof(struct in_addr)
                    : inet_pton(AF_INET6, host, address) == 1 ? sizeof address
                                                              : 0;
    return gnutls_x509_crt_set_subject_alt_name(certificate, size ? GNUTLS_SAN_IPADDRESS : GNUTLS_SAN_DNSNAME,
                                                size ? (const void *)address : host,
                                                size ? size : (unsigned)strlen(host), GNUTLS_FSAN_SET);
}

gnutls_certificate_credentials_t authority_issue(const Authority *authority, const char *host)
{
    static GMutex lock; /* GnuTLS writes to the objects that it copies from */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_auto(gnutls_x509_crt_t) made = NULL;
    gnutls_certificate_credentials_t credentials = NULL;
    guint8 id[64];
    size_t id_size = sizeof id;
    if (!begin_certificate(&made, authority->server_key, "agent-jail gateway", 30) ||
        name_host(made, host) != 0 || gnutls_x509_crt_set_basic_constraints(made, 0, -1) != 0 ||
        gnutls_x509_crt_set_key_usage(made, GNUTLS_KEY_DIGITAL_SIGNATURE) != 0 ||
        gnutls_x509_crt_set_key_purpose_oid(made, GNUTLS_KP_TLS_WWW_SERVER, 0) != 0 ||
        gnutls_x509_crt_get_subject_key_id(authority->certificate, id, &id_size, NULL) != 0 ||
        gnutls_x509_crt_set_authority_key_id(made, id, id_size) != 0 ||
        gnutls_x509_crt_sign2(made, authority->certificate, authority->key, GNUTLS_DIG_SHA256, 0) != 0 ||
        gnutls_certificate_allocate_credentials(&credentials) != 0)
        return NULL;
    gnutls_certificate_set_flags(credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
    if (gnutls_certificate_set_x509_key(credentials, &made, 1, authority->server_key) < 0)
        g_clear_pointer(&credentials, gnutls_certificate_free_credentials);
    return credentials;
}
