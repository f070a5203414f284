/* How to reach a Ray head: its address, and the token and TLS files that Ray's own environment
 * variables name. Files are read anew for each use, so they may rotate. */
#pragma once

#include "agent/io/grpc.h"
#include "agent/wire/messages.h"
#include "probes/checks.h"

#define GET_ACTORS "/ray.rpc.ActorInfoGcsService/GetAllActorInfo"
#define GET_NODES "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo"
#define KEY_STORE "/ray.rpc.InternalKVGcsService/"

struct ray_access {
    struct http_client *client;
    const char *host;
    int gcs_port;
    millis connect_timeout; /* optional */
    bool tls;
    struct tls_files files;
};

void ray_access_init(struct ray_access *access, struct http_client *client, const char *host);

/* The same access, for a part of the head that may not listen on loopback. */
struct ray_access ray_access_to(const struct ray_access *access, const struct target *target);

void ray_send_grpc(const struct ray_access *access, struct grpc_call *call, int port,
                   const char *method, const void *message, size_t size, millis timeout);

/* The request's URL is only a path. `token` says whether the server is one of Ray's own, which may
 * be shown it. */
void ray_send_http(const struct ray_access *access, struct http_call *call, int port, bool token,
                   struct http_request request);

/* Whether a gRPC call succeeded, and if not, why. */
bool ray_call_succeeded(const struct grpc_call *call, struct error *error);
