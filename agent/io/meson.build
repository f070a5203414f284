# The log, the clock, files, libcurl on libuv, and the HTTP server.
layers += {
  'folder': 'agent/io',
  'pure': false,
  'includes': ['agent/base', 'agent/model', 'agent/wire'],
  'sources': files(
    'grpc.c',
    'http.c',
    'log.c',
    'server.c',
    'system.c',
  ),
}
