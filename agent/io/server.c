#include "agent/io/server.h"

#include <llhttp.h>

#include "agent/io/system.h"

/* Past this many the oldest is dropped, so that idle ones never keep the kubelet out. */
#define MAX_CONNECTIONS 128
#define REQUEST_LIMIT (16 << 10)     /* past it, the answer is 431 */
#define CONNECTION_TIME (5 * SECOND) /* then it is closed */

#define PLAIN_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct connection {
    struct server *server;
    TAILQ_ENTRY(connection) link;
    uv_tcp_t socket;
    uv_timer_t timer;
    uv_write_t write;
    uv_shutdown_t shutdown;
    llhttp_t parser;
    size_t received;
    struct text target, response;
    char buffer[1024];
};

static void on_timer_closed(uv_handle_t *timer)
{
    struct connection *connection = timer->data;
    text_clear(&connection->target);
    text_clear(&connection->response);
    free(connection);
}

static void on_socket_closed(uv_handle_t *socket)
{
    struct connection *connection = socket->data;
    uv_close((uv_handle_t *)&connection->timer, on_timer_closed);
}

static void drop(struct connection *connection)
{
    if (uv_is_closing((uv_handle_t *)&connection->socket))
        return;
    TAILQ_REMOVE(&connection->server->connections, connection, link);
    connection->server->count--;
    uv_close((uv_handle_t *)&connection->socket, on_socket_closed);
}

/* Closing with unread input would reset the connection and could lose the response. So this only
 * ends our half, and the connection goes when the client ends its own, or its time is up. */
static void respond(struct connection *connection, int status, const char *content_type,
                    const char *body)
{
    uv_stream_t *stream = (uv_stream_t *)&connection->socket;
    text_printf(&connection->response,
                "HTTP/1.1 %d %s\r\nContent-Type: %s\r\n"
                "X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nConnection: close\r\n"
                "Content-Length: %zu\r\n\r\n%s",
                status, llhttp_status_name((llhttp_status_t)status), content_type, strlen(body),
                connection->parser.method == HTTP_HEAD ? "" : body);
    uv_buf_t buffer = {.base = connection->response.data, .len = connection->response.length};
    if (uv_write(&connection->write, stream, &buffer, 1, NULL) < 0 ||
        uv_shutdown(&connection->shutdown, stream, NULL) < 0)
        drop(connection);
}

static int on_url(llhttp_t *parser, const char *part, size_t size)
{
    struct connection *connection = parser->data;
    text_add_bytes(&connection->target, part, size);
    return HPE_OK;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct connection *connection = parser->data;
    const struct server *server = connection->server;
    AUTO(text) body = {0};
    if (parser->method == HTTP_GET || parser->method == HTTP_HEAD) {
        const char *content_type = PLAIN_TEXT;
        int status =
            server->handler(server->owner, text_string(&connection->target), &body, &content_type);
        respond(connection, status, content_type, text_string(&body));
    } else {
        respond(connection, 405, PLAIN_TEXT, "only GET and HEAD are served\n");
    }
    return -1; /* nothing after the headers matters */
}

static void lend_buffer(uv_handle_t *socket, UNUSED size_t suggested, uv_buf_t *buffer)
{
    struct connection *connection = socket->data;
    *buffer = uv_buf_init(connection->buffer, sizeof connection->buffer);
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *connection = socket->data;
    connection->received += (size_t)MAX(size, 0);
    if (size == UV_EOF && uv_stream_get_write_queue_size(socket))
        return; /* the client has ended only its own half, and is still reading */
    if (size < 0 || connection->received > 64 * (size_t)REQUEST_LIMIT)
        drop(connection);
    else if (connection->response.length)
        return;
    else if (connection->received > REQUEST_LIMIT)
        respond(connection, 431, PLAIN_TEXT, "the request is larger than 16 KiB\n");
    else if (llhttp_execute(&connection->parser, buffer->base, (size_t)size) != HPE_OK &&
             !connection->response.length)
        respond(connection, 400, PLAIN_TEXT, "the request is not HTTP\n");
}

static void on_time_up(uv_timer_t *timer)
{
    drop(timer->data);
}

static void on_connection(uv_stream_t *listener, int status)
{
    static const llhttp_settings_t callbacks = {.on_url = on_url,
                                                .on_headers_complete = on_headers_complete};
    struct server *server = listener->data;
    if (status < 0)
        return;
    /* Where descriptors are scarce, most are left to the checks and the watches. */
    size_t most = CLAMP(descriptor_limit() / 4, 1, MAX_CONNECTIONS);
    while (server->count >= most)
        drop(TAILQ_FIRST(&server->connections));

    struct connection *connection = allocate(sizeof *connection);
    uv_stream_t *stream = (uv_stream_t *)&connection->socket;
    uv_tcp_init(listener->loop, &connection->socket);
    uv_timer_init(listener->loop, &connection->timer);
    llhttp_init(&connection->parser, HTTP_REQUEST, &callbacks);
    connection->socket.data = connection->timer.data = connection->parser.data = connection;
    connection->server = server;
    TAILQ_INSERT_TAIL(&server->connections, connection, link);
    server->count++;

    uv_timer_start(&connection->timer, on_time_up, CONNECTION_TIME, 0);
    if (uv_accept(listener, stream) < 0 || uv_read_start(stream, lend_buffer, on_read) < 0)
        drop(connection);
}

bool parse_listen_address(const char *string, struct sockaddr_storage *result)
{
    const char *colon = strrchr(string, ':');
    char host[64];
    int port = 0;
    if (!colon || !parse_integer(colon + 1, 1, UINT16_MAX, &port))
        return false;
    if (*string == '[' && colon[-1] == ']') {
        FORMAT(host, "%.*s", (int)(colon - string - 2), string + 1);
        return uv_ip6_addr(host, port, (struct sockaddr_in6 *)result) == 0;
    }
    FORMAT(host, "%.*s", (int)(colon - string), string);
    if (!*host)
        return uv_ip6_addr("::", port, (struct sockaddr_in6 *)result) == 0;
    return uv_ip4_addr(same(host, "localhost") ? "127.0.0.1" : host, port,
                       (struct sockaddr_in *)result) == 0;
}

bool server_start(struct server *server, uv_loop_t *loop, const char *address,
                  route_handler *handler, void *owner, struct error *error)
{
    *server = (struct server){.handler = handler, .owner = owner};
    TAILQ_INIT(&server->connections);
    uv_tcp_init(loop, &server->listener);
    server->listener.data = server;

    struct sockaddr_storage place = {0};
    int result = parse_listen_address(address, &place) ? 0 : UV_EINVAL;
    result = result ?: uv_tcp_bind(&server->listener, (struct sockaddr *)&place, 0);
    if (result == UV_EAFNOSUPPORT && *address == ':') { /* a kernel without IPv6 */
        int port = ntohs(((struct sockaddr_in6 *)&place)->sin6_port);
        uv_ip4_addr("0.0.0.0", port, (struct sockaddr_in *)&place);
        result = uv_tcp_bind(&server->listener, (struct sockaddr *)&place, 0);
    }
    result = result ?: uv_listen((uv_stream_t *)&server->listener, 512, on_connection);
    return result == 0 || fail(error, "listen on %s: %s", address, uv_strerror(result));
}

void server_stop(struct server *server)
{
    while (server->count)
        drop(TAILQ_FIRST(&server->connections));
    uv_close((uv_handle_t *)&server->listener, NULL);
}
