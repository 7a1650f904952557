#include "jailctl/login-reply.h"

#include <llhttp.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/io.h"
#include "jailctl/cli.h"

#define WAIT_MINUTES 15
#define MAX_VISITORS 16 /* a browser opens connections that it never uses */
#define TEXT_LIMIT (16 * 1024)

typedef struct {
    int fd;
    llhttp_t parser;
    GString *untrusted_url;
} Visitor;

typedef struct {
    const Provider *provider;
    const OauthAttempt *attempt;
    int listener;
    Visitor visitors[MAX_VISITORS];
    size_t arrivals;
    int input; /* -1 after its end */
    GString *pasted;
    char *code; /* one of these two ends the wait */
    GError *error;
} Wait;

int login_reply_listen(const Provider *provider, char **redirect, GError **error)
{
    for (size_t i = 0; i < provider->redirect_port_count; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_port = htons((guint16)provider->redirect_ports[i]),
                                      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
            bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, MAX_VISITORS) == 0 &&
            getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
            *redirect = g_strdup_printf("http://%s:%u%s", provider->redirect_host, ntohs(address.sin_port),
                                        provider->redirect_path);
            return g_steal_fd(&fd);
        }
    }
    fail_errno(error, "cannot listen for the browser on port %d, perhaps because another login is waiting",
               provider->redirect_ports[0]);
    return -1;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t length)
{
    GString *untrusted_url = parser->data;
    return g_string_append_len(untrusted_url, bytes, (gssize)length)->len > TEXT_LIMIT ? -1 : 0;
}

static int on_head(llhttp_t *parser)
{
    return HPE_PAUSED;
}

static void dismiss(Visitor *visitor)
{
    fd_clear(&visitor->fd);
    if (visitor->untrusted_url)
        g_string_free(g_steal_pointer(&visitor->untrusted_url), TRUE);
}

/* The oldest connection makes room. */
static void admit(Wait *wait)
{
    static const llhttp_settings_t settings = {.on_url = on_url, .on_headers_complete = on_head};
    int fd = accept4(wait->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    Visitor *visitor = &wait->visitors[wait->arrivals++ % MAX_VISITORS];
    dismiss(visitor);
    visitor->fd = fd;
    llhttp_init(&visitor->parser, HTTP_REQUEST, &settings);
    visitor->parser.data = visitor->untrusted_url = g_string_new(NULL);
}

static void answer(const Visitor *visitor, const char *status, const char *text)
{
    g_autofree char *response = g_strdup_printf("HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                                                "X-Content-Type-Options: nosniff\r\nContent-Length: %zu\r\n"
                                                "Connection: close\r\n\r\nagent-jail: %s\n",
                                                status, strlen("agent-jail: \n") + strlen(text), text);
    send(visitor->fd, response, strlen(response), MSG_NOSIGNAL);
}

static void answer_request(Wait *wait, const Visitor *visitor)
{
    const char *untrusted_url = visitor->untrusted_url->str;
    g_autofree char *untrusted_path = g_strndup(untrusted_url, strcspn(untrusted_url, "?"));
    if (visitor->parser.method != HTTP_GET || strcmp(untrusted_path, wait->provider->redirect_path) != 0) {
        answer(visitor, "404 Not Found", "there is no such page");
        return;
    }
    g_autoptr(GError) error = NULL;
    OauthReply reply = oauth_read_redirect(wait->attempt, untrusted_url, &wait->code, &error);
    if (reply == OAUTH_REPLY_CODE)
        answer(visitor, "200 OK", "you can close this page and return to the terminal");
    else
        answer(visitor, "400 Bad Request", error->message);
    if (reply == OAUTH_REPLY_REFUSAL)
        wait->error = g_steal_pointer(&error);
}

static void read_visitor(Wait *wait, Visitor *visitor)
{
    char bytes[TEXT_LIMIT];
    ssize_t length = read(visitor->fd, bytes, sizeof bytes);
    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    llhttp_errno_t result = length > 0 ? llhttp_execute(&visitor->parser, bytes, (size_t)length) : HPE_USER;
    if (result == HPE_PAUSED)
        answer_request(wait, visitor);
    if (result != HPE_OK)
        dismiss(visitor);
}

static void take_pasted(Wait *wait, const char *line)
{
    g_autoptr(GError) error = NULL;
    OauthReply reply = oauth_read_pasted(wait->attempt, line, &wait->code, &error);
    if (reply == OAUTH_REPLY_STRAY && isatty(STDIN_FILENO))
        cli_say("%s; paste it again", error->message);
    else
        wait->error = g_steal_pointer(&error);
}

/* A byte at a time, so that what follows the line stays with its owner. */
static void read_input(Wait *wait)
{
    char byte = '\n';
    if (io_read(wait->input, &byte, 1) <= 0)
        wait->input = -1;
    if (byte != '\n') {
        if (g_string_append_c(wait->pasted, byte)->len > TEXT_LIMIT)
            fail(&wait->error, "what was pasted is longer than the limit of %d bytes", TEXT_LIMIT);
        return;
    }
    if (*g_strstrip(wait->pasted->str))
        take_pasted(wait, wait->pasted->str);
    g_string_truncate(wait->pasted, 0);
}

static void wait_once(Wait *wait, int milliseconds)
{
    enum {
        LISTENER = MAX_VISITORS,
        INPUT,
        COUNT
    };
    struct pollfd watches[COUNT] = {
        [LISTENER] = {wait->listener, POLLIN, 0}, [INPUT] = {wait->input, POLLIN, 0}};
    for (size_t i = 0; i < MAX_VISITORS; i++)
        watches[i] = (struct pollfd){wait->visitors[i].fd, POLLIN, 0};
    if (poll(watches, COUNT, milliseconds) <= 0)
        return;
    for (size_t i = 0; i < MAX_VISITORS; i++)
        if (watches[i].revents) {
            read_visitor(wait, &wait->visitors[i]);
            return;
        }
    if (watches[LISTENER].revents)
        admit(wait);
    else
        read_input(wait);
}

char *login_reply_wait(const Provider *provider, const OauthAttempt *attempt, int listener, GError **error)
{
    g_autoptr(GString) pasted = g_string_new(NULL);
    Wait wait = {.provider = provider,
                 .attempt = attempt,
                 .listener = listener,
                 .input = STDIN_FILENO,
                 .pasted = pasted};
    for (size_t i = 0; i < MAX_VISITORS; i++)
        wait.visitors[i].fd = -1;
    gint64 deadline = g_get_monotonic_time() + WAIT_MINUTES * G_TIME_SPAN_MINUTE;
    while (!wait.code && !wait.error) {
        gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        if (left <= 0)
            fail(&wait.error, "the login was not completed within %d minutes", WAIT_MINUTES);
        else if (wait.input < 0 && listener < 0)
            fail(&wait.error, "standard input ended before a code was pasted");
        else
            wait_once(&wait, (int)left);
    }
    for (size_t i = 0; i < MAX_VISITORS; i++)
        dismiss(&wait.visitors[i]);
    if (wait.error)
        g_propagate_error(error, wait.error);
    return wait.code;
}
