/* How to reach a Ray head: its address, and the token and TLS files that Ray's own environment
 * variables name. Files are read anew for each use, so they may rotate. */
#pragma once

#include "agent/base/error.h"
#include "agent/io/grpc.h"
#include "agent/wire/messages.h"

#define GET_NODES "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo"

struct ray_access {
    struct http_client *client;
    const char *host;
    int gcs_port;
    millis connect_timeout; /* optional */
    bool tls;
    struct tls_files files;
};

void ray_access_init(struct ray_access *access, struct http_client *client, const char *host);

void ray_send_grpc(const struct ray_access *access, struct grpc_call *call, int port,
                   const char *method, const struct message *message, millis timeout);

/* `token` says whether the server is one of Ray's own, which may be shown it. */
void ray_send_get(const struct ray_access *access, struct http_call *call, int port,
                  const char *path, bool token, millis timeout);

/* Whether a gRPC call succeeded, and if not, why. */
bool ray_call_succeeded(const struct grpc_call *call, struct error *error);
