# What the commands print.
layers += {
  'folder': 'agent/view',
  'pure': true,
  'includes': ['agent/base', 'agent/model', 'agent/depart', 'agent/cluster', 'status'],
  'sources': files(
    'fields.c',
    'forecast.c',
    'render.c',
    'report.c',
    'rollout.c',
    'outside.c',
  ),
}
