# Adds raywarden to manifests, and takes it out.
layers += {
  'folder': 'agent/inject',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/wire'],
  'sources': files(
    'credentials.c',
    'head.c',
    'inject.c',
    'node.c',
    'rbac.c',
    'read.c',
    'stream.c',
    'target.c',
    'worker.c',
    'write.c',
  ),
}
