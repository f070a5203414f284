# The client of the API server.
layers += {
  'folder': 'agent/kube',
  'pure': false,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'agent/io'],
  'sources': files(
    'client.c',
    'events.c',
    'reflector.c',
  ),
}
