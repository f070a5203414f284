# The cluster, its pods and its Ray nodes as plain structs.
layers += {
  'folder': 'agent/model',
  'pure': true,
  'includes': ['agent/base'],
  'sources': files(
    'cluster.c',
    'hook.c',
    'image.c',
    'notice.c',
    'pdb.c',
    'pod.c',
    'quantity.c',
    'ray.c',
    'rayservice.c',
    'report.c',
    'revision.c',
    'service.c',
    'settings.c',
    'table.c',
    'world.c',
  ),
}
