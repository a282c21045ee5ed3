/* One connection to each host, all at once. All else is left to the user's ssh configuration. */
#include "runtime/cluster/launchers/engines.h"

#include <stdio.h>

static rchan_status start_on(const rchan_host *host, const rchan_launch_request *request) {
    char port[8];
    const char *words[12] = {"ssh", "-T"};
    const char **word = words + 2;
    snprintf(port, sizeof port, "%d", host->port);
    if (host->port)
        *word++ = "-p", *word++ = port;
    if (host->user)
        *word++ = "-l", *word++ = host->user;
    *word++ = host->name;
    *word++ = "exec sh -c";
    *word = request->quoted_script;
    return rchan_launch_run(request, words, host->name, 1, host->workers);
}

static rchan_status start(const rchan_launch_request *request, void *context) {
    (void)context;
    if (!request->host_count)
        return rchan_fail_with(RCHAN_INVALID, "ssh needs hosts; give --hosts or --hostfile");
    rchan_status status = RCHAN_OK;
    for (size_t i = 0; !status && i < request->host_count; i++)
        status = start_on(&request->hosts[i], request);
    return status;
}

const rchan_launcher ssh_launcher = {"ssh", start};
