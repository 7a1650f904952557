#include "jaild/gateway/confine.h"

#include <seccomp.h>
#include <sys/socket.h>

bool confine_sockets(GError **error)
{
    static const int refused[] = {SCMP_SYS(socket), SCMP_SYS(connect), SCMP_SYS(bind), SCMP_SYS(listen),
                                  SCMP_SYS(sendmmsg)};
    const guint32 refusal = SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* With this flag, sending connects. */
    int failure = seccomp_rule_add(filter, refusal, SCMP_SYS(sendto), 1,
                                   SCMP_A3(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN)) |
                  seccomp_rule_add(filter, refusal, SCMP_SYS(sendmsg), 1,
                                   SCMP_A2(SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, MSG_FASTOPEN));
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        failure |= seccomp_rule_add(filter, refusal, refused[i], 0);
    bool is_loaded = !failure && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return is_loaded || fail(error, "cannot load the gateway's seccomp filter");
}
