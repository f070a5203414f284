# Wires the sidecar's parts to the loop, and decides nothing.
layers += {
  'folder': 'agent/controller',
  'pure': false,
  'includes': ['agent/base', 'agent/model', 'agent/wire', 'agent/cluster', 'probes', 'status', 'agent/io', 'agent/kube', 'agent/ray'],
  'sources': files(
    'announcer.c',
    'reporter.c',
    'routes.c',
    'sender.c',
    'sidecar.c',
    'watcher.c',
  ),
}
