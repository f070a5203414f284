# What the status and the metrics should say.
layers += {
  'folder': 'status',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/work', 'agent/depart', 'agent/apply', 'probes'],
  'sources': files(
    'addresses.c',
    'conditions.c',
    'losses.c',
    'metrics.c',
    'outlook.c',
    'patch.c',
    'words.c',
    'work.c',
  ),
}
