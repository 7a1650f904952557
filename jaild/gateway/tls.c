#include "jaild/gateway/tls.h"

#include <gnutls/x509.h>
#include <string.h>

#include "common/text.h"
#include "jaild/gateway/authority.h"
#include "jaild/policy/host-pattern.h"

#define HANDSHAKE_SECONDS 30
#define GUEST_HANDSHAKE_SECONDS 120 /* it may be emulated, and busy */
#define PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

static const gnutls_datum_t http_protocols[] = {{(guint8 *)"h2", 2}, {(guint8 *)"http/1.1", 8}};

static Authority *jail_authority;
static GBytes *root_text;
static gnutls_priority_t priorities;

bool tls_prepare(const char *authority, GBytes *roots, GError **error)
{
    root_text = g_bytes_ref(roots);
    return (gnutls_priority_init(&priorities, PRIORITIES, NULL) == 0 || fail(error, "cannot set up TLS")) &&
           (jail_authority = authority_load(authority, error));
}

static gnutls_session_t session_new(unsigned role, gnutls_certificate_credentials_t credentials,
                                    unsigned protocols)
{
    gnutls_session_t session = NULL;
    gnutls_init(&session, role | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS);
    gnutls_priority_set(session, priorities);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
    if (protocols > 0)
        gnutls_alpn_set_protocols(session, http_protocols + G_N_ELEMENTS(http_protocols) - protocols,
                                  protocols, 0);
    return session;
}

static bool check_server_name(gnutls_session_t session, const char *host, GError **error)
{
    char untrusted_name[300];
    unsigned type = 0;
    if (gnutls_server_name_get(session, untrusted_name, &(size_t){sizeof untrusted_name}, &type, 0) != 0)
        return true;
    g_autofree char *name = host_name_canonical(untrusted_name, NULL);
    g_autofree char *shown = text_visible(untrusted_name);
    return g_strcmp0(name, host) == 0 ||
           fail(error, "refused: the connection is to %s, but its TLS asks for %s. The two must agree.", host,
                shown);
}

bool tls_accept(Wire *wire, const char *host, GError **error)
{
    if (!(wire->own_credentials = authority_issue(jail_authority, host)))
        return fail(error, "the jail cannot make a certificate for %s.", host);
    int result =
        wire_start_tls(wire, session_new(GNUTLS_SERVER, wire->own_credentials, 2), GUEST_HANDSHAKE_SECONDS);
    if (!check_server_name(wire->tls, host, error))
        return false;
    /* By the error alone it cannot be told: OpenSSL's alert for an unknown authority arrives as a bad record.
     */
    if (result != 0 && result != GNUTLS_E_PREMATURE_TERMINATION && result != GNUTLS_E_PULL_ERROR)
        fail(error,
             "TLS between this program and the jail failed for %s (%s) If it does not trust the jail's "
             "certificate, point it at the file that $SSL_CERT_FILE names.",
             host, gnutls_strerror(result));
    return result == 0;
}

static gnutls_certificate_credentials_t credentials_trusting(const void *text, size_t length)
{
    gnutls_certificate_credentials_t credentials = NULL;
    gnutls_certificate_allocate_credentials(&credentials);
    gnutls_certificate_set_x509_trust_mem(credentials, &(gnutls_datum_t){(guint8 *)text, (unsigned)length},
                                          GNUTLS_X509_FMT_PEM);
    return credentials;
}

/* Not at the start, which a jail that never connects would pay for. */
static gpointer load_roots(gpointer unused)
{
    return credentials_trusting(g_bytes_get_data(root_text, NULL), g_bytes_get_size(root_text));
}

static bool fail_verification(gnutls_session_t session, const char *host, GError **error)
{
    gnutls_datum_t words = {NULL, 0};
    gnutls_certificate_verification_status_print(gnutls_session_get_verify_cert_status(session),
                                                 GNUTLS_CRT_X509, &words, 0);
    fail(error,
         "the host does not accept the certificate of %s. %sThe user can name a private CA in `ca-file`.",
         host, words.data ? (char *)words.data : "");
    gnutls_free(words.data);
    return false;
}

bool tls_connect(Wire *wire, const char *host, const char *certificates, unsigned protocols, GError **error)
{
    static GOnce roots = G_ONCE_INIT;
    if (certificates)
        wire->own_credentials = credentials_trusting(certificates, strlen(certificates));
    gnutls_session_t session = session_new(
        GNUTLS_CLIENT, certificates ? wire->own_credentials : g_once(&roots, load_roots, NULL), protocols);
    if (!g_hostname_is_ip_address(host))
        gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, strlen(host));
    gnutls_typed_vdata_st demands[] = {{GNUTLS_DT_DNS_HOSTNAME, (guint8 *)host, 0},
                                       {GNUTLS_DT_KEY_PURPOSE_OID, (guint8 *)GNUTLS_KP_TLS_WWW_SERVER, 0}};
    gnutls_session_set_verify_cert2(session, demands, G_N_ELEMENTS(demands), 0);
    int result = wire_start_tls(wire, session, HANDSHAKE_SECONDS);
    if (result == GNUTLS_E_CERTIFICATE_VERIFICATION_ERROR)
        return fail_verification(session, host, error);
    return result == 0 || fail(error, "cannot start TLS with %s: %s", host, gnutls_strerror(result));
}

int tls_http_version(const Wire *wire)
{
    gnutls_datum_t chosen = {NULL, 0};
    if (!wire->tls || gnutls_alpn_get_selected_protocol(wire->tls, &chosen) != 0)
        return 0;
    return chosen.size == http_protocols[0].size ? 2 : 1;
}
